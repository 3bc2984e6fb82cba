//! Packs a job's pods onto nodes, stage by stage.

use std::cmp::Reverse;

use super::demand::Demand;
use super::node_index::{Amounts, Candidates, NodeIndex};
use super::pod_shape::PodShape;

/// The first of a stage's batches that does not fit.
pub(super) struct Unplaced<'a> {
    pub candidates: Candidates<'a>,
    /// Over the whole stage.
    pub placed: u64,
    pub wanted: u64,
    /// After the pods that do fit.
    pub left: Box<Amounts>,
}

/// Whether the job needs new nodes, and the headroom for it. It may not use those that are `held`.
pub(super) fn whole<'a>(
    index: &NodeIndex,
    amounts: &Amounts,
    demand: &'a Demand,
    held: &[Candidates],
) -> Result<(bool, u64), Unplaced<'a>> {
    let (mut needs_new_nodes, mut headroom) = (false, u64::MAX);
    for stage in &demand.stages {
        let batches = stage.iter().map(|batch| (&*batch.shape, u64::from(batch.count)));
        let wanted = batches.clone().map(|(_, count)| count).sum();
        let (mut left, mut placed) = (amounts.clone(), 0);
        for (count, mut candidates) in most_constrained_first(index, amounts, batches) {
            held.iter().for_each(|held| candidates.exclude(held));
            let packing = index.pack(&mut left, count, &candidates);
            placed += packing.placed;
            if packing.placed < count {
                return Err(Unplaced { candidates, placed, wanted, left: left.into() });
            }
            needs_new_nodes |= packing.needs_new_nodes;
            headroom = headroom.min(index.headroom(amounts, &candidates));
        }
    }
    Ok((needs_new_nodes, headroom))
}

/// Pods that few nodes can take go first, then large ones, so that others do not take their place.
pub(super) fn most_constrained_first<'a>(
    index: &NodeIndex,
    amounts: &Amounts,
    batches: impl Iterator<Item = (&'a PodShape, u64)>,
) -> Vec<(u64, Candidates<'a>)> {
    let mut all: Vec<_> = batches.map(|(shape, n)| (n, index.candidates(amounts, shape))).collect();
    all.sort_by_cached_key(|(_, candidates)| (candidates.fitting, Reverse(candidates.shape)));
    all
}
