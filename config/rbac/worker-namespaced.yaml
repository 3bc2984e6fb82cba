# Limits a worker's account to some namespaces, which the WorkerCluster lists in spec.namespaces:
#
#   kubectl apply -f config/rbac/worker.yaml -l 'jobferry.dev/scope!=cluster'
#   kubectl apply -f config/rbac/worker-namespaced.yaml -n NAMESPACE    # once for each
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: jobferry-worker-jobs
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: jobferry-worker}
subjects: [{kind: ServiceAccount, name: jobferry-worker, namespace: jobferry-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: jobferry-worker-cluster
rules:
  # Its UID tells which cluster this is.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
  - {apiGroups: [trainer.kubeflow.org], resources: [clustertrainingruntimes], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: jobferry-worker-cluster
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: jobferry-worker-cluster}
subjects: [{kind: ServiceAccount, name: jobferry-worker, namespace: jobferry-system}]
