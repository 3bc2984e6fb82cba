//! One decision about one origin's mirrors. It is apart from the origin's own, so that nothing that
//! happens to a mirror can delay or change the job.

use std::sync::Arc;

use super::{Plan, snapshot::Snapshot};
use crate::mirror::{self, MirrorState};
use crate::model::{Mirror, Pod, PodEvent};

/// `mirrors` are the pods on the virtual Node that claim to be the origin's. `events` gives a pod's
/// Warning Events.
pub fn decide_mirrors(
    snapshot: &Snapshot,
    mirrors: &[Arc<Mirror>],
    events: impl Fn(&Pod) -> Vec<PodEvent>,
    state: &mut MirrorState,
) -> Plan {
    state.begin(snapshot.dispatch.as_ref());
    let steps = match &snapshot.origin {
        Some(origin) => {
            mirror::steps(&snapshot.job(origin), &snapshot.manager(), mirrors, events, state)
        }
        None => mirror::without_origin(mirrors),
    };
    let (steps, wake_at) = state.backoff.admit(steps, snapshot.now);
    Plan { steps, wake_at, ..Plan::default() }
}
