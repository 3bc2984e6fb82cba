//! The manager cluster: its caches, the kinds that it serves, and who leads.

mod caches;
mod election;
pub(crate) mod handlers;
pub(crate) mod kinds;

pub(crate) use self::caches::Manager;
pub(crate) use self::election::{Election, Leadership};
