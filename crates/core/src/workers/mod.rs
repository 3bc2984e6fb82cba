//! The life of a WorkerCluster: whether it is Ready, and when it may go.

mod ready;
pub(crate) mod removal;
pub(crate) mod status;
mod summary;

pub use self::ready::Ready;
pub use self::status::Connection;
pub use self::summary::Summary;
