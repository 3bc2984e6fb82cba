# For the manager.
---
apiVersion: jobferry.dev/v1alpha1
kind: WorkerCluster
metadata:
  labels:
    region: eu
    spot: "true"
  name: east
spec:
  capacityCheck: false
  kubeconfigSecret:
    key: kubeconfig
    name: east-kubeconfig
  namespaces:
  - ml
---
apiVersion: jobferry.dev/v1alpha1
kind: ClusterPool
metadata:
  name: default
spec: {}
