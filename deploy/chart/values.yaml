image:
  # No image is published, so name the repository that you have pushed yours to.
  repository: jobferry
  # Empty means the chart's appVersion, unless there is a digest.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# One leads, and the others stand by with warm caches.
replicas: 2

# Lets the controller read Secrets in every namespace, for pools with propagate.secrets.
propagateSecrets: false
# The same for ServiceAccounts, and propagate.serviceAccounts.
propagateServiceAccounts: false
# What workers' kubeconfigs may use: exec, auth-provider, file-paths, proxy, skip-verify.
allowKubeconfig: []
# For WorkerClusters with spec.clusterProfile: the first of these that the ClusterProfile offers is run.
#   - name: google
#     execConfig: {apiVersion: client.authentication.k8s.io/v1, command: /plugins/gcp-auth}
clusterProfileProviders: []
# Programs that are copied from other images to /plugins/NAME. Each image needs `cp`.
#   - {name: gcp-auth, image: registry.example.com/plugins:1, path: /bin/gcp-auth}
credentialPlugins: []
logLevel: info
logFormat: json
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
# Further rules for the controller's ClusterRole, as a JobKind needs.
extraRules: []

api:
  # The aggregated API, which `jobferry logs`, `exec`, `explain`, `get clusters` and `check` use.
  enabled: true
  # The manager's API server calls the replicas on this port. Private GKE lets only 443 and 10250 through.
  port: 8443

node:
  # Shows jobs' pods in the manager, on one virtual Node, so that kubectl logs, exec, cp and
  # port-forward reach them. `jobferry exec` and pods with `schedulerName: jobferry` need it too.
  enabled: false
  # The manager's API server calls the leading replica on this port.
  port: 10250
  # The type under which the Node lists that replica's IP. It must be among the API server's
  # --kubelet-preferred-address-types. kind's network plugin fails on an InternalIP.
  addressType: ExternalIP
  # For an API server that verifies kubelets' certificates, such as kubernetes.io/kubelet-serving.
  # The controller may then approve its own requests to that signer. Empty means self-signed.
  signerName: ""

admission:
  # Refuses a job that names a pool but has no managedBy.
  requireManagedBy: true
  # Lets a namespace opt in by label, where the cluster serves MutatingAdmissionPolicy.
  namespaceOptIn: true

monitoring:
  # These two need the Prometheus Operator.
  serviceMonitor: false
  prometheusRule: false
  # A ConfigMap with the label that Grafana's dashboard sidecar looks for.
  dashboard: false
  # Added to all three.
  labels: {}

resources:
  requests: {cpu: 50m, memory: 64Mi}
serviceAccountAnnotations: {}
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
