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

{{/* The values under node, as JSON. `helm upgrade --reuse-values` brings none of a newer chart's defaults. */}}
{{- define "jobferry.node" -}}
{{ merge (dict) (.Values.node | default dict) (dict "enabled" false "port" 10250 "addressType" "ExternalIP") | toJson }}
{{- end }}

{{/* These two are the same for the controller and for the hook that removes the Node. */}}
{{- define "jobferry.podSettings" -}}
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
  {{- $lowest := min (.Values.api.port | default 8443) (include "jobferry.node" . | fromJson).port }}
  {{- if lt $lowest 1024 }}
  sysctls: [{name: net.ipv4.ip_unprivileged_port_start, value: {{ quote $lowest }}}]
  {{- end }}
{{- range $field, $value := pick .Values "affinity" "nodeSelector" "priorityClassName" "tolerations" }}
{{- with $value }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "jobferry.containerSettings" -}}
image: {{ include "jobferry.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
resources:
  {{- toYaml .Values.resources | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}
