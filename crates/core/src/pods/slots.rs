//! Which slot a pod is in, and which slots a job's spec has.

use compact_str::CompactString;
use jobferry_api::SlotLabels;

use crate::kind::PodSet;
use crate::model::{Copy, Origin, Pod, PodTemplate};

/// A place that one pod after another fills.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SlotId {
    pub group: Option<String>,
    pub index: u32,
}

/// What must stay within a job's counts for a slot to exist.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Position {
    pub pod_set: CompactString,
    pub group: u32,
    pub index: u32,
}

pub(crate) struct Layout<'a> {
    labels: &'a SlotLabels,
    sets: &'a [PodSet<PodTemplate>],
}

impl<'a> Layout<'a> {
    pub(crate) fn of(copy: &'a Copy) -> Self {
        Self { labels: &copy.kind.spec.slot_labels, sets: &copy.spec.pod_sets }
    }

    /// For pods whose copy is gone.
    pub(super) fn of_origin(origin: &'a Origin) -> Self {
        Self { labels: &origin.kind.spec.slot_labels, sets: &origin.spec.pod_sets }
    }

    /// `None` for a pod that nothing tells apart from its peers.
    pub(crate) fn place(&self, pod: &Pod) -> Option<(SlotId, Position)> {
        let pod_set = pod.pod_set.clone().unwrap_or_default();
        let set = self.set(&pod_set);
        let number = |label: &Option<String>| pod.number(label.as_ref()?);
        let role = self.labels.role.as_ref().and_then(|label| pod.label(label)).map(str::to_owned);
        let group = number(&self.labels.group);
        if group.is_none() && set.is_some_and(|set| set.has_groups) {
            return None;
        }
        let is_alone = |set: &PodSet<_>| !set.has_indexes && set.size.unwrap_or(1) == 1;
        let is_named = role.is_some() || group.is_some() || self.sets.len() == 1;
        let index =
            number(&self.labels.index).or((is_named && set.is_some_and(is_alone)).then_some(0))?;

        let name = role.into_iter().chain(group.map(|group| group.to_string()));
        let id = SlotId { group: name.reduce(|role, group| format!("{role}/{group}")), index };
        Some((id, Position { pod_set, group: group.unwrap_or(0), index }))
    }

    /// False for a slot that the job has been scaled down from, or a rolling update's surge.
    pub(super) fn has(&self, position: &Position) -> bool {
        self.set(&position.pod_set).is_none_or(|set| {
            set.groups.is_none_or(|groups| position.group < groups)
                && set.indexes.or(set.size).is_none_or(|indexes| position.index < indexes)
        })
    }

    /// For a slot known only from the Dispatch: whether any pod set is large enough for it.
    pub(super) fn may_have(&self, id: &SlotId) -> bool {
        let group = id.group.as_ref().and_then(|group| group.rsplit('/').next()?.parse().ok());
        let (group, index) = (group.unwrap_or(0), id.index);
        self.sets
            .iter()
            .any(|set| self.has(&Position { pod_set: set.id.as_str().into(), group, index }))
    }

    /// The most pods that the job runs at once.
    pub(super) fn width(&self) -> u64 {
        self.sets.iter().map(|set| u64::from(set.width())).sum()
    }

    fn set(&self, id: &str) -> Option<&PodSet<PodTemplate>> {
        self.sets.iter().find(|set| set.id == id)
    }
}
