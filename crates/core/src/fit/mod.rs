//! Whether pods fit on a worker's nodes, counted as kube-scheduler counts.

pub(crate) mod admission;
mod cluster;
mod demand;
mod index;
mod node;
mod quantity;
mod resources;
mod shape;
#[cfg(test)]
mod tests;

pub use cluster::{Capacity, SharedCapacity};
pub(crate) use cluster::{Fit, Shortfall, WhenEmpty};
pub(crate) use demand::{Demand, PodBatch};
pub use node::{Node, Occupant};
