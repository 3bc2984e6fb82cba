# Generated from deploy/chart/templates/api.yaml by `make generate`. Do not edit.
# Serves logs, verdicts and workers' usage to `jobferry`. The controller fills in the caBundle.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha1.view.jobferry.dev
spec:
  group: view.jobferry.dev
  version: v1alpha1
  groupPriorityMinimum: 100
  versionPriority: 100
  service: {name: jobferry, namespace: "jobferry-system", port: 8443}
