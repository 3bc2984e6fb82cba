//! Real Kubernetes control planes as local processes, for jobferry's tests and demo.
//!
//! etcd, kube-apiserver, kube-controller-manager and kube-scheduler are the real programs. In a
//! [`Fleet`] the kubelet is simulated, stand-ins play the operators that are not given, and
//! everything listens on loopback. [`start_with_real_nodes`] runs containers, and needs root.

mod api;
mod assets;
mod browser;
mod cluster;
mod controller;
mod etcd;
mod fleet;
mod footprint;
mod json;
mod kubelet;
mod kueue;
mod operators;
mod pki;
mod processes;
mod proxy;
mod real_nodes;
mod ui;
mod wait;
mod webhook;

pub use api::{Api, resource_of};
pub use browser::Browser;
pub use cluster::Cluster;
pub use controller::{Controller, WITH_NODE};
pub use fleet::{Fleet, repository};
pub use footprint::Footprint;
pub use json::{items, text};
pub use kubelet::{Run, exit_pod, node, runs};
pub use kueue::{Queue, real as real_kueue};
pub use operators::crd;
pub use proxy::{Call, Fault, Injection, Proxy, SCOPE_LABEL};
pub use real_nodes::start_with_real_nodes;
pub use ui::Ui;
pub use wait::eventually;
pub use webhook::{Hook, Webhook};
