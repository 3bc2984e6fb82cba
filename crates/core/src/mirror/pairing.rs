//! Which mirror shows which pod.
//!
//! RBAC grants a way into a pod by the mirror's name. So a mirror that shows nothing yet is given a
//! pod only if it has a name that we would choose for that pod, whatever its labels claim.

use std::collections::{HashMap, HashSet};

use serde_json::json;

use super::placeholder::{self, Placeholder};
use crate::model::{Job, Manager, Mirror, Pod};
use crate::pods::RecordedPod;

/// Something that could be shown, with its mirror if it has one.
pub(super) struct View<'a> {
    pub subject: Subject<'a>,
    pub name: String,
    pub mirror: Option<&'a Mirror>,
}

pub(super) enum Subject<'a> {
    Pod(&'a RecordedPod<'a>),
    /// A slot that waits for its first pod.
    Slot(Placeholder),
    /// A pod whose worker is out of reach. Its mirror shows what was last known.
    Unseen,
}

impl Subject<'_> {
    pub(super) fn pod(&self) -> Option<&Pod> {
        let Self::Pod(recorded) = self else { return None };
        Some(recorded.pod)
    }
}

/// Pods come first, oldest first.
pub(super) fn pair<'a>(
    job: &Job,
    manager: &Manager,
    pods: &'a [RecordedPod],
    mirrors: &[&'a Mirror],
    most: usize,
) -> Vec<View<'a>> {
    let mirrors = mirrors.iter().copied();
    let mut by_pod: HashMap<_, _> =
        mirrors.clone().filter_map(|it| Some((it.pod_uid()?, it))).collect();
    let bound: Vec<_> = pods.iter().map(|it| by_pod.remove(it.pod.uid())).collect();
    let unseen: Vec<_> = by_pod.into_values().filter(|mirror| is_unseen(job, mirror)).collect();
    let mut names = Names {
        taken: bound.iter().flatten().chain(&unseen).map(|mirror| &*mirror.name).collect(),
        unbound: mirrors.filter(|it| it.binding.is_none()).map(|it| (&*it.name, it)).collect(),
    };

    let is_waiting = placeholder::is_wanted(job, manager);
    let slots = (is_waiting || !names.unbound.is_empty()).then(|| placeholder::expected(job, most));
    let mut slots: Vec<_> =
        slots.into_iter().flatten().filter_map(|it| names.for_slot(it)).collect();
    let mut views = Vec::new();
    for (recorded, bound) in pods.iter().zip(bound) {
        let slot = take_slot(job, &mut slots, recorded, bound.is_none());
        let filled = slot.and_then(|slot| slot.mirror).filter(|it| suits(job, it, recorded.pod));
        let (name, mirror) = match bound.or(filled) {
            Some(mirror) => (mirror.name.to_string(), Some(mirror)),
            None if recorded.pod.is_deleting => continue,
            None => names.for_pod(job, recorded.pod),
        };
        views.push(View { subject: Subject::Pod(recorded), name, mirror });
    }
    // While the pods cannot be seen, it is not known which slots have one.
    let is_blind = job.record.open().is_some_and(|it| !job.fleet.shows(it, &job.origin.target));
    views.extend(
        slots.into_iter().filter(|slot| if is_blind { slot.mirror.is_some() } else { is_waiting }),
    );
    let as_view = |it: &'a Mirror| View {
        subject: Subject::Unseen,
        name: it.name.to_string(),
        mirror: Some(it),
    };
    views.extend(unseen.into_iter().map(as_view));
    views
}

struct Names<'a> {
    /// By mirrors that show a pod.
    taken: HashSet<&'a str>,
    unbound: HashMap<&'a str, &'a Mirror>,
}

impl<'a> Names<'a> {
    fn for_slot(&mut self, slot: Placeholder) -> Option<View<'a>> {
        let free = || slot.names().filter(|name| !self.taken.contains(&**name));
        let name =
            free().find(|name| self.unbound.contains_key(&**name)).or_else(|| free().next())?;
        Some(View { mirror: self.unbound.get(&*name).copied(), name, subject: Subject::Slot(slot) })
    }

    /// The pod's own name, unless a pod of an earlier attempt has it.
    fn for_pod(&self, job: &Job, pod: &Pod) -> (String, Option<&'a Mirror>) {
        let name = match self.taken.contains(pod.name()) {
            true => placeholder::with_suffix(pod.name(), &json!(pod.uid())),
            false => pod.name().into(),
        };
        let mirror = self.unbound.get(&*name).copied().filter(|mirror| suits(job, mirror, pod));
        (name, mirror)
    }
}

/// The slot that `recorded` has come for. Of several, a pod that needs a mirror takes one that has one.
fn take_slot<'a>(
    job: &Job,
    slots: &mut Vec<View<'a>>,
    recorded: &RecordedPod,
    needs_mirror: bool,
) -> Option<View<'a>> {
    let current = job.record.open().or(job.record.last().filter(|_| job.origin.has_ended()))?;
    let is_own =
        |view: &View| matches!(&view.subject, Subject::Slot(slot) if slot.awaits(recorded));
    let own = slots.iter().enumerate().filter(|(_, view)| is_own(view));
    let (number, _) = own.min_by_key(|(_, view)| view.mirror.is_some() != needs_mirror)?;
    (recorded.attempt.number == current.number).then(|| slots.remove(number))
}

/// Containers cannot be added to a mirror, so one that lacks those of an operator is replaced. A
/// Job's is not, whatever a webhook has injected, since its clients hold on to the first pod they see.
fn suits(job: &Job, mirror: &Mirror, pod: &Pod) -> bool {
    job.origin.kind.is_job()
        || pod.shown().spec.container_names().all(|it| mirror.has_container(it))
}

/// Whether the mirror's pod may still be there, on a worker that does not show it now.
fn is_unseen(job: &Job, mirror: &Mirror) -> bool {
    let attempt = job.record.attempts().iter().find(|it| Some(it.number) == mirror.attempt());
    attempt.is_some_and(|attempt| {
        let worker = job.fleet.worker_of(attempt);
        let may_return = worker.is_some_and(|worker| !worker.spec.abandoned);
        !worker.is_some_and(|worker| worker.shows(&job.origin.target))
            && (attempt.ended_at.is_none() || (mirror.has_ended() && may_return))
    })
}
