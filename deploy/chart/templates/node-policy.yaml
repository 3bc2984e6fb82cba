{{- if (include "jobferry.node" . | fromJson).enabled }}
# RBAC cannot say "only on this Node". Without this, the controller could run pods in the manager.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: jobferry-node
spec:
  matchConditions:
    - name: by-the-controller
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:jobferry'
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods, pods/status], operations: [CREATE, UPDATE, DELETE]}
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes, pods/binding], operations: [CREATE]}
      - {apiGroups: [coordination.k8s.io], apiVersions: [v1], resources: [leases], operations: [CREATE]}
      - {apiGroups: [certificates.k8s.io], apiVersions: [v1], resources: [certificatesigningrequests/approval], operations: [UPDATE]}
  validations:
    - expression: >-
        request.kind.kind != 'Pod' ||
        [object, oldObject].all(pod, pod == null || dyn(pod).spec.?nodeName.orValue('') == 'jobferry' ||
          (oldObject != null && dyn(pod).spec.schedulerName == 'jobferry' && !has(dyn(pod).spec.nodeName)))
      message: jobferry may write only pods that are bound to the Node jobferry, or wait for it
    - expression: request.kind.kind != 'Binding' || dyn(object).target.name == 'jobferry'
      message: jobferry may bind pods only to the Node jobferry
    - expression: >-
        !(request.resource.resource in ['nodes', 'leases']) || object.metadata.name == 'jobferry' ||
        (request.resource.resource == 'leases' && object.metadata.name == 'jobferry-checkpoints')
      message: jobferry may create only the Node and the Leases that are named jobferry, and its checkpoints
    - expression: >-
        request.resource.resource != 'certificatesigningrequests' ||
        dyn(oldObject).spec.username == request.userInfo.username
      message: jobferry may approve only its own requests
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: jobferry-node
spec:
  policyName: jobferry-node
  validationActions: [Deny]
---
# An eviction does not show its pod, so the namespace's pods are this policy's parameters.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: jobferry-eviction
spec:
  # It is consulted on everyone's evictions, and must never hold up another's.
  failurePolicy: Ignore
  paramKind: {apiVersion: v1, kind: Pod}
  matchConditions:
    - name: by-the-controller
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:jobferry'
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}
  validations:
    - expression: params.metadata.name != request.name || params.spec.?nodeName.orValue('') == 'jobferry'
      message: jobferry may evict only pods that are bound to the Node jobferry
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: jobferry-eviction
spec:
  policyName: jobferry-eviction
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  validationActions: [Deny]
{{- end }}
