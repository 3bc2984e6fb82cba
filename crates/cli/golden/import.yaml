---
apiVersion: v1
data:
  kubeconfig: ZWFzdA==
kind: Secret
metadata:
  labels:
    jobferry.dev/joined: "true"
  name: east-kubeconfig
  namespace: jobferry-system
---
apiVersion: jobferry.dev/v1alpha1
kind: WorkerCluster
metadata:
  labels:
    pool.jobferry.dev/gpu: "true"
    pool.jobferry.dev/unused: "true"
  name: east
spec:
  kubeconfigSecret:
    key: kubeconfig
    name: east-kubeconfig
---
apiVersion: jobferry.dev/v1alpha1
kind: WorkerCluster
metadata:
  labels:
    pool.jobferry.dev/gpu: "true"
  name: west
spec:
  kubeconfigSecret:
    key: kubeconfig
    name: west-kubeconfig
---
apiVersion: jobferry.dev/v1alpha1
kind: WorkerCluster
metadata:
  name: north
spec:
  kubeconfigSecret:
    key: kubeconfig
    name: north-kubeconfig
---
apiVersion: jobferry.dev/v1alpha1
kind: WorkerCluster
metadata:
  name: south
spec:
  clusterProfile:
    name: south
    namespace: kueue-system
---
apiVersion: jobferry.dev/v1alpha1
kind: ClusterPool
metadata:
  name: gpu
spec:
  clusterSelector:
    matchLabels:
      pool.jobferry.dev/gpu: "true"
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: In
      values:
      - "123"
      - ml
---
apiVersion: jobferry.dev/v1alpha1
kind: ClusterPool
metadata:
  name: unused
spec:
  clusterSelector:
    matchLabels:
      pool.jobferry.dev/unused: "true"
  namespaceSelector:
    matchLabels:
      jobferry.dev/pool: unused
# west has no credentials, since --kueue-namespace has no Secret absent. Run `jobferry join west`.
# north has no credentials, since its kubeconfig is the file /etc/north in Kueue's pod. Run `jobferry join north`.
# south uses a ClusterProfile. Give the chart's clusterProfileProviders the providers in Kueue's configuration, and their plugins.
# The MultiKueueConfig unused names moon, and there is no such MultiKueueCluster.
# No LocalQueue leads to unused, so its pool admits only namespaces with the label jobferry.dev/pool=unused.
# MultiKueue's account on each worker needs the ClusterRole jobferry-worker as well, from config/rbac/worker.yaml. `jobferry check` lists what it lacks.
# Quotas, flavors and admission checks are not translated. Kueue can keep the quotas, in queues without the MultiKueue check.
# Jobs go straight to a worker's nodes. To keep a worker's Kueue in charge, set the WorkerCluster's spec.kueue.queueName.
# Jobs that MultiKueue runs stay with it.
