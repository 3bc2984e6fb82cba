//! Which failover mode holds for a job, and when none does.

use jobferry_api::{ClusterPoolSpec, FailoverMode, keys};
use kube::core::{Selector, SelectorExt};

use crate::model::{Cause, Origin, Worker};

/// The mode that the job asks for, if it does.
pub(crate) fn requested(origin: &Origin) -> Result<Option<FailoverMode>, Cause> {
    let Some(text) = origin.annotation(keys::FAILOVER) else { return Ok(None) };
    let mode = serde_json::from_value(text.trim().into());
    mode.map(Some).map_err(|_| Cause::InvalidFailoverMode { value: text.into() })
}

/// Of `mode` and the job's own.
pub(crate) fn stricter(origin: &Origin, mode: FailoverMode) -> FailoverMode {
    requested(origin).map_or(FailoverMode::Never, |own| own.map_or(mode, |own| own.min(mode)))
}

/// When most of a pool vanishes at once, the fault is probably on the manager's side.
pub(crate) fn is_mass_outage(pool: Option<&ClusterPoolSpec>, workers: &[Worker]) -> bool {
    let selector = pool.and_then(|pool| pool.cluster_selector.clone().try_into().ok());
    let selector: Selector = selector.unwrap_or_default();
    // The others were never there, or are known to be gone.
    let known = workers.iter().filter(|w| !w.spec.abandoned && w.cluster_uid.is_some());
    let members = known.filter(|worker| selector.matches(&worker.labels));
    let lost = members.clone().filter(|worker| worker.unreachable_since.is_some()).count();
    lost > 1 && lost * 2 > members.count()
}
