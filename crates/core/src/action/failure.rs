//! Why a write failed, as far as that decides what happens next.

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Failure {
    pub class: FailureClass,
    /// The cause, in the server's words where it gave any.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum FailureClass {
    /// The server was away or busy. Retried with backoff.
    Passing,
    /// The object has changed since we saw it. The watch will bring the news.
    Stale,
    /// The server will say the same again until someone changes something.
    Permanent,
    /// Another object has the name.
    NameTaken,
}
