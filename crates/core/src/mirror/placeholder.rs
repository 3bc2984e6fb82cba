//! The mirrors that are there before their pods, as a local job's Pending pods would be.

use serde_json::{Value, json};

use crate::kind::{PodIdentity, PodSet};
use crate::model::{Job, Manager, Origin, PodTemplate};
use crate::pods::{Position, RecordedPod};
use crate::rules::{limits, ownership};
use crate::util::{Indexes, json};

/// More than a slot can have mirrors from earlier attempts, of which ten are on record.
const NAMES_PER_SLOT: u32 = 12;

/// A slot whose first pod has yet to come.
pub(super) struct Placeholder {
    /// With no pod set, it stands for the pods of a job whose templates cannot be seen.
    pub position: Position,
    pub identity: PodIdentity,
    /// Whether the pod will have the position's numbers.
    pub is_numbered: bool,
    seed: String,
}

impl Placeholder {
    fn new(origin: &Origin, path: &str, position: Position) -> Self {
        let is_numbered = !path.is_empty() && (!origin.kind.is_job() || origin.spec.is_indexed);
        let (job, Position { pod_set, group, index }) =
            ((origin.name(), &origin.object.data), &position);
        let identity = origin.kind.pod_identity(job, path, *group, is_numbered.then_some(*index));
        let seed = format!("{pod_set}/{group}/{index}/{}", origin.uid());
        Self { position, identity, is_numbered, seed }
    }

    /// The later ones are for when a pod of an earlier attempt has the first.
    pub(super) fn names(&self) -> impl Iterator<Item = String> {
        (0..NAMES_PER_SLOT).map(|number| match number == 0 && !self.identity.has_suffix {
            true => self.identity.name.clone(),
            false => with_suffix(&self.identity.name, &json!([number, self.seed])),
        })
    }

    pub(super) fn awaits(&self, RecordedPod { pod, slot, .. }: &RecordedPod) -> bool {
        let pod_set = &self.position.pod_set;
        pod_set.is_empty()
            || slot.as_ref().map_or(pod.is_of(pod_set), |(_, at)| *at == self.position)
    }
}

/// Whether the job is on its way to starting. A suspended one has no pods in one cluster either.
pub(super) fn is_wanted(job: &Job, manager: &Manager) -> bool {
    let Job { origin, record, .. } = *job;
    let is_decided = origin.has_ended()
        || origin.status.announced.is_some()
        || job.copy().is_some_and(|copy| copy.ending().is_some());
    !is_decided
        && !origin.spec.is_suspended
        && record.open().is_none_or(|attempt| attempt.started_at.is_none())
        && ownership::other_owner(manager, origin, record).is_none()
}

/// The lowest `most` of the slots that get a pod when the present attempt starts.
pub(super) fn expected(job: &Job, most: usize) -> Vec<Placeholder> {
    let origin = job.origin;
    if origin.spec.whole_pod_sets().next().is_none() || limits::is_too_large(origin) {
        return vec![Placeholder::new(origin, "", Position::default())];
    }
    let progress = job.record.progress().cloned().unwrap_or_default();
    let finished =
        Indexes::parse(&progress.completed_indexes).union(Indexes::parse(&progress.failed_indexes));
    let is_done = |index: u32| match origin.spec.is_indexed {
        true => finished.contains(index),
        false => i64::from(index) < progress.succeeded.into(),
    };
    let first_stage = origin.spec.whole_pod_sets().filter(|set| set.stage == 0 && set.width() > 0);
    let slots =
        first_stage.flat_map(|set| positions(set, &is_done).take(most).map(move |at| (set, at)));
    let mut slots: Vec<_> = slots.collect();
    slots.sort_by_key(|(_, at)| (at.group, at.index));
    slots.into_iter().take(most).map(|(set, at)| Placeholder::new(origin, &set.path, at)).collect()
}

fn positions(
    set: &PodSet<PodTemplate>,
    is_done: &impl Fn(u32) -> bool,
) -> impl Iterator<Item = Position> {
    (0..set.groups.unwrap_or(1)).flat_map(move |group| {
        let indexes = u32::from(set.is_led)..set.indexes.or(set.size).unwrap_or(1);
        let at_once = indexes.filter(|index| !is_done(*index)).take(set.at_once() as usize);
        at_once.map(move |index| Position { pod_set: set.id.as_str().into(), group, index })
    })
}

/// A name that looks generated, and is the same for the same `seed` in every controller.
pub(super) fn with_suffix(name: &str, seed: &Value) -> String {
    let stem = json::stem(name);
    format!("{stem}-{}", String::from_iter(json::digest(seed).chars().rev().take(5)))
}
