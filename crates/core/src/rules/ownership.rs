//! Whether something else in the manager runs an origin that has opted in, or holds it back.

use crate::kind::Kind;
use crate::model::{
    Admission, Cause, Copy, JobSpec, Manager, Origin, QUEUE_LABEL, Record, Workloads,
};
use crate::util::json;

/// Why jobferry must neither run the origin nor write its status.
pub(crate) fn other_owner(manager: &Manager, origin: &Origin, record: Record) -> Option<Cause> {
    let admission = origin.is_managed_by_multikueue.then_some(manager.admission);
    match (admission, origin.local_operator.clone()) {
        (Some(Admission::ByMultiKueue), _) => Some(Cause::ClaimedByMultiKueue),
        (_, Some(operator)) => {
            Some(Cause::StartedLocally { kind: origin.kind.resource.kind.clone(), operator })
        }
        // MultiKueue makes its claim before the admission, so only then is it known not to.
        (Some(Admission::Pending), _) if is_queued(origin) && record.last().is_none() => {
            Some(Cause::AwaitingAdmission { of_all_groups: false })
        }
        _ => None,
    }
}

/// Why the origin may not run as it now is: Kueue has not admitted all of it.
pub(crate) fn unadmitted(manager: &Manager, origin: &Origin) -> Option<Cause> {
    let is_short = needs_admission(manager, origin)
        && u64::from(manager.workloads.admitted) < workloads_needed(&origin.kind, &origin.spec);
    is_short.then(|| match manager.workloads == Workloads::default() {
        true => Cause::AwaitingWorkload { kind: origin.kind.resource.kind.clone() },
        false => Cause::AwaitingAdmission { of_all_groups: true },
    })
}

/// Whether Kueue has taken back the quota on which `copy` runs.
pub(crate) fn is_evicted(manager: &Manager, origin: &Origin, copy: &Copy) -> bool {
    let Workloads { admitted, waiting } = manager.workloads;
    let needed = |spec| workloads_needed(&origin.kind, spec);
    needs_admission(manager, origin)
        && waiting > 0
        && u64::from(admitted) < needed(&copy.spec).min(needed(&origin.spec))
}

/// Kueue holds a kind without `suspend` by gating its pods, of which the manager has none.
fn needs_admission(manager: &Manager, origin: &Origin) -> bool {
    origin.kind.spec.suspend.is_none()
        && manager.admission != Admission::NoKueue
        && is_queued(origin)
}

fn is_queued(origin: &Origin) -> bool {
    json::label(&origin.object, QUEUE_LABEL).is_some()
}

fn workloads_needed(kind: &Kind, spec: &JobSpec) -> u64 {
    let groups = spec.replicas.unwrap_or(1);
    if kind.resource.kind == "LeaderWorkerSet" { groups } else { groups.min(1) }
}
