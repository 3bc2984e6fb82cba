//! The sizes past which an origin is refused, before any work is done for it.

use crate::{Origin, propagate};

/// A copy is a little larger than its origin, and etcd takes 1.5 MiB.
const MOST_BYTES: usize = 1 << 20;
const MOST_TEMPLATES: usize = 128;
const MOST_REFERENCES: usize = 256;

pub(crate) fn excess(origin: &Origin) -> Option<String> {
    let over = |size: usize, most: usize, what: &str| {
        (size > most).then(|| {
            format!(
                "The job has {size} {what}, and the limit is {most}. Make it smaller, or split it."
            )
        })
    };
    over(origin.spec().to_string().len(), MOST_BYTES, "bytes of spec")
        .or_else(|| {
            over(origin.kind.pod_sets(&origin.object.data).len(), MOST_TEMPLATES, "pod templates")
        })
        .or_else(|| {
            over(propagate::count_needs(origin), MOST_REFERENCES, "references to other objects")
        })
}
