//! Puts a cause into a Dispatch, when it is news.

use jobferry_api::{DispatchStatus, Reason};
use serde_json::{Value, json};

use crate::model::Cause;
use crate::util::json;
use crate::wording;

/// Tells whether `status` said something else.
pub(super) fn update(status: &mut DispatchStatus, cause: &Cause) -> bool {
    let (reason, message) = (cause.reason().to_string(), wording::dispatch_message(cause));
    let refused_by = cause.refused_by();
    let is_same_sort = (&reason, &refused_by) == (&status.reason, &status.refused_by);
    if is_same_sort && message == status.message {
        return false;
    }
    // Counts move all the time. They are brought up to date when something else changes, except a
    // group's, which are all that its message has to tell.
    let value = json!(cause);
    let is_steadied = has_counts(&value) && !matches!(cause, Cause::AwaitingGroup(_));
    let digest = is_steadied.then(|| json::digest(&without_counts(&value)));
    let is_news = !is_same_sort || digest.is_none() || digest != status.cause_digest;
    if is_news {
        (status.reason, status.message) = (reason, message);
        (status.refused_by, status.cause_digest) = (refused_by, digest);
    }
    is_news
}

/// Also one in what is quoted from a worker, such as "0/4 nodes are available".
fn is_count(word: &str) -> bool {
    word.chars().all(|c| c.is_ascii_digit() || c == '/')
}

fn has_counts(value: &Value) -> bool {
    match value {
        Value::String(text) => !text.is_empty() && text.split(' ').any(is_count),
        Value::Array(items) => items.iter().any(has_counts),
        Value::Object(fields) => fields.values().any(has_counts),
        other => other.is_number(),
    }
}

fn without_counts(value: &Value) -> Value {
    match value {
        Value::Number(_) => Value::Null,
        Value::String(text) => {
            Vec::from_iter(text.split(' ').filter(|it| !is_count(it))).join(" ").into()
        }
        Value::Array(items) => items.iter().map(without_counts).collect(),
        Value::Object(fields) => fields.iter().map(|(key, it)| (key, without_counts(it))).collect(),
        other => other.clone(),
    }
}

/// Whether the origin gets a Warning Event when this becomes its reason.
pub(super) fn is_trouble(reason: Reason) -> bool {
    use Reason::*;
    let is_waiting_as_planned =
        matches!(reason, AwaitingCleanup | AwaitingGroup | AwaitingKueue | QueuedOnWorker);
    !is_waiting_as_planned
        && !matches!(reason, Starting | Running | Succeeded | Suspended | Withdrawing)
}
