{{- $node := include "jobferry.node" . | fromJson }}
{{- $apiPort := .Values.api.port | default 8443 | int }}
{{- if and $node.enabled (eq $apiPort (int $node.port)) }}
{{- fail "api.port and node.port must differ" }}
{{- end }}
{{- $plugins := .Values.credentialPlugins | default list }}
{{- $pluginMount := dict "name" "plugins" "mountPath" "/plugins" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "jobferry.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app.kubernetes.io/name: jobferry}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels:
        {{- merge (dict "app.kubernetes.io/name" "jobferry") .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: jobferry
      terminationGracePeriodSeconds: 15
      {{- include "jobferry.podSettings" . | trim | nindent 6 }}
      {{- with concat (empty $plugins | ternary list (list (dict "name" "plugins" "emptyDir" dict))) (.Values.extraVolumes | default list) }}
      volumes: {{ toJson . }}
      {{- end }}
      {{- with $plugins }}
      initContainers:
        {{- range . }}
        - name: plugin-{{ .name }}
          image: {{ quote .image }}
          command: {{ list "cp" "-f" .path (print "/plugins/" .name) | toJson }}
          volumeMounts: [{{ toJson $pluginMount }}]
          resources: {{ toJson $.Values.resources }}
          securityContext:
            runAsUser: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
        {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: jobferry}
      containers:
        - name: controller
          {{- include "jobferry.containerSettings" . | nindent 10 }}
          args:
            - controller
            - --namespace={{ .Release.Namespace }}
            - --log-level={{ .Values.logLevel }}
            - --log-format={{ .Values.logFormat }}
            {{- if .Values.api.enabled }}
            - --api-listen=0.0.0.0:{{ $apiPort }}
            {{- end }}
            {{- if $node.enabled }}
            - --node-listen=0.0.0.0:{{ $node.port }}
            - --node-address=$(POD_IP)
            - --node-address-type={{ $node.addressType }}
            {{- with $node.signerName }}
            - --node-signer={{ . }}
            {{- end }}
            {{- end }}
            {{- range .Values.allowKubeconfig }}
            - --allow-kubeconfig={{ . }}
            {{- end }}
            {{- range .Values.clusterProfileProviders }}
            - {{ print "--cluster-profile-provider=" (toJson .) | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- $podIP := dict "name" "POD_IP" "valueFrom" (dict "fieldRef" (dict "fieldPath" "status.podIP")) }}
          {{- with concat ($node.enabled | ternary (list $podIP) list) (.Values.extraEnv | default list) }}
          env: {{ toJson . }}
          {{- end }}
          {{- with concat (empty $plugins | ternary list (list (merge (dict "readOnly" true) $pluginMount))) (.Values.extraVolumeMounts | default list) }}
          volumeMounts: {{ toJson . }}
          {{- end }}
          ports:
            - {name: http, containerPort: 8080}
            - {name: api, containerPort: {{ $apiPort }}}
            {{- if $node.enabled }}
            - {name: kubelet, containerPort: {{ $node.port }}}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
---
apiVersion: v1
kind: Service
metadata:
  {{- include "jobferry.metadata" . | nindent 2 }}
spec:
  selector: {app.kubernetes.io/name: jobferry}
  ports:
    - {name: http, port: 8080, targetPort: http}
    - {name: api, port: 8443, targetPort: api}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "jobferry.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: jobferry}
