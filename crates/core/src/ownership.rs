//! Whether something else in the manager runs an origin that has opted in.

use jobferry_api::{Reason, keys};
use serde_json::Value;

use crate::{
    Copy, Kind, Object, Origin, Snapshot, json,
    kueue::{self, QUEUE_LABEL},
    report::Report,
};

/// What Kueue in the manager has made of an origin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Admission {
    NoKueue,
    Pending,
    Admitted,
    ByMultiKueue,
}

impl Admission {
    /// The UID of the job that a Workload is for, and how far it has got.
    pub fn of_workload(workload: &Object) -> Option<(String, Self)> {
        let status = &workload.data["status"];
        let admission = if status["clusterName"].is_string()
            || !json::items(&status["nominatedClusterNames"]).is_empty()
        {
            Self::ByMultiKueue
        } else if json::condition(status, "Admitted").is_some() {
            Self::Admitted
        } else {
            Self::Pending
        };
        Some((kueue::workload_owner(workload)?.into(), admission))
    }
}

/// An origin's Workloads in the manager. A LeaderWorkerSet has one for each group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Workloads {
    pub admitted: u32,
    pub waiting: u32,
}

/// Kueue holds a kind without `suspend` by gating its pods, of which the manager has none.
fn is_queued_without_suspend(snapshot: &Snapshot, origin: &Origin) -> bool {
    origin.kind.spec.suspend.is_none()
        && snapshot.admission != Admission::NoKueue
        && json::label(&origin.object, QUEUE_LABEL).is_some()
}

fn workloads_needed(kind: &Kind, job: &Value) -> u64 {
    let groups = kind.gate(job, true).1.as_u64().unwrap_or(1);
    if kind.resource.kind == "LeaderWorkerSet" { groups } else { groups.min(1) }
}

/// Why the origin may not run as it now is: Kueue has not admitted all of it.
pub(crate) fn unadmitted(snapshot: &Snapshot, origin: &Origin) -> Option<Report> {
    if !is_queued_without_suspend(snapshot, origin) {
        return None;
    }
    let (admitted, kind) = (snapshot.workloads.admitted, &origin.kind.resource.kind);
    let needed = workloads_needed(&origin.kind, &origin.object.data);
    let message = match snapshot.workloads == Workloads::default() {
        true => format!("Waiting for Kueue to make a Workload. It needs its {kind} integration."),
        false => "Waiting for Kueue to admit all of its Workloads.".into(),
    };
    (u64::from(admitted) < needed).then(|| Report::new(Reason::AwaitingKueue, message))
}

/// Whether Kueue has taken back the quota on which `copy` runs.
pub(crate) fn is_evicted(snapshot: &Snapshot, origin: &Origin, copy: &Copy) -> bool {
    let Workloads { admitted, waiting } = snapshot.workloads;
    let needed = |job| workloads_needed(&origin.kind, job);
    is_queued_without_suspend(snapshot, origin)
        && waiting > 0
        && u64::from(admitted) < needed(&copy.object.data).min(needed(&origin.object.data))
}

/// Why jobferry must neither run the origin nor write its status.
pub(crate) fn rival(snapshot: &Snapshot, origin: &Origin) -> Option<Report> {
    let is_multikueues = snapshot.admission == Admission::ByMultiKueue
        && origin.managed_by() == Some(keys::MULTIKUEUE);
    if let Some(operator) = origin.local_operator.as_ref().filter(|_| !is_multikueues) {
        let message = format!(
            "{operator} writes this {0}'s status, so it runs in the manager. Remove that operator \
             from the manager, keep its CRD, and create the {0} again.",
            origin.kind.resource.kind
        );
        return Some(Report::new(Reason::StartedLocally, message));
    }
    if origin.managed_by() != Some(keys::MULTIKUEUE) {
        return None;
    }
    let is_queued = json::label(&origin.object, QUEUE_LABEL).is_some();
    match snapshot.admission {
        Admission::ByMultiKueue => Some(Report::new(
            Reason::ClaimedByMultiKueue,
            "MultiKueue runs this job. To use jobferry, submit it to a queue without MultiKueue.",
        )),
        // MultiKueue makes its claim before the admission, so only then is it known not to.
        Admission::Pending if is_queued && snapshot.attempts().is_empty() => Some(Report::new(
            Reason::AwaitingKueue,
            "Waiting for Kueue to admit the job's Workload.",
        )),
        _ => None,
    }
}
