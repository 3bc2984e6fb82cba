# All that a worker needs: an account for the manager to use, and what it may do.
apiVersion: v1
kind: Namespace
metadata:
  name: jobferry-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: jobferry-worker
  namespace: jobferry-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: jobferry-worker
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch, create]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, patch, delete]
  # A later attempt is told what is done already.
  - apiGroups: [batch]
    resources: [jobs/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: jobferry-worker
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: jobferry-worker}
subjects:
  - {kind: ServiceAccount, name: jobferry-worker, namespace: jobferry-system}
