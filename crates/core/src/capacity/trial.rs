//! Whether a job would fit on a worker if some origins' pods were gone.

use foldhash::HashMap;

use super::node_index::{Amounts, Candidates, NodeIndex};
use super::{demand::Demand, packing, pod_shape::PodShape, resources::Resources};

/// How many pods have the same key of their pod set, the same node and the same requests.
/// It is sorted. Most origins have one entry, and a map would have room for eleven.
pub(super) type PodCounts = Vec<((Box<str>, Box<str>, Resources), i64)>;

/// Names one origin's pods. Those in another namespace only have its labels.
#[derive(Clone, Copy)]
pub(crate) struct OriginPods<'a> {
    pub uid: &'a str,
    pub namespace: &'a str,
}

pub(crate) struct Trial<'a> {
    pub(super) index: &'a NodeIndex,
    pub(super) when_empty: &'a Amounts,
    pub(super) now: &'a Amounts,
    pub(super) own_pods: &'a HashMap<String, PodCounts>,
    /// Each origin's pods that have no node. They would take room before the job's pods exist.
    pub(super) waiting: Vec<(&'a str, &'a PodShape, u64)>,
    pub(super) demand: &'a Demand,
}

/// What keeps the first of the job's pods that does not fit from each node.
pub(crate) struct Lack<'a> {
    index: &'a NodeIndex,
    left: Amounts,
    usable: Candidates<'a>,
}

impl OriginPods<'_> {
    /// Each as a node, a pod's requests, and how many such pods are there.
    pub(super) fn among(
        self,
        all: &HashMap<String, PodCounts>,
    ) -> impl Iterator<Item = (&str, &Resources, i64)> {
        let counts = all.get(self.uid).into_iter().flatten();
        let own =
            counts.filter(move |((key, ..), _)| key.split('/').next() == Some(self.namespace));
        own.map(|((_, node, requests), count)| (&**node, requests, *count))
    }
}

impl<'a> Trial<'a> {
    pub(crate) fn pods_of(
        &self,
        origin: OriginPods,
    ) -> impl Iterator<Item = (&'a str, &'a Resources, i64)> {
        origin.among(self.own_pods)
    }

    /// `None` if the job would fit.
    pub(crate) fn lack(&self, gone: &[OriginPods]) -> Option<Lack<'a>> {
        let (index, mut left) = (self.index, [self.now.clone()]);
        for (node, requests, count) in gone.iter().flat_map(|origin| self.pods_of(*origin)) {
            index.charge(&mut left, node, requests, -count);
        }
        let [mut left] = left;
        let staying = self.waiting.iter().filter(|(uid, ..)| gone.iter().all(|it| it.uid != *uid));
        let staying = staying.map(|(_, shape, count)| (*shape, *count));
        for (count, candidates) in packing::most_constrained_first(index, &left, staying) {
            index.pack(&mut left, count, &candidates);
        }
        let unplaced = packing::whole(index, &left, self.demand, &[]).err()?;
        let usable = index.candidates(self.when_empty, unplaced.candidates.shape);
        Some(Lack { index, left: *unplaced.left, usable })
    }
}

impl<'a> Lack<'a> {
    /// How much of each resource is missing on `node`. `None` if the pod could never be there.
    pub(crate) fn on(&self, node: &str) -> Option<Vec<(&'a str, i64)>> {
        let mut missing = Vec::new();
        for (resource, wanted) in self.usable.shape.requests.iter() {
            let left = self.index.left_on(&self.left, &self.usable, node, resource)?;
            missing.extend((left < wanted).then(|| (resource, wanted.saturating_sub(left))));
        }
        Some(missing)
    }
}
