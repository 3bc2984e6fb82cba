{{- define "jobferry.monitoring.metadata" -}}
{{- include "jobferry.metadata" . }}
  {{- range $key, $value := .Values.monitoring.labels }}
  {{ quote $key }}: {{ quote $value }}
  {{- end }}
{{- end }}

{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "jobferry.monitoring.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: jobferry}
  endpoints:
    - {port: http, path: /metrics}
{{- end }}

{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "jobferry.monitoring.metadata" . | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}

{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "jobferry.monitoring.metadata" . | nindent 2 }}
    {{- if not (hasKey .Values.monitoring.labels "grafana_dashboard") }}
    grafana_dashboard: "1"
    {{- end }}
data:
  jobferry.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
