# Generated from crates/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jobkinds.jobferry.dev
spec:
  group: jobferry.dev
  names:
    categories:
    - jobferry
    kind: JobKind
    plural: jobkinds
    singular: jobkind
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.kind
      name: Kind
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Describes a further kind of job, or replaces a built-in description.
        properties:
          spec:
            description: >-
              Where jobferry finds what it needs in an object of the kind. Paths are JSON
              pointers.
            properties:
              additions:
                description: Items that are appended to lists in every copy.
                items:
                  properties:
                    item:
                      description: The item.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    path:
                      description: The list, which is created if it is missing.
                      maxLength: 256
                      pattern: ^/spec(/[^/~]+)+$
                      type: string
                  required:
                  - item
                  - path
                  type: object
                maxItems: 16
                type: array
              failed:
                description: Any of these means that the job has failed.
                items:
                  properties:
                    condition:
                      description: The type of a condition that is `True`.
                      nullable: true
                      type: string
                    path:
                      description: A field of `status` that has `value`.
                      nullable: true
                      pattern: ^/status(/[^/~]+)+$
                      type: string
                    value:
                      description: The field's value, as text.
                      nullable: true
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - message: set either condition, or both path and value
                    rule: has(self.path) == has(self.value) && has(self.condition) != has(self.path)
                maxItems: 16
                type: array
              followsTemplateEdits:
                default: false
                description: |-
                  Whether the operator rolls out edits to pod templates. If not, such an edit stops the pods
                  and starts them again.
                type: boolean
              group:
                description: The kind's API group. Only custom resources can be described.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: must be the group of a custom resource
                  rule: self.contains('.')
              kind:
                description: The kind's name.
                type: string
              managedBy:
                description: >-
                  The field that names the object's controller. Without one, the pool label alone
                  opts in.
                maxLength: 256
                nullable: true
                pattern: ^/spec(/[^/~]+)+$
                type: string
              podSets:
                description: The job's pod templates, and how many pods each makes.
                items:
                  properties:
                    groups:
                      description: The number of groups. Absent means 1.
                      maxLength: 256
                      nullable: true
                      pattern: ^/spec(/[^/~]+)+$
                      type: string
                    indexes:
                      description: The number of indexes in a group, if it can differ from `size`.
                      maxLength: 256
                      nullable: true
                      pattern: ^/spec(/[^/~]+)+$
                      type: string
                    leads:
                      default: false
                      description: >-
                        Where this template is set, it makes the first pod of each group of the next
                        pod set.
                      type: boolean
                    maxGroups:
                      description: The most groups that the operator runs, whatever `groups` says.
                      maxLength: 256
                      nullable: true
                      pattern: ^/spec(/[^/~]+)+$
                      type: string
                    minGroups:
                      description: The fewest groups that the operator runs, whatever `groups` says.
                      maxLength: 256
                      nullable: true
                      pattern: ^/spec(/[^/~]+)+$
                      type: string
                    size:
                      description: The number of pods that a group runs at once. Absent means 1.
                      maxLength: 256
                      nullable: true
                      pattern: ^/spec(/[^/~]+)+$
                      type: string
                    suspend:
                      description: The boolean that keeps these groups from running.
                      maxLength: 256
                      nullable: true
                      pattern: ^/spec(/[^/~]+)+$
                      type: string
                    template:
                      description: |-
                        A pod template. A `*` stands for each item of a list or map, and for the same item in the
                        paths below.
                      maxLength: 256
                      pattern: ^/spec(/[^/~]+)+$
                      type: string
                  required:
                  - template
                  type: object
                maxItems: 16
                minItems: 1
                type: array
              replicas:
                description: >-
                  For a kind that cannot be suspended, the count that keeps it from running when
                  it is 0.
                maxLength: 256
                nullable: true
                pattern: ^/spec(/[^/~]+)+$
                type: string
              requirements:
                description: What an origin must satisfy to be run.
                items:
                  properties:
                    because:
                      description: Why, for the Dispatch's message.
                      type: string
                    not:
                      description: A value that it must not have, as text.
                      nullable: true
                      type: string
                    path:
                      description: A field of the origin.
                      maxLength: 256
                      pattern: ^/spec(/[^/~]+)+$
                      type: string
                    value:
                      description: >-
                        The value that it must have, as text. Without this or `not`, the field must not
                        be set.
                      nullable: true
                      type: string
                  required:
                  - because
                  - path
                  type: object
                maxItems: 16
                type: array
              resource:
                description: The kind's plural, as in URLs.
                maxLength: 63
                type: string
              slotLabels:
                default: {}
                description: The pod labels that name a pod's slot.
                properties:
                  group:
                    description: The label with the number of the pod's group.
                    nullable: true
                    type: string
                  index:
                    description: The label with the pod's index in its group.
                    nullable: true
                    type: string
                  role:
                    description: The label with the name of the pod's role, such as `worker`.
                    nullable: true
                    type: string
                type: object
              succeeded:
                description: Any of these means that the job has succeeded.
                items:
                  properties:
                    condition:
                      description: The type of a condition that is `True`.
                      nullable: true
                      type: string
                    path:
                      description: A field of `status` that has `value`.
                      nullable: true
                      pattern: ^/status(/[^/~]+)+$
                      type: string
                    value:
                      description: The field's value, as text.
                      nullable: true
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - message: set either condition, or both path and value
                    rule: has(self.path) == has(self.value) && has(self.condition) != has(self.path)
                maxItems: 16
                type: array
              suspend:
                description: The boolean that keeps the job from running.
                maxLength: 256
                nullable: true
                pattern: ^/spec(/[^/~]+)+$
                type: string
              suspended:
                description: |-
                  Any of these means that the operator has suspended the job, unless a condition that comes
                  earlier in the list is `False`.
                items:
                  properties:
                    condition:
                      description: The type of a condition that is `True`.
                      nullable: true
                      type: string
                    path:
                      description: A field of `status` that has `value`.
                      nullable: true
                      pattern: ^/status(/[^/~]+)+$
                      type: string
                    value:
                      description: The field's value, as text.
                      nullable: true
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - message: set either condition, or both path and value
                    rule: has(self.path) == has(self.value) && has(self.condition) != has(self.path)
                maxItems: 16
                type: array
              ttlSecondsAfterFinished:
                description: The seconds for which a finished origin is kept. jobferry then deletes it.
                maxLength: 256
                nullable: true
                pattern: ^/spec(/[^/~]+)+$
                type: string
              version:
                description: The version that the manager and the workers serve.
                type: string
            required:
            - group
            - kind
            - podSets
            - resource
            - version
            type: object
            x-kubernetes-validations:
            - message: exactly one of suspend and replicas must be set
              rule: has(self.suspend) != has(self.replicas)
          status:
            description: What the controller makes of the description.
            nullable: true
            properties:
              conditions:
                default: []
                description: "`Ready` says whether jobs of the kind are run, and if not, why."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
            type: object
        required:
        - spec
        title: JobKind
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be <spec.resource>.<spec.group>
          rule: self.metadata.name == self.spec.resource + '.' + self.spec.group
    served: true
    storage: true
    subresources:
      status: {}
