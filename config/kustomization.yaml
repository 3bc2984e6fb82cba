# The chart's defaults, for `kubectl apply -k config`. To name your image, use this as a base.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crd/jobferry.dev_clusterpools.yaml
  - crd/jobferry.dev_dispatches.yaml
  - crd/jobferry.dev_jobkinds.yaml
  - crd/jobferry.dev_workerclusters.yaml
  - namespace.yaml
  - rbac/manager.yaml
  - manager/controller.yaml
  - manager/api.yaml
  - admission/require-managed-by.yaml
  - admission/require-node.yaml
