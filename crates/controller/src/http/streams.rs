//! Bounds the logs and other streams that one namespace has open.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use axum::http::StatusCode;
use parking_lot::Mutex;

use super::views::Refusal;

/// Each stream holds two connections, which one tenant must not use up.
const MOST_PER_NAMESPACE: usize = 128;

/// By namespace, a token that each open stream holds.
#[derive(Default)]
pub(crate) struct Streams(Mutex<HashMap<String, Weak<()>>>);

impl Streams {
    pub(super) fn open(&self, namespace: &str) -> Result<Arc<()>, Refusal> {
        let mut open = self.0.lock();
        open.retain(|_, token| token.strong_count() > 0);
        let token = open.get(namespace).and_then(Weak::upgrade).unwrap_or_default();
        open.insert(namespace.into(), Arc::downgrade(&token));
        let message = || {
            format!(
                "{MOST_PER_NAMESPACE} logs and other streams are open in {namespace}; close some"
            )
        };
        (Arc::strong_count(&token) <= MOST_PER_NAMESPACE)
            .then_some(token)
            .ok_or_else(|| Refusal(StatusCode::TOO_MANY_REQUESTS, message()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_namespace_cannot_take_all_the_streams() {
        let streams = Streams::default();
        let mut open: Vec<_> = (0..200).filter_map(|_| streams.open("greedy").ok()).collect();
        assert_eq!(open.len(), MOST_PER_NAMESPACE);
        assert!(streams.open("modest").is_ok());
        open.pop();
        assert!(streams.open("greedy").is_ok());
    }
}
