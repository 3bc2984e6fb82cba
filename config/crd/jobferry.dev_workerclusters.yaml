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
              cordoned:
                default: false
                description: A cordoned worker takes no new jobs. Those it has carry on.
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
              priority:
                default: 0
                description: Workers of a higher priority fill first.
                format: int32
                type: integer
            required:
            - kubeconfigSecret
            type: object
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
            type: object
        required:
        - spec
        title: WorkerCluster
        type: object
    served: true
    storage: true
    subresources:
      status: {}
