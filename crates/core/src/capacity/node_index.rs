//! A worker's nodes as columns of numbers, so that a thousand are scanned in microseconds.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use compact_str::CompactString;
use foldhash::HashMap;
use serde::Serialize;

use super::{node::Node, pod_shape::Mismatch, pod_shape::PodShape, resources::Resources};

#[derive(Debug)]
pub(super) struct NodeIndex {
    /// The real nodes, then those that an autoscaler could add.
    rows: Vec<Arc<Node>>,
    real: usize,
    row_of: HashMap<String, usize>,
    column_of: HashMap<CompactString, usize>,
    /// Runs of rows with the same traits.
    classes: Vec<Range<usize>>,
}

/// An amount for each column and row. A copy shares the columns that it does not change.
#[derive(Clone, Debug)]
pub(super) struct Amounts(Vec<Arc<Vec<i64>>>);

/// Where pods of one shape could go.
pub(super) struct Candidates<'a> {
    pub shape: &'a PodShape,
    fits: Vec<bool>,
    pub fitting: usize,
    mismatched: BTreeMap<Mismatch, usize>,
    insufficient: BTreeMap<Box<str>, usize>,
    /// Whether a taint keeps it from a node that has an extended resource that it asks for.
    pub has_tainted_devices: bool,
}

/// How a worker's nodes stand to the pods that do not fit.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct NodeCounts {
    pub nodes: usize,
    /// Those of `nodes` that an autoscaler could add.
    pub addable: usize,
    pub fitting: usize,
    pub mismatched: BTreeMap<Mismatch, usize>,
    /// By resource.
    pub insufficient: BTreeMap<Box<str>, usize>,
    pub pods_placed: u64,
    pub pods_wanted: u64,
}

#[derive(Default)]
pub(super) struct Packing {
    pub placed: u64,
    pub needs_new_nodes: bool,
}

impl NodeIndex {
    /// Also returns what is allocatable.
    pub(super) fn new(mut rows: Vec<Arc<Node>>, real: usize) -> (Self, Amounts) {
        rows[..real].sort_by(|a, b| a.traits.cmp(&b.traits));
        let mut end = 0;
        let runs = rows.chunk_by(|a, b| a.traits == b.traits);
        let classes = runs.map(|run| {
            end += run.len();
            end - run.len()..end
        });
        let classes = classes.collect();

        let (mut column_of, mut columns) = (HashMap::default(), Vec::new());
        for (row, node) in rows.iter().enumerate() {
            for (name, amount) in &*node.allocatable.0 {
                let column = *column_of.entry(name.clone()).or_insert_with(|| {
                    columns.push(vec![0; rows.len()]);
                    columns.len() - 1
                });
                columns[column][row] = *amount;
            }
        }
        let row_of = rows[..real].iter().map(|node| node.name.clone()).zip(0..).collect();
        let index = Self { rows, real, row_of, column_of, classes };
        (index, Amounts(columns.into_iter().map(Arc::new).collect()))
    }

    /// Takes `times` the requests from a node. Negative gives them back.
    pub(super) fn charge(&self, all: &mut [Amounts], node: &str, requests: &Resources, times: i64) {
        if let Some(row) = self.row_of.get(node) {
            all.iter_mut().for_each(|amounts| self.charge_row(amounts, *row, requests, times));
        }
    }

    /// Tells whether the node had room for the requests.
    pub(super) fn try_charge(
        &self,
        amounts: &mut Amounts,
        node: &str,
        requests: &Resources,
    ) -> bool {
        self.row_of.get(node).is_none_or(|row| {
            self.charge_row(amounts, *row, requests, 1);
            amounts.0.iter().all(|column| column[*row] >= 0)
        })
    }

    fn charge_row(&self, amounts: &mut Amounts, row: usize, requests: &Resources, times: i64) {
        for (name, amount) in &*requests.0 {
            if let Some(column) = self.column_of.get(name) {
                let left = &mut Arc::make_mut(&mut amounts.0[*column])[row];
                *left = left.wrapping_sub(amount.wrapping_mul(times));
            }
        }
    }

    /// Like the scheduler, it counts a node under its first mismatch, or else under each resource that
    /// it lacks.
    pub(super) fn candidates<'a>(&self, amounts: &Amounts, shape: &'a PodShape) -> Candidates<'a> {
        let singles = || (0..self.rows.len()).map(|row| row..row + 1).collect();
        let mut allowed = if shape.names_nodes() { singles() } else { self.classes.clone() };
        let (mut mismatched, mut insufficient) = (BTreeMap::new(), BTreeMap::new());
        let mut has_tainted_devices = false;
        allowed.retain(|rows| {
            let node = &self.rows[rows.start];
            let Some(mismatch) = shape.mismatch(node) else { return true };
            let has = |device| node.allocatable.extended().any(|own| own == device);
            has_tainted_devices |=
                mismatch == Mismatch::Taint && shape.requests.extended().any(has);
            *mismatched.entry(mismatch).or_default() += rows.len();
            false
        });
        let mut fits = vec![false; self.rows.len()];
        allowed.iter().for_each(|rows| fits[rows.clone()].fill(true));
        for (name, wanted) in &*shape.requests.0 {
            let nowhere = || Arc::new(vec![0; self.rows.len()]);
            let column =
                self.column_of.get(name).map_or_else(nowhere, |column| amounts.0[*column].clone());
            let exclude =
                |rows: Range<_>| exclude_short(&mut fits[rows.clone()], &column[rows], *wanted);
            let short: usize = allowed.iter().cloned().map(exclude).sum();
            insufficient.extend((short > 0).then(|| (name.as_str().into(), short)));
        }
        let fitting = fits.iter().map(|fits| u32::from(*fits)).sum::<u32>() as usize;
        Candidates { shape, fits, fitting, mismatched, insufficient, has_tainted_devices }
    }

    /// What is left of a resource on a node, if that is among the candidates.
    pub(super) fn left_on(
        &self,
        amounts: &Amounts,
        among: &Candidates,
        node: &str,
        resource: &str,
    ) -> Option<i64> {
        let row = *self.row_of.get(node).filter(|row| among.fits[**row])?;
        Some(amounts.0[*self.column_of.get(resource)?][row])
    }

    /// Rules out the nodes that exist.
    pub(super) fn keep_addable(&self, candidates: &mut Candidates) {
        candidates.fits[..self.real].fill(false);
    }

    /// Roughly how many pods the real nodes among `candidates` could take.
    pub(super) fn headroom(&self, amounts: &Amounts, candidates: &Candidates) -> u64 {
        let by_resource = candidates.shape.requests.0.iter().filter_map(|(name, wanted)| {
            let column =
                amounts.0[*self.column_of.get(name)?][..self.real].iter().zip(&candidates.fits);
            let left = column.fold(0u64, |sum, (left, fits)| {
                sum.wrapping_add((left & -i64::from(*fits)) as u64)
            });
            Some(left / wanted.unsigned_abs())
        });
        by_resource.min().unwrap_or(0)
    }

    /// Places up to `count` pods on the first of the candidates that have room.
    pub(super) fn pack(&self, amounts: &mut Amounts, count: u64, on: &Candidates) -> Packing {
        let (mut packing, requests) = (Packing::default(), &on.shape.requests);
        let column = |(name, wanted): &(_, i64)| Some((*self.column_of.get(name)?, *wanted));
        let wanted: Vec<_> = requests.0.iter().filter_map(column).collect();
        for row in (0..self.rows.len()).filter(|row| on.fits[*row]).take(on.fitting) {
            let by_resource =
                wanted.iter().map(|(column, wanted)| amounts.0[*column][row] / wanted);
            let room = by_resource.min().unwrap_or(0);
            let taken = room.clamp(0, (count - packing.placed).try_into().unwrap_or(i64::MAX));
            self.charge_row(amounts, row, requests, taken);
            packing.placed += taken.unsigned_abs();
            packing.needs_new_nodes |= taken > 0 && row >= self.real;
            if packing.placed == count {
                break;
            }
        }
        packing
    }

    pub(super) fn count(&self, of: Candidates, pods_placed: u64, pods_wanted: u64) -> NodeCounts {
        let Candidates { fitting, mismatched, insufficient, .. } = of;
        let (nodes, addable) = (self.rows.len(), self.rows.len() - self.real);
        NodeCounts { nodes, addable, fitting, mismatched, insufficient, pods_placed, pods_wanted }
    }
}

/// Rules out the nodes with less than `wanted` left, and counts them. Most resources rule out none,
/// and a sign bit tells that faster than a comparison of each.
fn exclude_short(fits: &mut [bool], left: &[i64], wanted: i64) -> usize {
    let lacks = |left: &i64| (left.wrapping_sub(wanted) | left) as u64 >> 63;
    let short = left.iter().map(lacks).sum::<u64>() as usize;
    if short == left.len() {
        fits.fill(false);
    } else if short > 0 {
        fits.iter_mut().zip(left).for_each(|(fits, left)| *fits &= lacks(left) == 0);
    }
    short
}

impl Candidates<'_> {
    /// Rules out the nodes that `other` allows.
    pub(super) fn exclude(&mut self, other: &Candidates) {
        self.fits.iter_mut().zip(&other.fits).for_each(|(fits, taken)| *fits &= !taken);
    }
}
