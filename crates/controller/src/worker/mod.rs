//! The connection to one worker.

mod capacity;
pub(crate) mod kubeconfig;
mod link;
mod plugin;
mod refusals;
mod remote;
mod session;
mod token;

pub(crate) use remote::{Remote, address};
pub(crate) use session::{Session, SessionState, Terms};
pub(crate) use token::Lifetime;
