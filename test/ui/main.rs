//! `jobferry ui` in Chromium, against a fleet and a controller of its own. Logs need real containers,
//! so their page is tested in test/e2e.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "these are tests")]

mod fleet;
mod guard;
#[allow(dead_code, unused_imports, reason = "the command-line tests use the rest")]
#[path = "../cli/harness.rs"]
mod harness;
mod job;
mod jobs;
#[allow(dead_code, reason = "the integration tests use the rest")]
#[path = "../integration/harness/objects.rs"]
mod objects;
mod outages;
mod tour;
mod trial;
mod visit;
