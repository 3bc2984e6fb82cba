{{/* A manager has one jobferry, so names do not depend on the release. */}}
{{- define "jobferry.metadata" -}}
name: jobferry
namespace: {{ .Release.Namespace }}
labels:
  app.kubernetes.io/name: jobferry
{{- end }}

{{- define "jobferry.image" -}}
{{- $tag := .Values.image.tag | default (empty .Values.image.digest | ternary .Chart.AppVersion "") }}
{{- .Values.image.repository }}
{{- /* A number in a values file is a float, which would be printed with an exponent. */}}
{{- with $tag }}:{{ kindIs "float64" . | ternary (int64 .) . }}{{ end }}
{{- with .Values.image.digest }}@{{ . }}{{ end }}
{{- end }}

{{- define "jobferry.subjects" -}}
subjects:
  - {kind: ServiceAccount, name: jobferry, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
