//! The connection to one worker.

mod capacity;
pub(crate) mod kubeconfig;
mod link;
mod plugin;
mod remote;
mod session;
mod token;
mod warnings;

pub(crate) use remote::{Remote, address};
pub(crate) use session::{Session, SessionState, Terms};
pub(crate) use token::Lifetime;
