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
                description: The last ten attempts, oldest first. Only the last can be open.
                items:
                  description: One stay of a copy on one worker.
                  properties:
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
                  required:
                  - cluster
                  - clusterUID
                  - copyUID
                  - number
                  - placedAt
                  type: object
                type: array
              cluster:
                description: The worker of the current or last attempt.
                nullable: true
                type: string
              message:
                default: ""
                description: What the job waits for, or what went wrong.
                type: string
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
            type: object
        required:
        - spec
        title: Dispatch
        type: object
    served: true
    storage: true
