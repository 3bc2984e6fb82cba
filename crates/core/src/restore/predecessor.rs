//! When an origin waits because a copy of its job is not, or no longer, the origin's to command.

use jobferry_api::{Reason, keys};

use crate::copy::{Edits, edits};
use crate::model::{Cause, Copy, CopyState, Installation, Job, Origin, Record};

/// Why nothing may be done for the origin, nor its status be written.
pub(crate) fn find(job: &Job, ours: &Installation) -> Option<Cause> {
    let Job { origin, record, fleet, .. } = *job;
    if origin.has_ended() || origin.is_deleting() {
        return None;
    }
    let of_open = |copy: &&Copy| record.open().is_some_and(|it| it.copy_uid == copy.uid());
    let recorded = fleet.namesakes.iter().find(of_open);
    let recorded = recorded.filter(|copy| copy.is_marked_for_other(ours, origin.uid()));
    // The reason outlasts the copy, whose end must not look like a loss.
    if record.reason() == Some(Reason::AdoptedElsewhere)
        || recorded.is_some_and(|copy| was_adopted_from(copy, origin, ours))
    {
        return Some(Cause::AdoptedElsewhere { worker: record.last()?.cluster.clone() });
    }
    let preceding = || fleet.namesakes.iter().find(|copy| precedes(copy, origin, record, ours));
    if let Some(copy) = recorded.or_else(preceding) {
        return Some(Cause::PredecessorFound { worker: copy.worker.clone() });
    }
    let ahead = fleet.copies.iter().find(|copy| would_stop_for_lost_edits(copy, origin))?;
    Some(Cause::EditsLost { worker: ahead.worker.clone() })
}

/// Whether `copy`, which is another origin's or another manager's, has done or does the origin's work.
pub(super) fn precedes(copy: &Copy, origin: &Origin, record: Record, ours: &Installation) -> bool {
    let is_same_job = || match copy.origin_uid() == Some(origin.uid()) {
        // A snapshot has been restored under another id, and lacks this attempt.
        true => !copy.is_of(ours) && record.lacks(copy),
        false => record.last().is_none() && edits::has_same_templates(origin, copy),
    };
    copy.was_released() && !copy.is_deleting() && !ignores_predecessor(origin) && is_same_job()
}

pub(super) fn ignores_predecessor(origin: &Origin) -> bool {
    origin.annotation(keys::IGNORE_PREDECESSOR) == Some("true")
}

pub(super) fn was_adopted_from(copy: &Copy, origin: &Origin, ours: &Installation) -> bool {
    copy.former_owners().iter().any(|former| {
        former.manager_id == ours.manager_id
            && former.origin_uid == origin.uid()
            && [&*ours.cluster_uid, ""].contains(&&*former.manager_uid)
    })
}

fn would_stop_for_lost_edits(copy: &Copy, origin: &Origin) -> bool {
    copy.state == CopyState::Released
        && copy.ending().is_none()
        && !copy.is_deleting()
        && !copy.kind.is_pod()
        && copy.is_ahead_of(origin)
        && !ignores_predecessor(origin)
        && (origin.spec.is_suspended || Edits::between(origin, copy).need_restart())
}
