# The chart's node.enabled=true. List this under `components` in an overlay of config.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - policy.yaml
  - rbac.yaml
patches:
  - target: {kind: Deployment, name: jobferry}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--node-listen=0.0.0.0:10250"}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--node-address=$(POD_IP)"}
      - {op: add, path: /spec/template/spec/containers/0/ports/-, value: {name: kubelet, containerPort: 10250}}
      - op: add
        path: /spec/template/spec/containers/0/env
        value: [{name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]
