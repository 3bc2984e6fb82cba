//! Watches the manager and the workers, asks `jobferry-core` what to do, and does it.
//!
//! The modules are layers. Each uses only those before it, and `make lint` checks that:
//!
//! Layers: metrics, decision_thread, client, informer, workqueue, dependencies, manager, workers,
//! reconcile, http, startup.

mod client;
mod decision_thread;
mod dependencies;
mod http;
mod informer;
mod manager;
mod metrics;
mod reconcile;
mod startup;
mod workers;
mod workqueue;

pub use client::{connection::with_keep_alive, kubeconfig::read_kubeconfig};
pub use client::{own_kubeconfig::load_kubeconfig, unparsable::tolerating};
pub use startup::{Error, Options, run};
pub use workers::token_expiry;
