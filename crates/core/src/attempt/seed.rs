use jobferry_api::Progress;

use crate::{Copy, Origin, Purpose, Request, Snapshot, Step, json, status::progress};

/// Tells an inert copy what is done already, so that the worker's Job controller runs the rest.
pub(super) fn step(snapshot: &Snapshot, origin: &Origin, copy: &Copy) -> Option<Step> {
    let wanted = progress::total(snapshot, origin, None);
    let known = progress::read(copy.status());
    let lacks = |count: fn(&Progress) -> i32| count(&known) < count(&wanted);
    let seeded = !lacks(|progress| progress.failed)
        && known.failed_indexes == wanted.failed_indexes
        && known.completed_indexes == wanted.completed_indexes
        // An Indexed Job's controller derives `succeeded` from the indexes.
        && (origin.spec()["completionMode"] == "Indexed" || !lacks(|progress| progress.succeeded));
    if seeded {
        return None;
    }
    // The Job controller writes this status too, so a version test would often fail.
    let fields =
        progress::fields(origin, &wanted).into_iter().filter(|(_, value)| !value.is_null());
    let changes = fields.map(|(field, value)| json::add(&json::child("/status", field), value));
    Some(copy.step(Purpose::SeedCopy, Request::PatchStatus(copy.guarded(changes.collect()))))
}
