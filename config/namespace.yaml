apiVersion: v1
kind: Namespace
metadata:
  name: jobferry-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
