# No scheduler would ever answer for such a pod. The controller may bind pods just while the Node is on.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: jobferry-require-node
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  matchConditions:
    - name: for-jobferry
      expression: object.spec.schedulerName == 'jobferry'
  validations:
    - expression: >-
        authorizer.serviceAccount('{{ .Release.Namespace }}', 'jobferry')
          .group('').resource('pods').subresource('binding').check('create').allowed()
      message: >-
        a pod with schedulerName: jobferry needs the virtual Node;
        an administrator turns that on with the chart's node.enabled
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: jobferry-require-node
spec:
  policyName: jobferry-require-node
  validationActions: [Deny]
