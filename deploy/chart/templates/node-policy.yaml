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
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [CREATE]}
      - {apiGroups: [coordination.k8s.io], apiVersions: [v1], resources: [leases], operations: [CREATE]}
      - {apiGroups: [certificates.k8s.io], apiVersions: [v1], resources: [certificatesigningrequests/approval], operations: [UPDATE]}
  validations:
    - expression: >-
        request.resource.resource != 'pods' ||
        [object, oldObject].all(pod, pod == null || dyn(pod).spec.?nodeName.orValue('') == 'jobferry')
      message: jobferry may write only pods that are bound to the Node jobferry
    - expression: "!(request.resource.resource in ['nodes', 'leases']) || object.metadata.name == 'jobferry'"
      message: jobferry may create only the Node and the Leases that are named jobferry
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
{{- end }}
