# Generated from deploy/chart/templates/controller.yaml by `make generate`. Do not edit.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: jobferry
  namespace: jobferry-system
  labels:
    app.kubernetes.io/name: jobferry
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: jobferry}
---
apiVersion: v1
kind: Service
metadata:
  name: jobferry
  namespace: jobferry-system
  labels:
    app.kubernetes.io/name: jobferry
spec:
  selector: {app.kubernetes.io/name: jobferry}
  ports:
    - {name: http, port: 8080, targetPort: http}
    - {name: api, port: 8443, targetPort: api}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: jobferry
  namespace: jobferry-system
  labels:
    app.kubernetes.io/name: jobferry
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: jobferry}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: jobferry
    spec:
      serviceAccountName: jobferry
      terminationGracePeriodSeconds: 15
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: jobferry}
      containers:
        - name: controller
          image: "jobferry:0.1.0"
          imagePullPolicy: IfNotPresent
          resources:
            requests:
              cpu: 50m
              memory: 64Mi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          args:
            - controller
            - --namespace=jobferry-system
            - --log-level=info
            - --log-format=json
            - --api-listen=0.0.0.0:8443
          ports:
            - {name: http, containerPort: 8080}
            - {name: api, containerPort: 8443}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
