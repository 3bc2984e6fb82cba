# What the controller may do in the manager.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "jobferry.metadata" . | nindent 2 }}
  {{- with .Values.serviceAccountAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: jobferry
rules:
  - apiGroups: [jobferry.dev]
    resources: [workerclusters, clusterpools, jobkinds]
    verbs: [list, watch]
  - apiGroups: [jobferry.dev]
    resources: [workerclusters, workerclusters/status, jobkinds/status]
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
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [get, list, watch]
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets]
    verbs: [get, list, watch]
  - apiGroups: [kubeflow.org]
    resources: [jaxjobs, mpijobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs]
    verbs: [get, list, watch]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainjobs]
    verbs: [get, list, watch]
  - apiGroups: [ray.io]
    resources: [rayjobs, rayclusters, rayservices]
    verbs: [get, list, watch]
  - apiGroups: [workload.codeflare.dev]
    resources: [appwrappers]
    verbs: [get, list, watch]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets/status]
    verbs: [patch]
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets/status]
    verbs: [patch]
  - apiGroups: [kubeflow.org]
    resources: [jaxjobs/status, mpijobs/status, paddlejobs/status, pytorchjobs/status, tfjobs/status, xgboostjobs/status]
    verbs: [patch]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainjobs/status]
    verbs: [patch]
  - apiGroups: [ray.io]
    resources: [rayjobs/status, rayclusters/status, rayservices/status]
    verbs: [patch]
  - apiGroups: [workload.codeflare.dev]
    resources: [appwrappers/status]
    verbs: [patch]
  # A Dispatch holds up its origin's foreground deletion until the pods are gone.
  - apiGroups: [batch, jobset.x-k8s.io, leaderworkerset.x-k8s.io, kubeflow.org, trainer.kubeflow.org, ray.io, workload.codeflare.dev]
    resources: ["*/finalizers"]
    verbs: [update]
  # Their operators apply no TTL to a job that jobferry manages.
  - apiGroups: [jobset.x-k8s.io, kubeflow.org]
    resources: [jobsets, jaxjobs, mpijobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs]
    verbs: [delete]
  # What jobs refer to. Secrets have a role of their own.
  - apiGroups: [""]
    resources: [configmaps, services]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaimtemplates]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  # A shared pool keeps to them.
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch]
  # A JobKind is checked against its CRD.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
  # A Workload tells whether MultiKueue has claimed a job.
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [list, watch]
  # It puts its certificate into its own APIService.
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1alpha1.view.jobferry.dev]
    verbs: [list, watch, patch]
  {{- range .Values.extraRules }}
  - {{ toJson . }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: jobferry
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: jobferry}
{{ include "jobferry.subjects" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "jobferry.metadata" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    # It stores renewed tokens, and its own certificate.
    verbs: [list, watch, create, patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "jobferry.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: jobferry}
{{ include "jobferry.subjects" . }}
---
# Whoever may view a namespace may view its Dispatches and its jobs' logs. No built-in role may
# write a Dispatch.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: jobferry-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [jobferry.dev]
    resources: [dispatches]
    verbs: [get, list, watch]
  - apiGroups: [view.jobferry.dev]
    resources: [jobruns, jobruns/log, jobruns/review, standings, teamviews, workerviews]
    verbs: [get, list]
---
# A review tells whether objects exist in the namespace, Secrets among them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: jobferry-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [view.jobferry.dev]
    resources: [jobreviews]
    verbs: [create]
---
# Anyone's `jobferry` command can tell whether a controller runs, and since when none has.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: jobferry-liveness
  labels:
    jobferry.dev/scope: users
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [jobferry]
    verbs: [get]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1alpha1.view.jobferry.dev]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: jobferry-liveness
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: jobferry-liveness}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}]
