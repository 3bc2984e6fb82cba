# Generated from deploy/chart/templates/rbac-clusterprofiles.yaml by `make generate`. Do not edit.
# In the manager, for WorkerClusters with spec.clusterProfile.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: jobferry-clusterprofiles
rules:
  - apiGroups: [multicluster.x-k8s.io]
    resources: [clusterprofiles]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: jobferry-clusterprofiles
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: jobferry-clusterprofiles}
subjects:
  - {kind: ServiceAccount, name: jobferry, namespace: "jobferry-system"}
