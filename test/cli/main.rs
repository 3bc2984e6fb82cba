//! The commands, against a fleet and a controller of their own. `logs` and `exec` need real
//! containers, so they are tested in test/e2e.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "these are tests")]

mod admin;
mod clouds;
mod harness;
#[allow(dead_code, reason = "the integration tests use the rest")]
#[path = "../integration/harness/kinds.rs"]
mod kinds;
mod kubeconfigs;
mod liveness;
mod neighbours;
mod node;
#[allow(dead_code, reason = "the integration tests use the rest")]
#[path = "../integration/harness/objects.rs"]
mod objects;
mod restore;
mod teams;
mod tenant;
