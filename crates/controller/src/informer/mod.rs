//! Caches that watches keep filled.

pub(crate) mod cache;
mod health;
mod lines;
mod packed;
mod reflector;
pub(crate) mod restart;
pub(crate) mod storable;
mod stored;
mod watch;
mod watch_set;

pub(crate) use self::cache::{Cache, WriteThrough};
pub(crate) use self::health::Health;
pub(crate) use self::reflector::Scope;
pub(crate) use self::storable::{StoredCopy, StoredDispatch, StoredObject, StoredOrigin};
pub(crate) use self::stored::Pack;
pub(crate) use self::watch::{Watch, Watcher};
pub(crate) use self::watch_set::WatchSet;
