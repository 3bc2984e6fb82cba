# What the controller may do in the manager.
apiVersion: v1
kind: Namespace
metadata:
  name: jobferry-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: jobferry
  namespace: jobferry-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: jobferry
rules:
  - apiGroups: [jobferry.dev]
    resources: [workerclusters, clusterpools]
    verbs: [list, watch]
  - apiGroups: [jobferry.dev]
    resources: [workerclusters/status]
    verbs: [patch]
  - apiGroups: [jobferry.dev]
    resources: [dispatches]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: jobferry
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: jobferry}
subjects:
  - {kind: ServiceAccount, name: jobferry, namespace: jobferry-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: jobferry
  namespace: jobferry-system
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: jobferry
  namespace: jobferry-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: jobferry}
subjects:
  - {kind: ServiceAccount, name: jobferry, namespace: jobferry-system}
