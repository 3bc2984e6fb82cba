{{- /*
The Node has a finalizer, and the controller loses its rights before it stops. So a hook removes the
Node: after an uninstall, and after an upgrade that has turned it off.
*/}}
{{- $hook := "" }}
{{- if (include "jobferry.node" . | fromJson).enabled }}
{{- $hook = "post-delete" }}
{{- else if and .Release.IsUpgrade (lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" "jobferry-node") }}
{{- $hook = "post-upgrade" }}
{{- end }}
{{- if $hook }}
{{- $annotations := dict "helm.sh/hook" $hook "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: jobferry-remove-node
  namespace: {{ .Release.Namespace | quote }}
  annotations: {{ toJson $annotations }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: jobferry-remove-node
  annotations: {{ toJson $annotations }}
rules:
  - {apiGroups: [""], resources: [nodes], resourceNames: [jobferry], verbs: [get, patch, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [list, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: jobferry-remove-node
  annotations: {{ toJson $annotations }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: jobferry-remove-node}
subjects:
  - {kind: ServiceAccount, name: jobferry-remove-node, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: jobferry-remove-node
  namespace: {{ .Release.Namespace | quote }}
  annotations: {{ toJson $annotations }}
spec:
  backoffLimit: 3
  template:
    spec:
      serviceAccountName: jobferry-remove-node
      restartPolicy: Never
      {{- include "jobferry.podSettings" . | trim | nindent 6 }}
      containers:
        - name: remove-node
          args: [remove-node]
          {{- include "jobferry.containerSettings" . | nindent 10 }}
{{- end }}
