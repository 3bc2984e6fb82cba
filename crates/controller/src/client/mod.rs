//! Calls to API servers, and the kubeconfigs that lead to them.

pub(crate) mod connection;
mod discovery;
mod error;
mod fair_queue;
mod identity;
pub(crate) mod kubeconfig;
mod object;
pub(crate) mod own_kubeconfig;
mod server;
mod streams;
pub(crate) mod unparsable;

pub(crate) use self::discovery::{DISCOVERY_INTERVAL, Served};
pub(crate) use self::error::CallError;
pub(crate) use self::error::CallResult;
pub(crate) use self::fair_queue::{FairQueue, Turn};
pub(crate) use self::identity::Identity;
pub(crate) use self::object::{SlimObject, Unparsed};
pub(crate) use self::server::{CALL_DEADLINE, Server};
