//! The sizes past which an origin is refused, before any work is done for it.

use jobferry_api::Reason;

use crate::{Origin, propagate, report::Report};

/// A copy is a little larger than its origin, and etcd takes 1.5 MiB.
const MOST_BYTES: usize = 1 << 20;
const MOST_TEMPLATES: usize = 128;
const MOST_REFERENCES: usize = 256;

/// What the controller reads in place of a value that it cannot parse.
pub const UNREADABLE: &str = "jobferry.dev/unreadable";

/// Why the origin's spec cannot be run. The limits come first, since they bound all other work.
pub(crate) fn refusal(origin: &Origin) -> Option<Report> {
    let unmet = || origin.kind.unmet_requirement(&origin.object.data);
    (excess(origin).map(|excess| Report::new(Reason::TooLarge, excess)))
        .or_else(|| unmet().map(|remedy| Report::new(Reason::Unsupported, remedy)))
}

fn excess(origin: &Origin) -> Option<String> {
    let spec = origin.spec().to_string();
    if spec.contains(UNREADABLE) {
        return Some("The job's spec has a value that is nested too deeply or cannot be read, perhaps in a template's managedFields. Remove it.".into());
    }
    let over = |size: usize, most: usize, what: &str| {
        (size > most).then(|| {
            format!(
                "The job has {size} {what}, and the limit is {most}. Make it smaller, or split it."
            )
        })
    };
    over(spec.len(), MOST_BYTES, "bytes of spec")
        .or_else(|| {
            over(origin.kind.pod_sets(&origin.object.data).len(), MOST_TEMPLATES, "pod templates")
        })
        .or_else(|| {
            over(propagate::count_needs(origin), MOST_REFERENCES, "references to other objects")
        })
}
