//! What users and their programs see of jobferry: its custom resources, labels and reasons.

#![allow(unreachable_pub, reason = "the KubeSchema derive repeats each struct privately")]
#![allow(clippy::duplicated_attributes, reason = "printer columns may have the same type")]

mod cluster_pool;
mod dispatch;
mod duration;
mod job_kind;
pub mod keys;
mod reason;
pub mod roles;
mod sharing;
pub mod view;
mod worker_cluster;

pub use cluster_pool::*;
pub use dispatch::*;
pub use duration::Duration;
pub use job_kind::*;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
pub use reason::{Ground, KindState, Outcome, Readiness, Reason};
pub use sharing::*;
pub use worker_cluster::*;

/// The definitions in `config/crd`.
pub fn crds() -> Vec<CustomResourceDefinition> {
    // Without a status subresource, the one write that takes the lock also records the attempt.
    let mut dispatch = Dispatch::crd();
    for version in &mut dispatch.spec.versions {
        version.subresources = None;
    }
    vec![WorkerCluster::crd(), ClusterPool::crd(), dispatch, JobKind::crd()]
}
