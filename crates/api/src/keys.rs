//! Labels, annotations and other well-known strings.

/// The prefix of every label and annotation below.
pub const PREFIX: &str = "jobferry.dev/";

/// The `managedBy` value that hands an object to jobferry.
pub const CONTROLLER: &str = "jobferry.dev/controller";
/// The only foreign `managedBy` value that some schemas admit. It opts in together with [`POOL`].
pub const MULTIKUEUE: &str = "kueue.x-k8s.io/multikueue";

/// The `schedulerName` that hands a Pod to jobferry.
pub const SCHEDULER: &str = "jobferry";

/// Label on an origin: the ClusterPool that it runs in.
pub const POOL: &str = "jobferry.dev/pool";
/// The pool of an origin that names none.
pub const DEFAULT_POOL: &str = "default";
/// Annotation on an origin: narrows its pool's workers, in `kubectl -l` syntax.
pub const CLUSTER_SELECTOR: &str = "jobferry.dev/cluster-selector";
/// Label on an origin: a namespace's origins with the same value go to the same worker.
pub const GROUP: &str = "jobferry.dev/group";
/// Annotation on an origin: that many origins of its group start together or not at all.
pub const GROUP_SIZE: &str = "jobferry.dev/group-size";
/// Annotation on an origin: a stricter failover mode than its pool's.
pub const FAILOVER: &str = "jobferry.dev/failover";
/// Annotation on an origin: with `true`, it may leave its PersistentVolumeClaims behind.
pub const PORTABLE: &str = "jobferry.dev/portable";
/// Annotation on an origin: with `true`, it starts though a worker has the same job already.
pub const IGNORE_PREDECESSOR: &str = "jobferry.dev/ignore-predecessor";

/// Label on a Dispatch, a copy and a copy's pods: the UID of their origin.
pub const ORIGIN_UID: &str = "jobferry.dev/origin-uid";
/// Label on whatever jobferry creates on a worker: the manager that created it.
pub const MANAGER_ID: &str = "jobferry.dev/manager-id";
/// Label on a copy and its pods: the number of the attempt that it was made for.
pub const ATTEMPT: &str = "jobferry.dev/attempt";
/// Label on a copy's pods: which of the job's pod templates they come from.
pub const POD_SET: &str = "jobferry.dev/pod-set";

/// Annotation on a copy: whether it may run, and if it was stopped, why.
pub const STATE: &str = "jobferry.dev/state";
/// Annotation on a copy: the UID of its manager's `kube-system`, which a restore changes.
pub const MANAGER_UID: &str = "jobferry.dev/manager-uid";
/// Annotation on a copy: digests of the origin's fields as they were last sent.
pub const APPLIED: &str = "jobferry.dev/applied";
/// Annotation on a copy other than a Job's: the origin's generation and a digest of each value of
/// its spec, as they were last sent.
pub const APPLIED_SPEC: &str = "jobferry.dev/applied-spec";
/// Annotation on a copy: the `namespace/name` that it was made under, which a clone does not have.
pub const ORIGIN: &str = "jobferry.dev/origin";

/// Annotation on a copy: the origin's generation when the copy was released.
pub const GENERATION: &str = "jobferry.dev/generation";
/// Annotation on a copy: which controller process made it, and when.
pub const STAMP: &str = "jobferry.dev/stamp";
/// Annotation on a copy: whose it was before each `jobferry adopt`.
pub const ADOPTED_FROM: &str = "jobferry.dev/adopted-from";
/// Annotation on a Dispatch: its own UID, which one that is restored from a backup does not have.
pub const OWN_UID: &str = "jobferry.dev/uid";

/// Annotation on a propagated object: the UID and version of its source in the manager.
pub const SOURCE: &str = "jobferry.dev/source";

/// Annotation on a namespace that jobferry has created: its Pod Security labels as they were last sent.
pub const POD_SECURITY: &str = "jobferry.dev/pod-security";

/// Label on a pod that has outlasted its copy, for its log: its own UID, which a clone does not have.
pub const KEPT: &str = "jobferry.dev/kept";

/// The scheduling gate that keeps a Pod's copy from running.
pub const INERT_GATE: &str = "jobferry.dev/inert";
/// Annotation on a Pod origin, set as it is bound: the UID of the one copy that may run.
pub const COPY_UID: &str = "jobferry.dev/copy-uid";
/// Annotation on a Pod origin: the tolerations whose time limits were lifted, as they were.
pub const TIMED_TOLERATIONS: &str = "jobferry.dev/timed-tolerations";

/// The Node that stands for the fleet in the manager, and its Lease.
pub const NODE: &str = "jobferry";
/// That Node's taint, and its finalizer.
pub const VIRTUAL_NODE: &str = "jobferry.dev/virtual-node";
/// Annotation on a mirror pod: the `namespace/name` that it was made under.
pub const MIRROR: &str = "jobferry.dev/mirror";
/// Annotation on a mirror pod or a Pod origin: the worker that has its pod.
pub const WORKER: &str = "jobferry.dev/worker";
/// Annotation on a mirror pod: the name of its pod on that worker.
pub const REMOTE_POD: &str = "jobferry.dev/remote-pod";
/// Condition of a mirror pod: the UIDs that tie it to its pod. Tenants cannot write a pod's status.
pub const BOUND: &str = "jobferry.dev/Bound";

/// The leader's Lease, in the controller's namespace.
pub const LEASE: &str = "jobferry";
/// The Lease beside it that holds [`CHECKPOINTS`].
pub const CHECKPOINTS_LEASE: &str = "jobferry-checkpoints";
/// Annotation on that Lease: the latest [`STAMP`] of each controller process.
pub const CHECKPOINTS: &str = "jobferry.dev/checkpoints";

/// Finalizer on a Dispatch whose attempt may be running, or that knows where the job's data is.
pub const ATTEMPT_FINALIZER: &str = "jobferry.dev/attempt";
/// Finalizer on a WorkerCluster that may have jobs.
pub const WORKER_FINALIZER: &str = "jobferry.dev/jobs";
