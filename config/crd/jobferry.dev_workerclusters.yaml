# Generated from crates/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workerclusters.jobferry.dev
spec:
  group: jobferry.dev
  names:
    categories:
    - jobferry
    kind: WorkerCluster
    plural: workerclusters
    singular: workercluster
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .status.kubernetesVersion
      name: Version
      type: string
    - jsonPath: .spec.priority
      name: Priority
      type: integer
    - jsonPath: .spec.cordoned
      name: Cordoned
      type: boolean
    - jsonPath: .spec.draining
      name: Draining
      type: boolean
    - jsonPath: .status.remaining.jobs
      name: Remaining
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=='Ready')].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A cluster that jobferry may run jobs on. Pools and jobs select it by its labels.
        properties:
          spec:
            description: How to reach the worker, and how to treat it.
            properties:
              abandoned:
                default: false
                description: |-
                  Your word that nothing runs there any more, so that its jobs may start elsewhere. If that is
                  wrong, they run twice. While the worker is Ready, it is drained instead, and if it is also
                  being deleted, its jobs are stopped without waiting for room elsewhere.
                type: boolean
              capacityCheck:
                default: true
                description: |-
                  Whether a job must fit on the worker's nodes. Turn it off for a worker whose own queue
                  decides, or whose nodes may not be read.
                type: boolean
              clusterProfile:
                description: |-
                  In place of `kubeconfigSecret`: the ClusterProfile that has the worker's address, and names the
                  provider of its credentials.
                nullable: true
                properties:
                  name:
                    description: The ClusterProfile's name.
                    maxLength: 253
                    minLength: 1
                    type: string
                  namespace:
                    description: Its namespace. Absent means the controller's.
                    maxLength: 63
                    minLength: 1
                    nullable: true
                    type: string
                required:
                - name
                type: object
              cordoned:
                default: false
                description: A cordoned worker takes no new jobs. Those it has carry on.
                type: boolean
              draining:
                default: false
                description: >-
                  A draining worker is cordoned, and its jobs move away as other workers have
                  room for them.
                type: boolean
              kubeconfigSecret:
                description: The Secret, in the controller's namespace, that holds the worker's kubeconfig.
                properties:
                  key:
                    default: kubeconfig
                    description: The key that holds the kubeconfig.
                    maxLength: 253
                    minLength: 1
                    type: string
                  name:
                    description: The Secret's name.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: must be the name of a Secret in the controller's namespace
                      rule: self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')
                required:
                - name
                type: object
              kueue:
                description: >-
                  For a worker that runs Kueue. Copies are handed to its queue instead of being
                  unsuspended.
                nullable: true
                properties:
                  queueName:
                    description: The LocalQueue, which must exist in each job's namespace on the worker.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - queueName
                type: object
              maxJobs:
                description: The most jobs that the worker is given at once. Absent means no limit.
                format: uint32
                minimum: 0.0
                nullable: true
                type: integer
              namespaces:
                description: |-
                  For an account that is limited to some of the worker's namespaces. Only those are watched,
                  and only their jobs are sent. Empty means all.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 64
                type: array
                x-kubernetes-list-type: set
              nodeShapes:
                description: >-
                  The nodes that the worker's autoscaler can add. They are used when no worker
                  has real room.
                items:
                  properties:
                    allocatable:
                      additionalProperties:
                        minimum: 0.0
                        pattern: >-
                          ^(?<quantity>\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,3})?)$
                        x-kubernetes-int-or-string: true
                      description: What one node offers to jobs, after its DaemonSets. `pods` defaults to 110.
                      type: object
                    labels:
                      additionalProperties:
                        type: string
                      default: {}
                      description: The node's labels. Ready nodes that have them all count towards `maxNodes`.
                      type: object
                    maxNodes:
                      description: The most nodes of this shape that there can be.
                      format: uint16
                      maximum: 5000.0
                      minimum: 0.0
                      type: integer
                    taints:
                      default: []
                      description: The node's taints.
                      items:
                        description: >-
                          The node this Taint is attached to has the "effect" on any pod that does not
                          tolerate the Taint.
                        properties:
                          effect:
                            description: >-
                              Required. The effect of the taint on pods that do not tolerate the taint. Valid
                              effects are NoSchedule, PreferNoSchedule and NoExecute.
                            type: string
                          key:
                            description: Required. The taint key to be applied to a node.
                            type: string
                          timeAdded:
                            description: >-
                              TimeAdded represents the time at which the taint was added. It is only written
                              for NoExecute taints.
                            format: date-time
                            type: string
                          value:
                            description: The taint value corresponding to the taint key.
                            type: string
                        required:
                        - effect
                        - key
                        type: object
                      type: array
                  required:
                  - allocatable
                  - maxNodes
                  type: object
                maxItems: 32
                type: array
              overrides:
                default: {}
                description: What is changed in the copies that this worker gets from now on.
                properties:
                  labels:
                    additionalProperties:
                      type: string
                    description: Added to the copy and its pods.
                    type: object
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: >-
                      Added to each pod's nodeSelector, in place of the job's own value for the same
                      key.
                    type: object
                  registries:
                    description: Prefixes of image names to replace. The longest that matches is used.
                    items:
                      properties:
                        from:
                          description: |-
                            A registry, with any leading part of a path: `docker.io`, or `ghcr.io/acme`. An image that
                            names no registry is in `docker.io`.
                          minLength: 1
                          type: string
                        to:
                          description: What takes its place. The rest of the name, the tag and the digest stay.
                          minLength: 1
                          type: string
                      required:
                      - from
                      - to
                      type: object
                    type: array
                  tolerations:
                    description: Added to each pod's tolerations.
                    items:
                      description: >-
                        The pod this Toleration is attached to tolerates any taint that matches the
                        triple <key,value,effect> using the matching operator <operator>.
                      properties:
                        effect:
                          description: >-
                            Effect indicates the taint effect to match. Empty means match all taint
                            effects. When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                          type: string
                        key:
                          description: >-
                            Key is the taint key that the toleration applies to. Empty means match all
                            taint keys. If the key is empty, operator must be Exists; this combination means to
                            match all values and all keys.
                          type: string
                        operator:
                          description: >-
                            Operator represents a key's relationship to the value. Valid operators are
                            Exists and Equal. Defaults to Equal. Exists is equivalent to wildcard for value, so
                            that a pod can tolerate all taints of a particular category.
                          type: string
                        tolerationSeconds:
                          description: >-
                            TolerationSeconds represents the period of time the toleration (which must be
                            of effect NoExecute, otherwise this field is ignored) tolerates the taint. By
                            default, it is not set, which means tolerate the taint forever (do not evict). Zero
                            and negative values will be treated as 0 (evict immediately) by the system.
                          format: int64
                          type: integer
                        value:
                          description: >-
                            Value is the taint value the toleration matches to. If the operator is Exists,
                            the value should be empty, otherwise just a regular string.
                          type: string
                      type: object
                    type: array
                type: object
              priority:
                default: 0
                description: Workers of a higher priority fill first.
                format: int32
                type: integer
            type: object
            x-kubernetes-validations:
            - message: "with namespaces, set capacityCheck to false: it needs the pods of every namespace"
              rule: "!has(self.namespaces) || size(self.namespaces) == 0 || !self.capacityCheck"
            - message: set either kubeconfigSecret or clusterProfile
              rule: has(self.kubeconfigSecret) != has(self.clusterProfile)
          status:
            description: What the controller knows of the worker.
            nullable: true
            properties:
              clusterUID:
                description: The UID of the worker's `kube-system` namespace, pinned at the first connection.
                nullable: true
                type: string
              conditions:
                default: []
                description: "`Ready` says whether jobferry can work with the cluster, and if not, why."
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
              kubernetesVersion:
                description: The version of the worker's API server.
                nullable: true
                type: string
              remaining:
                description: What is left on a worker that is draining, abandoned or being deleted.
                nullable: true
                properties:
                  finishing:
                    description: Of those, the Pods that no controller would replace, which are left to finish.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  jobs:
                    description: The jobs that have an open attempt there.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  noRoom:
                    description: Of those, the ones that no other worker can take now.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  pinnedByData:
                    description: Of those, the ones that stay with their PersistentVolumeClaims.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  suspended:
                    description: Of those, the ones that are suspended in place, and move when they are resumed.
                    format: uint32
                    minimum: 0.0
                    type: integer
                required:
                - jobs
                - noRoom
                - pinnedByData
                - suspended
                type: object
              secretVersion:
                description: The `resourceVersion` of the Secret that `Ready` speaks of.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: WorkerCluster
        type: object
    served: true
    storage: true
    subresources:
      status: {}
