# Generated from deploy/chart/templates/require-managed-by.yaml by `make generate`. Do not edit.
# Without managedBy, a job that names a pool would silently run in the manager.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: jobferry-require-managed-by
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [batch], apiVersions: [v1], resources: [jobs, cronjobs], operations: [CREATE, UPDATE]}
      - {apiGroups: [jobset.x-k8s.io], apiVersions: ["*"], resources: [jobsets], operations: [CREATE, UPDATE]}
  variables:
    # For the new object and the old. A Job with no labels of its own gets its template's.
    - name: wouldRunHere
      expression: >-
        [object, oldObject].map(o, o != null && [request.kind.kind == 'CronJob' ? o.spec.jobTemplate : o].exists(job,
          job.?spec.?managedBy.orValue('') == '' &&
          job.?spec.?template.?spec.?schedulerName.orValue('') != 'jobferry' &&
          !job.?spec.?replicatedJobs.orValue([]).exists(part,
            part.?template.?spec.?template.?spec.?schedulerName.orValue('') == 'jobferry') &&
          'jobferry.dev/pool' in job.?metadata.?labels.orValue(job.?spec.?template.?metadata.?labels.orValue({}))))
  validations:
    # What was there before the policy can still be changed, and deleted.
    - expression: "!variables.wouldRunHere[0] || variables.wouldRunHere[1]"
      message: >-
        this job has the label jobferry.dev/pool but no spec.managedBy, so it would run in the manager;
        create it with managedBy: jobferry.dev/controller, or remove the label
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: jobferry-require-managed-by
spec:
  policyName: jobferry-require-managed-by
  validationActions: [Deny]
