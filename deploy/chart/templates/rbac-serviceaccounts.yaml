{{- if .Values.propagateServiceAccounts }}
# In the manager, for pools with propagate.serviceAccounts. To limit it to some namespaces, bind the
# role with a RoleBinding in each instead.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: jobferry-serviceaccounts
rules:
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: jobferry-serviceaccounts
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: jobferry-serviceaccounts}
{{ include "jobferry.subjects" . }}
{{- end }}
