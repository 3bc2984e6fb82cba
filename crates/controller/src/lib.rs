//! Watches the manager and the workers, asks `jobferry-core` what to do, and does it.

mod cache;
mod catalog;
mod discovery;
mod election;
mod endpoints;
mod events;
mod failure;
mod fleet;
mod health;
mod interests;
mod lean;
mod lookups;
mod manager;
mod metrics;
mod observe;
mod options;
mod own_kubeconfig;
mod packed;
mod packer;
mod queue;
mod reconcile;
mod server;
mod shared;
mod startup;
mod tending;
mod turnstile;
mod upkeep;
mod views;
mod watch;
mod watch_set;
mod worker;

pub use options::Options;
pub use own_kubeconfig::load_kubeconfig;
pub use startup::{Error, run};
use worker::kubeconfig::Feature as KubeconfigFeature;
