//! The real `jobferry` binary against real control planes. See `harness` for how tests share them.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "these are tests")]

mod cleanup;
mod copies;
mod cost;
mod harness;
mod identity;
mod jobsets;
mod kinds;
mod leader_worker_sets;
mod placement;
mod process;
mod refusals;
mod restarts;
mod results;
mod schemas;
mod slots;
mod status;
mod suspension;
mod workers;
