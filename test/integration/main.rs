//! The real `jobferry` binary against real control planes. See `harness` for how tests share them.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "these are tests")]

mod capacity;
mod cleanup;
mod copies;
mod cost;
mod credentials;
mod data;
mod deployment;
mod devices;
mod drain;
mod edits;
mod election;
mod failover;
mod groups;
mod harness;
mod hostile;
mod identity;
mod jobsets;
mod kept_pods;
mod kinds;
mod kueue;
mod leader_worker_sets;
mod lookalikes;
mod lost_records;
mod mirrors;
#[allow(dead_code, reason = "the benchmarks use the rest")]
#[path = "../offline.rs"]
mod offline;
mod operators;
mod placement;
mod pod_edits;
mod pod_faults;
mod pod_owners;
mod pods;
mod process;
mod propagation;
mod refusals;
mod reservations;
mod restarts;
mod restore;
mod results;
mod scheduler;
mod schemas;
mod sharing;
mod slots;
mod status;
mod status_model;
mod suspension;
mod tenancy;
mod troubles;
mod upgrade;
mod versions;
mod workers;
