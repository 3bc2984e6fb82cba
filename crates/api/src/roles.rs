//! The shipped roles, as YAML.

pub const MANAGER: &str = include_str!("../../../config/rbac/manager.yaml");
pub const NODE: &str = include_str!("../../../config/node/rbac.yaml");
pub const WORKER: &str = include_str!("../../../config/rbac/worker.yaml");
pub const WORKER_NAMESPACED: &str = include_str!("../../../config/rbac/worker-namespaced.yaml");

/// The worker's ServiceAccount, and its ClusterRole.
pub const WORKER_ACCOUNT: &str = "jobferry-worker";
/// That account's namespace, and by default the controller's.
pub const SYSTEM_NAMESPACE: &str = "jobferry-system";
