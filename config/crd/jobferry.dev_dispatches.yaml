# Generated from crates/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dispatches.jobferry.dev
spec:
  group: jobferry.dev
  names:
    categories:
    - jobferry
    kind: Dispatch
    plural: dispatches
    singular: dispatch
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.origin.kind
      name: Kind
      type: string
    - jsonPath: .spec.origin.name
      name: Origin
      type: string
    - jsonPath: .status.cluster
      name: Cluster
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .status.podTotals.ready
      name: Ready
      type: integer
    - jsonPath: .status.podTotals.replacements
      name: Replaced
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Where one job runs, or why it waits. Only the controller writes it.
        properties:
          spec:
            description: What the Dispatch is about.
            properties:
              origin:
                description: The job in the manager, in the Dispatch's namespace.
                properties:
                  apiVersion:
                    description: The origin's group and version.
                    type: string
                  kind:
                    description: The origin's kind.
                    type: string
                  name:
                    description: The origin's name.
                    type: string
                  resource:
                    description: "The origin's resource: the plural of its kind, as in URLs."
                    type: string
                  uid:
                    description: The origin's UID.
                    maxLength: 63
                    type: string
                required:
                - apiVersion
                - kind
                - name
                - resource
                - uid
                type: object
                x-kubernetes-validations:
                - message: a Dispatch keeps its origin
                  rule: self.uid == oldSelf.uid
            required:
            - origin
            type: object
          status:
            description: Where the job is, and where it has been.
            nullable: true
            properties:
              attempts:
                description: |-
                  Up to ten attempts, oldest first: the latest, and earlier ones that still bear on the job,
                  such as the one that has its data. Only the last can be open.
                items:
                  description: One stay of a copy on one worker.
                  properties:
                    adoptedFrom:
                      description: Whose the copy was before `jobferry adopt`. Its pods keep those labels.
                      items:
                        properties:
                          managerID:
                            description: The manager's id.
                            type: string
                          managerUID:
                            description: The UID of that manager's `kube-system` namespace.
                            type: string
                          originUID:
                            description: The UID that the origin had there.
                            type: string
                        required:
                        - managerID
                        - managerUID
                        - originUID
                        type: object
                      type: array
                    cluster:
                      description: The WorkerCluster's name when the attempt began.
                      type: string
                    clusterUID:
                      description: The UID of the worker's `kube-system` namespace.
                      type: string
                    copyUID:
                      description: The UID of the copy. No other copy may be released.
                      type: string
                    endedAt:
                      description: When the attempt ended. Absent while it is open.
                      format: date-time
                      nullable: true
                      type: string
                    failover:
                      description: The attempt's failover terms. Absent means `Never`.
                      nullable: true
                      properties:
                        after:
                          description: The pool's `failover.after`.
                          type: string
                        mode:
                          description: The stricter of the pool's mode and the job's.
                          enum:
                          - Never
                          - Fenced
                          - Timeout
                          type: string
                      required:
                      - after
                      - mode
                      type: object
                    lease:
                      description: The copy's lease, with `Fenced`.
                      nullable: true
                      properties:
                        armed:
                          description: Whether the copy has been seen to have the deadline. Only then can it fail over.
                          type: boolean
                        graceSeconds:
                          description: >-
                            The longest termination grace period of the copy and its pods, as the worker
                            has them.
                          format: int64
                          nullable: true
                          type: integer
                        observedAt:
                          description: When that start was seen, by the controller's clock.
                          format: date-time
                          type: string
                        seconds:
                          description: The largest `activeDeadlineSeconds` that may have been sent.
                          format: int64
                          type: integer
                        startTime:
                          description: The copy's `startTime`, by the worker's clock.
                          format: date-time
                          type: string
                      required:
                      - armed
                      - observedAt
                      - seconds
                      - startTime
                      type: object
                    number:
                      description: Counts the origin's attempts, from 1.
                      format: uint32
                      minimum: 0.0
                      type: integer
                    outcome:
                      description: How the attempt ended, in one CamelCase word. The list of outcomes may grow.
                      nullable: true
                      type: string
                    placedAt:
                      description: When the attempt was recorded.
                      format: date-time
                      type: string
                    pool:
                      description: The pool that the attempt counts in, whatever becomes of the origin's label.
                      nullable: true
                      type: string
                    preemptedFor:
                      description: "Why the attempt is or was preempted: `Priority` or `Share`."
                      nullable: true
                      type: string
                    startedAt:
                      description: When the job was seen to have started. From then on no start timeout applies.
                      format: date-time
                      nullable: true
                      type: string
                    usedClaims:
                      description: |-
                        Its pods mounted a PersistentVolumeClaim. Set only for a kind whose pod templates are on the
                        worker.
                      type: boolean
                  required:
                  - cluster
                  - clusterUID
                  - copyUID
                  - number
                  - placedAt
                  type: object
                type: array
              causeDigest:
                description: Set if the message has counts. It changes when anything but the counts does.
                nullable: true
                type: string
              cluster:
                description: The worker of the current or last attempt.
                nullable: true
                type: string
              copyKept:
                description: >-
                  The finished copy stays past `keepFinished`, since volume claims would go with
                  it.
                type: boolean
              message:
                default: ""
                description: What the job waits for, or what went wrong.
                type: string
              podTotals:
                description: Counts over all slots, also those that `pods` has no room for.
                nullable: true
                properties:
                  failed:
                    description: Those in the phase `Failed`.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  pending:
                    description: Those in the phase `Pending`.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  ready:
                    description: Those that are ready.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  replacements:
                    description: All replacements so far, in any attempt and any slot. It never falls.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  running:
                    description: Those in the phase `Running`.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  succeeded:
                    description: Those in the phase `Succeeded`.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  total:
                    description: The entries that `pods` would have without its limit.
                    format: uint32
                    minimum: 0.0
                    type: integer
                required:
                - failed
                - pending
                - ready
                - replacements
                - running
                - succeeded
                - total
                type: object
              pods:
                description: |-
                  The pods on the worker, one entry for each slot, troubled ones first. It holds at most 256
                  entries and 64 KB, and follows the worker by a few seconds.
                items:
                  description: >-
                    The latest pod in a slot. A pod that has no slot has no group, index or
                    replacements.
                  properties:
                    createdAt:
                      description: When the pod was created, by the worker's clock.
                      format: date-time
                      nullable: true
                      type: string
                    exitCode:
                      description: The exit code of the container that ended the pod, or that keeps crashing.
                      format: int32
                      nullable: true
                      type: integer
                    group:
                      description: The slot's group, such as `0` or `workers/1`. A Job has no groups.
                      nullable: true
                      type: string
                    index:
                      description: The slot's index in its group.
                      format: uint32
                      minimum: 0.0
                      nullable: true
                      type: integer
                    message:
                      description: |-
                        The worker's explanation: the kubelet's words and Warning Events, and a failed container's
                        termination message.
                      nullable: true
                      type: string
                    name:
                      description: >-
                        The pod's name. Absent, like all that describes the pod, while the job is
                        stopped.
                      nullable: true
                      type: string
                    node:
                      description: The node that the pod is bound to.
                      nullable: true
                      type: string
                    phase:
                      description: The pod's phase, or `Deleted` if it went before it was seen to end.
                      nullable: true
                      type: string
                    ready:
                      description: Whether the pod is ready.
                      nullable: true
                      type: boolean
                    reason:
                      description: >-
                        Why the pod is not running, or how it ended, such as `Unschedulable` or
                        `OOMKilled`.
                      nullable: true
                      type: string
                    replacements:
                      description: >-
                        How many pods have taken another's place in the slot. Across an outage, a lower
                        bound.
                      format: uint32
                      minimum: 0.0
                      nullable: true
                      type: integer
                    uid:
                      description: The pod's UID.
                      nullable: true
                      type: string
                  type: object
                type: array
              preempting:
                description: >-
                  The room that the waiting job is making for itself. It is recorded before any
                  job is stopped.
                nullable: true
                properties:
                  cluster:
                    description: The worker whose room is held for the job.
                    type: string
                  copyUIDs:
                    description: The copies that are to stop there.
                    items:
                      type: string
                    type: array
                required:
                - cluster
                type: object
              progress:
                description: What a Job's ended attempts have done. The next attempt starts from it.
                nullable: true
                properties:
                  completedIndexes:
                    description: The indexes that succeeded, such as `0,2-5`.
                    type: string
                  failed:
                    default: 0
                    description: The number of pods that failed.
                    format: int32
                    type: integer
                  failedIndexes:
                    description: The indexes that used up their retries.
                    type: string
                  succeeded:
                    default: 0
                    description: The number of pods that succeeded.
                    format: int32
                    type: integer
                type: object
              reason:
                default: ""
                description: The job's state, in one CamelCase word. The list of reasons may grow.
                type: string
              refusedBy:
                description: The workers that have not taken the waiting job's copy. They are asked again.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        title: Dispatch
        type: object
    selectableFields:
    - jsonPath: .spec.origin.name
    served: true
    storage: true
