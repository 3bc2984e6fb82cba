//! Simulated time is whole seconds from the start of a history.

use jiff::Timestamp;
use serde_json::Value;

pub(crate) fn timestamp(seconds: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + seconds).unwrap()
}

pub(crate) fn time(seconds: i64) -> Value {
    timestamp(seconds).to_string().into()
}
