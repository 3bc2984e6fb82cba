//! What an origin may do and where it must stay, whatever room the workers have.

pub(crate) mod access;
pub(crate) mod failover_mode;
pub(crate) mod group;
pub(crate) mod limits;
pub(crate) mod lost_record;
pub(crate) mod ownership;
pub(crate) mod teams;
pub(crate) mod volumes;

pub(crate) use self::access::Grant;
pub(crate) use self::lost_record::LostRecord;
