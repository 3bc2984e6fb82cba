//! Whether something else in the manager runs an origin that has opted in.

use jobferry_api::{Reason, keys};

use crate::{
    Object, Origin, Snapshot, json,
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

/// Why jobferry must neither run the origin nor write its status.
pub(crate) fn rival(snapshot: &Snapshot, origin: &Origin) -> Option<Report> {
    if let Some(operator) = &origin.local_operator {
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
