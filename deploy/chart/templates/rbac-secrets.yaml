{{- if .Values.propagateSecrets }}
# In the manager, for pools with propagate.secrets. To limit it to some namespaces, bind the role
# with a RoleBinding in each instead.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: jobferry-secrets
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: jobferry-secrets
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: jobferry-secrets}
{{ include "jobferry.subjects" . }}
{{- end }}
