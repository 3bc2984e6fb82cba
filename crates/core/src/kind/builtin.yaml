# The kinds that jobferry knows. Each item has the form of a JobKind's spec. Where two are versions
# of one resource, the first that the manager serves is used.

# Jobs also have code of their own, for their status and progress. Kubernetes applies their TTL.
- group: batch
  version: v1
  kind: Job
  resource: jobs
  managedBy: /spec/managedBy
  suspend: /spec/suspend
  ttlSecondsAfterFinished: /spec/ttlSecondsAfterFinished
  podSets:
    - {template: /spec/template, size: /spec/parallelism, indexes: /spec/completions}
  slotLabels: {index: batch.kubernetes.io/job-completion-index}
  succeeded: [{condition: Complete}]
  failed: [{condition: Failed}]

# Pods have code of their own too: for their copy, their status, and their binding and eviction.
- group: ""
  version: v1
  kind: Pod
  resource: pods
  managedBy: /spec/schedulerName
  suspend: /spec/schedulingGates
  podSets: [{template: ""}]
  followsTemplateEdits: true
  succeeded: [{path: /status/phase, value: Succeeded}]
  failed: [{path: /status/phase, value: Failed}]

- group: jobset.x-k8s.io
  version: v1alpha2
  kind: JobSet
  resource: jobsets
  managedBy: /spec/managedBy
  suspend: /spec/suspend
  ttlSecondsAfterFinished: /spec/ttlSecondsAfterFinished
  podSets:
    - template: /spec/replicatedJobs/*/template/spec/template
      groups: /spec/replicatedJobs/*/replicas
      size: /spec/replicatedJobs/*/template/spec/parallelism
      indexes: /spec/replicatedJobs/*/template/spec/completions
  slotLabels: &jobset-slots
    role: jobset.sigs.k8s.io/replicatedjob-name
    group: jobset.sigs.k8s.io/job-index
    index: batch.kubernetes.io/job-completion-index
  succeeded: [{condition: Completed}]
  failed: [{condition: Failed}]
  suspended: [{condition: Suspended}]

- group: leaderworkerset.x-k8s.io
  version: v1
  kind: LeaderWorkerSet
  resource: leaderworkersets
  replicas: /spec/replicas
  podSets:
    - template: /spec/leaderWorkerTemplate/leaderTemplate
      groups: /spec/replicas
      leads: true
    - template: /spec/leaderWorkerTemplate/workerTemplate
      groups: /spec/replicas
      size: /spec/leaderWorkerTemplate/size
  slotLabels:
    group: leaderworkerset.sigs.k8s.io/group-index
    index: leaderworkerset.sigs.k8s.io/worker-index
  followsTemplateEdits: true

- &kubeflow
  group: kubeflow.org
  version: v1
  kind: PyTorchJob
  resource: pytorchjobs
  managedBy: /spec/runPolicy/managedBy
  suspend: /spec/runPolicy/suspend
  ttlSecondsAfterFinished: /spec/runPolicy/ttlSecondsAfterFinished
  podSets:
    - {template: /spec/pytorchReplicaSpecs/*/template, size: /spec/pytorchReplicaSpecs/*/replicas}
  slotLabels:
    role: training.kubeflow.org/replica-type
    index: training.kubeflow.org/replica-index
  succeeded: [{condition: Succeeded}]
  failed: [{condition: Failed}]
  suspended: [{condition: Suspended}]

- <<: *kubeflow
  kind: TFJob
  resource: tfjobs
  podSets: [{template: /spec/tfReplicaSpecs/*/template, size: /spec/tfReplicaSpecs/*/replicas}]

- <<: *kubeflow
  kind: XGBoostJob
  resource: xgboostjobs
  podSets: [{template: /spec/xgbReplicaSpecs/*/template, size: /spec/xgbReplicaSpecs/*/replicas}]

- <<: *kubeflow
  kind: PaddleJob
  resource: paddlejobs
  podSets:
    - {template: /spec/paddleReplicaSpecs/*/template, size: /spec/paddleReplicaSpecs/*/replicas}

- <<: *kubeflow
  kind: JAXJob
  resource: jaxjobs
  podSets: [{template: /spec/jaxReplicaSpecs/*/template, size: /spec/jaxReplicaSpecs/*/replicas}]

# This operator gives the TTL to its launcher Job and keeps the MPIJob, so that is left to the worker.
- <<: *kubeflow
  version: v2beta1
  kind: MPIJob
  resource: mpijobs
  ttlSecondsAfterFinished: null
  podSets: &mpi-pods
    - {template: /spec/mpiReplicaSpecs/*/template, size: /spec/mpiReplicaSpecs/*/replicas}
  slotLabels:
    role: training.kubeflow.org/job-role
    index: training.kubeflow.org/replica-index

- <<: *kubeflow
  kind: MPIJob
  resource: mpijobs
  podSets: *mpi-pods

# The pod templates are in the worker's runtime, so a patch labels the pods. It names the `node` job,
# and `trainjob.rs` adds the runtime's other jobs.
- group: trainer.kubeflow.org
  version: v1alpha1
  kind: TrainJob
  resource: trainjobs
  managedBy: /spec/managedBy
  suspend: /spec/suspend
  additions:
    - path: /spec/runtimePatches
      item:
        manager: jobferry.dev/controller
        trainingRuntimeSpec:
          template: {spec: {replicatedJobs: [{name: node, template: {spec: {template: {}}}}]}}
  podSets:
    - template: /spec/runtimePatches/*/trainingRuntimeSpec/template/spec/replicatedJobs/*/template/spec/template
      size: /spec/trainer/numNodes
  slotLabels: *jobset-slots
  succeeded: [{condition: Complete}]
  failed: [{condition: Failed}]
  suspended: [{condition: Suspended}]

# Its TTL removes the Ray cluster and not the RayJob, so that is left to the worker.
- group: ray.io
  version: v1
  kind: RayJob
  resource: rayjobs
  managedBy: /spec/managedBy
  suspend: /spec/suspend
  podSets:
    - template: /spec/rayClusterSpec/headGroupSpec/template
    - template: /spec/rayClusterSpec/workerGroupSpecs/*/template
      groups: /spec/rayClusterSpec/workerGroupSpecs/*/replicas
      minGroups: /spec/rayClusterSpec/workerGroupSpecs/*/minReplicas
      maxGroups: /spec/rayClusterSpec/workerGroupSpecs/*/maxReplicas
      suspend: /spec/rayClusterSpec/workerGroupSpecs/*/suspend
      size: /spec/rayClusterSpec/workerGroupSpecs/*/numOfHosts
    - template: /spec/submitterPodTemplate
  slotLabels: &ray-slots
    role: ray.io/group
    group: ray.io/worker-group-replica-index
    index: ray.io/replica-host-index
  succeeded: [{path: /status/jobDeploymentStatus, value: Complete}]
  failed:
    - {path: /status/jobDeploymentStatus, value: Failed}
    - {path: /status/jobDeploymentStatus, value: ValidationFailed}
  suspended: [{path: /status/jobDeploymentStatus, value: Suspended}]
  requirements:
    - path: /spec/shutdownAfterJobFinishes
      value: "true"
      because: KubeRay suspends no other RayJob, and a copy is created suspended
    - path: /spec/clusterSelector
      because: KubeRay cannot suspend a RayJob that uses an existing cluster
    - path: /spec/deletionStrategy
      because: the worker could delete the result before it is read
    - path: /spec/submissionMode
      not: InteractiveMode
      because: it waits for you to submit to its Ray cluster, which is on a worker

- group: ray.io
  version: v1
  kind: RayCluster
  resource: rayclusters
  managedBy: /spec/managedBy
  suspend: /spec/suspend
  podSets:
    - template: /spec/headGroupSpec/template
    - template: /spec/workerGroupSpecs/*/template
      groups: /spec/workerGroupSpecs/*/replicas
      minGroups: /spec/workerGroupSpecs/*/minReplicas
      maxGroups: /spec/workerGroupSpecs/*/maxReplicas
      suspend: /spec/workerGroupSpecs/*/suspend
      size: /spec/workerGroupSpecs/*/numOfHosts
  slotLabels: *ray-slots
  # A resumed cluster's state stays "suspended" until all its pods are ready.
  suspended: [{condition: RayClusterSuspended}, {path: /status/state, value: suspended}]

# Its operator rolls out an edit with a second Ray cluster. KubeRay has `suspend` from 1.7 on.
- group: ray.io
  version: v1
  kind: RayService
  resource: rayservices
  managedBy: /spec/managedBy
  suspend: /spec/suspend
  podSets:
    - template: /spec/rayClusterConfig/headGroupSpec/template
    - template: /spec/rayClusterConfig/workerGroupSpecs/*/template
      groups: /spec/rayClusterConfig/workerGroupSpecs/*/replicas
      minGroups: /spec/rayClusterConfig/workerGroupSpecs/*/minReplicas
      maxGroups: /spec/rayClusterConfig/workerGroupSpecs/*/maxReplicas
      suspend: /spec/rayClusterConfig/workerGroupSpecs/*/suspend
      size: /spec/rayClusterConfig/workerGroupSpecs/*/numOfHosts
  slotLabels: *ray-slots
  followsTemplateEdits: true
  suspended: [{condition: Suspended}]
  requirements:
    - path: /spec/rayClusterConfig/suspend
      not: "true"
      because: KubeRay would never resume that Ray cluster, so suspend the RayService itself

# The pod sets that its operator infers. `appwrapper.rs` adds those that a component declares.
- group: workload.codeflare.dev
  version: v1beta2
  kind: AppWrapper
  resource: appwrappers
  managedBy: /spec/managedBy
  suspend: /spec/suspend
  podSets:
    # A Pod, and then a Job, Deployment or StatefulSet.
    - template: /spec/components/*/template
    - template: /spec/components/*/template/spec/template
      groups: /spec/components/*/template/spec/replicas
      size: /spec/components/*/template/spec/parallelism
      indexes: /spec/components/*/template/spec/completions
    - template: /spec/components/*/template/spec/replicatedJobs/*/template/spec/template
      groups: /spec/components/*/template/spec/replicatedJobs/*/replicas
      size: /spec/components/*/template/spec/replicatedJobs/*/template/spec/parallelism
      indexes: /spec/components/*/template/spec/replicatedJobs/*/template/spec/completions
    - template: /spec/components/*/template/spec/pytorchReplicaSpecs/*/template
      size: /spec/components/*/template/spec/pytorchReplicaSpecs/*/replicas
    # A RayCluster, and then a RayJob.
    - template: /spec/components/*/template/spec/headGroupSpec/template
    - template: /spec/components/*/template/spec/workerGroupSpecs/*/template
      groups: /spec/components/*/template/spec/workerGroupSpecs/*/replicas
    - template: /spec/components/*/template/spec/rayClusterSpec/headGroupSpec/template
    - template: /spec/components/*/template/spec/rayClusterSpec/workerGroupSpecs/*/template
      groups: /spec/components/*/template/spec/rayClusterSpec/workerGroupSpecs/*/replicas
  succeeded: [{path: /status/phase, value: Succeeded}]
  failed: [{path: /status/phase, value: Failed}]
  suspended: [{path: /status/phase, value: Suspended}]
