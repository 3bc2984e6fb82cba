//! The connections to the workers, and what is watched on each.

mod capacity;
mod connector;
mod credentials;
pub(crate) mod fleet;
mod locations;
mod namespaces;
mod plugin;
mod profile;
mod readiness;
mod remote;
mod session;
mod status;
mod token;
mod warnings;

pub(crate) use self::connector::Connector;
pub(crate) use self::credentials::Feature;
pub(crate) use self::fleet::Fleet;
pub(crate) use self::profile::Provider;
pub(crate) use self::remote::Remote;
pub use self::token::token_expiry;
