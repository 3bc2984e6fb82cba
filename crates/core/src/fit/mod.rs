//! Whether pods fit on a worker's nodes, counted as kube-scheduler counts.

pub(crate) mod admission;
mod demand;
mod node;
mod quantity;
mod resources;
mod room;
mod shape;
mod table;
#[cfg(test)]
mod tests;

pub(crate) use demand::{Batch, Demand};
pub use node::{Node, Occupant};
pub(crate) use room::{Ever, Fit, Shortfall};
pub use room::{Room, SharedRoom};
