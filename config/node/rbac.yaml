# Generated from deploy/chart/templates/node-rbac.yaml by `make generate`. Do not edit.
# What the controller may do for the virtual Node. The policy jobferry-node confines its writes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: jobferry-node
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  # For the pods that name its scheduler.
  - apiGroups: [""]
    resources: [pods/binding, pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [create]
  - apiGroups: [""]
    resources: [nodes]
    resourceNames: [jobferry]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [nodes/status]
    resourceNames: [jobferry]
    verbs: [patch]
  # Whether a caller may come in.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
# For `jobferry exec`. The controller demands pods/exec as well.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: jobferry-exec
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [view.jobferry.dev]
    resources: [jobruns/exec]
    verbs: [get, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: jobferry-node
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: jobferry-node}
subjects:
  - {kind: ServiceAccount, name: jobferry, namespace: "jobferry-system"}
---
# The Node's heartbeat.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: jobferry-node
  namespace: kube-node-lease
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [jobferry]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: jobferry-node
  namespace: kube-node-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: jobferry-node}
subjects:
  - {kind: ServiceAccount, name: jobferry, namespace: "jobferry-system"}
