//! The connection to one worker.

mod capacity;
pub(crate) mod kubeconfig;
mod refusals;
mod remote;
mod session;

pub(crate) use remote::Remote;
pub(crate) use session::{Session, SessionState, Terms};
