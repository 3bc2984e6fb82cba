//! The manager cluster: its caches, the kinds that it serves, who leads, and the virtual Node.

mod caches;
mod checkpoints;
mod election;
pub(crate) mod handlers;
pub(crate) mod kinds;
mod node;

pub(crate) use self::caches::Manager;
pub(crate) use self::election::{Election, Leadership};
pub(crate) use self::node::NodeWatches;
