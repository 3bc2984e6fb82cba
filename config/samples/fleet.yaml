# One worker, whose kubeconfig is in the Secret jobferry-system/east, and a pool of all workers.
apiVersion: jobferry.dev/v1alpha1
kind: WorkerCluster
metadata:
  name: east
  labels:
    region: east
spec:
  kubeconfigSecret:
    name: east
---
apiVersion: jobferry.dev/v1alpha1
kind: ClusterPool
metadata:
  name: default
spec: {}
