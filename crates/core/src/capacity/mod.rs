//! Whether pods fit on a worker's nodes, counted as kube-scheduler counts.

mod available;
mod cluster;
mod demand;
mod device_class;
mod devices;
mod node;
mod node_index;
mod packing;
mod pod_shape;
mod resources;
#[cfg(test)]
mod tests;
mod trial;

pub use self::cluster::{Capacity, SharedCapacity};
pub(crate) use self::cluster::{Fit, Shortfall, WhenEmpty};
pub(crate) use self::demand::{Demand, PodBatch};
pub use self::devices::DeviceRecord;
pub(crate) use self::devices::claimed_by;
pub use self::node::{Node, Occupant};
pub(crate) use self::node_index::NodeCounts;
pub(crate) use self::pod_shape::{Mismatch, PodShape};
pub(crate) use self::resources::Resources;
pub(crate) use self::trial::{OriginPods, Trial};
