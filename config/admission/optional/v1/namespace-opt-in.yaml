# Generated from deploy/chart/templates/namespace-opt-in.yaml by `make generate`. Do not edit.
# In a namespace with the label jobferry.dev/pool, new Jobs and JobSets go to that pool.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: jobferry-namespace-opt-in
spec:
  matchConstraints:
    namespaceSelector:
      matchExpressions:
        - {key: jobferry.dev/pool, operator: Exists}
    resourceRules:
      - {apiGroups: [batch], apiVersions: [v1], resources: [jobs], operations: [CREATE]}
      - {apiGroups: [jobset.x-k8s.io], apiVersions: ["*"], resources: [jobsets], operations: [CREATE]}
  matchConditions:
    - name: not-for-another-controller
      expression: object.spec.?managedBy.orValue('jobferry.dev/controller') == 'jobferry.dev/controller'
    - name: not-placed-pod-by-pod
      expression: >-
        has(object.spec.managedBy) || dyn(object.spec).?template.?spec.?schedulerName.orValue('') != 'jobferry'
    # A part of something that runs in the manager has to run there too.
    - name: not-part-of-another-job
      expression: object.metadata.?ownerReferences.orValue([]).all(owner, owner.kind == 'CronJob' || !owner.?controller.orValue(false))
  failurePolicy: Fail
  reinvocationPolicy: Never
  variables:
    - name: pool
      expression: object.metadata.?labels[?'jobferry.dev/pool'].orValue(namespaceObject.metadata.labels['jobferry.dev/pool'])
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          [
            JSONPatch{op: 'add', path: '/spec/managedBy', value: 'jobferry.dev/controller'},
            has(object.metadata.labels)
              ? JSONPatch{op: 'add', path: '/metadata/labels/jobferry.dev~1pool', value: variables.pool}
              : JSONPatch{op: 'add', path: '/metadata/labels', value: {'jobferry.dev/pool': variables.pool}}
          ]
---
# With the label jobferry.dev/include-pods=true as well, its new pods go there too.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: jobferry-namespace-pods
spec:
  matchConstraints:
    namespaceSelector:
      matchExpressions:
        - {key: jobferry.dev/pool, operator: Exists}
        - {key: jobferry.dev/include-pods, operator: In, values: ["true"]}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  matchConditions:
    - name: not-for-another-scheduler
      expression: object.spec.schedulerName in ['default-scheduler', 'jobferry']
    - name: not-for-one-node
      expression: "!has(object.spec.nodeName) && object.metadata.?ownerReferences.orValue([]).all(owner, owner.kind != 'DaemonSet')"
    - name: not-left-out
      expression: object.metadata.?labels[?'jobferry.dev/include-pods'].orValue('') != 'false'
  failurePolicy: Fail
  reinvocationPolicy: Never
  variables:
    - name: pool
      expression: object.metadata.?labels[?'jobferry.dev/pool'].orValue(namespaceObject.metadata.labels['jobferry.dev/pool'])
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          [
            JSONPatch{op: 'add', path: '/spec/schedulerName', value: 'jobferry'},
            has(object.metadata.labels)
              ? JSONPatch{op: 'add', path: '/metadata/labels/jobferry.dev~1pool', value: variables.pool}
              : JSONPatch{op: 'add', path: '/metadata/labels', value: {'jobferry.dev/pool': variables.pool}}
          ]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: jobferry-namespace-opt-in
spec:
  policyName: jobferry-namespace-opt-in
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: jobferry-namespace-pods
spec:
  policyName: jobferry-namespace-pods
