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
  # Only those that jobferry has created are patched, for their Pod Security labels.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [pods, events]
    verbs: [list, watch]
  # For logs.
  - apiGroups: [""]
    resources: [pods, pods/log]
    verbs: [get]
  # These three are used only by a manager with node.enabled: for ways into a job's pods, for the
  # copies of Pods, and to keep the pods that had ended when a job moved.
  - apiGroups: [""]
    resources: [pods/exec, pods/attach, pods/portforward]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch, delete]
  - apiGroups: [""]
    resources: [pods/resize, pods/ephemeralcontainers]
    verbs: [patch]
  # For a Pod's copy, and as a dry run, to learn which tolerations the worker's admission adds.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
  # Not needed with capacityCheck: false.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceslices]
    verbs: [list, watch]
  # What is sent along with a job.
  - apiGroups: [""]
    resources: [configmaps, secrets, serviceaccounts, services]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaimtemplates]
    verbs: [list, watch, create, patch, delete]
  # What must be there already.
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [list, watch]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainingruntimes, clustertrainingruntimes]
    verbs: [list, watch]
  # A copy that Kueue runs is stopped through its Workload.
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [list, watch, patch]
  # A pod is traced to its job.
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, patch, delete]
  # A later attempt is told what is done already.
  - apiGroups: [batch]
    resources: [jobs/status]
    verbs: [patch]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [kubeflow.org]
    resources: [jaxjobs, mpijobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainjobs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [ray.io]
    resources: [rayjobs, rayclusters, rayservices]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [workload.codeflare.dev]
    resources: [appwrappers]
    verbs: [get, list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: jobferry-worker
  labels:
    jobferry.dev/scope: cluster
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: jobferry-worker}
subjects:
  - {kind: ServiceAccount, name: jobferry-worker, namespace: jobferry-system}
---
# The account renews its own token.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: jobferry-worker
  namespace: jobferry-system
rules:
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [jobferry-worker]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: jobferry-worker
  namespace: jobferry-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: jobferry-worker}
subjects:
  - {kind: ServiceAccount, name: jobferry-worker, namespace: jobferry-system}
