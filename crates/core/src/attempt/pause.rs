//! Suspension in place, for kinds whose progress lives in the copy.

use jobferry_api::{Attempt, Outcome};

use super::{Course, launch, withdraw};
use crate::{
    Confirm, Copy, Origin, Purpose, Snapshot,
    copy::{State, follow::Edits},
};

/// `cause` is why the copy's pods must stop. Without one, a paused copy is resumed.
pub(super) fn proceed(
    snapshot: &Snapshot,
    origin: &Origin,
    attempt: &Attempt,
    copy: &Copy,
    cause: Option<Outcome>,
) -> Course {
    let resume = || {
        let edits = Edits::between(origin, copy).patch(snapshot, attempt.number);
        copy.advance(origin, Purpose::ReleaseCopy, State::Released, edits)
    };
    let Some(cause) = cause else { return Course::doing([resume()]) };
    let stopping = Course::saying(withdraw::stopping(&copy.worker, cause));

    if copy.state() != State::Paused || !copy.is_shut() {
        let pause = copy.advance(origin, Purpose::StopCopy, State::Paused, Vec::new());
        Course { steps: vec![pause], ..stopping }
    } else if snapshot.has_live_pods(&copy.worker) {
        stopping
    } else if cause == Outcome::Suspended {
        Course::saying(launch::suspended())
    } else {
        // A pod that outlived the pause would keep the old template.
        Course::doing([resume().confirmed(Confirm::ManagerAndWorker)])
    }
}
