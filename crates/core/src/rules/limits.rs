//! The specs that are refused before any work is done for them.

use crate::model::{Cause, Limit, Origin};

/// A copy is a little larger than its origin, and etcd takes 1.5 MiB.
const MOST_BYTES: usize = 1 << 20;
const MOST_TEMPLATES: usize = 128;
const MOST_REFERENCES: usize = 256;

pub(crate) fn is_too_large(origin: &Origin) -> bool {
    matches!(refusal(origin), Some(Cause::TooLarge { .. } | Cause::Unreadable))
}

pub(crate) fn refusal(origin: &Origin) -> Option<Cause> {
    let Some(bytes) = origin.spec_bytes else { return Some(Cause::Unreadable) };
    let over = |limit, size, most| (size > most).then_some(Cause::TooLarge { limit, size, most });
    over(Limit::SpecBytes, bytes, MOST_BYTES)
        .or(over(Limit::PodTemplates, origin.spec.pod_sets.len(), MOST_TEMPLATES))
        .or(over(Limit::References, origin.references.len(), MOST_REFERENCES))
        .or_else(|| origin.unmet_requirement.as_deref().cloned().map(Cause::Unsupported))
}
