# Generated from crates/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterpools.jobferry.dev
spec:
  group: jobferry.dev
  names:
    categories:
    - jobferry
    kind: ClusterPool
    plural: clusterpools
    singular: clusterpool
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterSelector.matchLabels
      name: Clusters
      type: string
    - jsonPath: .spec.namespaceSelector.matchLabels
      name: Namespaces
      type: string
    - jsonPath: .spec.strategy
      name: Strategy
      type: string
    - jsonPath: .spec.keepFinished
      name: Keep Finished
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A set of workers, offered to a set of namespaces. A job names its pool by label.
        properties:
          spec:
            description: Which workers the pool has, who may use it, and on what terms.
            properties:
              clusterSelector:
                default: {}
                description: Selects WorkerClusters by label. Empty means every worker.
                properties:
                  matchExpressions:
                    description: Requirements that must all hold.
                    items:
                      properties:
                        key:
                          description: The label's key.
                          type: string
                        operator:
                          description: How the label is tested.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for `In` and `NotIn`.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values; Exists and DoesNotExist take none
                        rule: >-
                          (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                          0)
                    maxItems: 64
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must all be present, with these values.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              failover:
                default:
                  after: 15m
                  mode: Never
                description: >-
                  What happens to a job whose worker is unreachable. An attempt keeps the terms
                  that it began with.
                properties:
                  after:
                    default: 15m
                    description: >-
                      How long the worker must have been unreachable. With `Fenced`, also the length
                      of the lease.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s or 1h30m
                      rule: >-
                        self.matches('^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$') && duration(self) >=
                        duration('0s')
                  extendLeasesUntil:
                    description: |-
                      Extends the leases of running Jobs to this time, for planned maintenance of the manager.
                      They cannot fail over before it.
                    format: date-time
                    nullable: true
                    type: string
                  mode:
                    default: Never
                    description: |-
                      `Never` waits for the worker. `Fenced` moves a Job once its lease has stopped it. `Timeout`
                      moves a job that may still be running.
                    enum:
                    - Never
                    - Fenced
                    - Timeout
                    type: string
                type: object
                x-kubernetes-validations:
                - message: after must be at least 10s with mode Fenced
                  rule: self.mode != 'Fenced' || duration(self.after) >= duration('10s')
              keepFinished:
                default: 24h
                description: |-
                  How long a finished copy stays on its worker for its logs, unless the origin goes first.
                  Where pods are shown, so do those that had ended when a job moved.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s or 1h30m
                  rule: >-
                    self.matches('^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$') && duration(self) >=
                    duration('0s')
              mirrorPods:
                default: 16
                description: |-
                  The most pods of one job that are shown in the manager, where the chart has `node.enabled`.
                  `0` shows none.
                format: uint32
                minimum: 0.0
                type: integer
              namespaceSelector:
                default: {}
                description: |-
                  Selects the namespaces that may use the pool. Empty means every namespace. `kube-*` and
                  jobferry's own namespaces are always refused.
                properties:
                  matchExpressions:
                    description: Requirements that must all hold.
                    items:
                      properties:
                        key:
                          description: The label's key.
                          type: string
                        operator:
                          description: How the label is tested.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for `In` and `NotIn`.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values; Exists and DoesNotExist take none
                        rule: >-
                          (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                          0)
                    maxItems: 64
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must all be present, with these values.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              overtakeLimit:
                default: 10m
                description: >-
                  How long later jobs may pass a waiting one. After that, a worker's room is kept
                  for it.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s or 1h30m
                  rule: >-
                    self.matches('^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$') && duration(self) >=
                    duration('0s')
              propagate:
                default:
                  configMaps: true
                  namespaces: true
                  secrets: false
                description: What jobferry creates on a worker besides the copy.
                properties:
                  configMaps:
                    default: true
                    description: Send the ConfigMaps that the job's pods name.
                    type: boolean
                  namespaces:
                    default: true
                    description: |-
                      Create the job's namespace where it is missing. It takes the Pod Security labels of the
                      manager's namespace, or else `baseline`.
                    type: boolean
                  secrets:
                    default: false
                    description: >-
                      Send the Secrets that the job's pods name. It needs
                      `config/rbac/optional/secrets.yaml`.
                    type: boolean
                  serviceAccounts:
                    description: |-
                      Send the ServiceAccount that the job's pods name, without its annotations. The pods then have
                      whatever the worker grants to that name. It needs `config/rbac/optional/serviceaccounts.yaml`.
                    type: boolean
                type: object
              sharing:
                description: |-
                  Shares the pool between teams, within their limits and ResourceQuotas. Without it, jobs go by
                  priority and then by age.
                nullable: true
                properties:
                  minRuntime:
                    default: 5m
                    description: An attempt that is younger than this is not preempted.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s or 1h30m
                      rule: >-
                        self.matches('^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$') && duration(self) >=
                        duration('0s')
                  preempt:
                    default: false
                    description: |-
                      Let a job that has no room displace its team's jobs of lower priority, and those of a team that
                      has more than its share.
                    type: boolean
                  teams:
                    description: |-
                      A namespace belongs to the first of these that selects it. Any other is a team by itself, of
                      weight 1.
                    items:
                      properties:
                        limit:
                          additionalProperties:
                            minimum: 0.0
                            pattern: >-
                              ^(?<quantity>\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,3})?)$
                            x-kubernetes-int-or-string: true
                          description: The most that the team's jobs may request together, by resource.
                          type: object
                        name:
                          description: Unique in the pool.
                          maxLength: 63
                          pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                          type: string
                        namespaceSelector:
                          description: Selects the team's namespaces. Absent means the one that has the team's name.
                          properties:
                            matchExpressions:
                              description: Requirements that must all hold.
                              items:
                                properties:
                                  key:
                                    description: The label's key.
                                    type: string
                                  operator:
                                    description: How the label is tested.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: The values for `In` and `NotIn`.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - message: In and NotIn need values; Exists and DoesNotExist take none
                                  rule: >-
                                    (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                    0)
                              maxItems: 64
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: Labels that must all be present, with these values.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        weight:
                          default: 1
                          description: A team of weight 2 is due twice as much as one of weight 1.
                          format: uint32
                          maximum: 1000000.0
                          minimum: 1.0
                          type: integer
                      required:
                      - name
                      type: object
                    maxItems: 1000
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                type: object
              startTimeout:
                default: 10m
                description: |-
                  A copy that has not started in this time moves, if another worker can take it. `0` turns
                  this off.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s or 1h30m
                  rule: >-
                    self.matches('^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$') && duration(self) >=
                    duration('0s')
              strategy:
                default: Spread
                description: >-
                  Among workers of one priority, `Spread` picks the one with the most room, and
                  `Pack` the least.
                enum:
                - Spread
                - Pack
                type: string
            type: object
        required:
        - spec
        title: ClusterPool
        type: object
    served: true
    storage: true
