//! A worker's nodes as columns of numbers, so that a thousand are scanned in microseconds.

use std::{collections::HashMap, ops::Range, sync::Arc};

use super::{
    node::Node,
    resources::Resources,
    shape::{Mismatch, PodShape},
};
use crate::json;

#[derive(Debug)]
pub(super) struct NodeIndex {
    /// The real nodes, then the promised ones.
    rows: Vec<Arc<Node>>,
    real: usize,
    row_of: HashMap<String, usize>,
    column_of: HashMap<Box<str>, usize>,
    /// Runs of rows with the same traits.
    classes: Vec<Range<usize>>,
}

/// An amount for each column and row. A copy shares the columns that it does not change.
#[derive(Clone, Debug)]
pub(super) struct Amounts(Vec<Arc<Vec<i64>>>);

/// Where pods of one shape could go.
pub(super) struct Candidates {
    fits: Vec<bool>,
    pub fitting: usize,
    /// The number of nodes that each cause rules out.
    causes: Vec<(String, usize)>,
    /// Whether a taint keeps it from a node that has an extended resource that it asks for.
    pub has_tainted_devices: bool,
}

#[derive(Default)]
pub(super) struct Packing {
    pub placed: u64,
    pub needs_new_nodes: bool,
}

impl NodeIndex {
    /// Also returns what is allocatable.
    pub(super) fn new(mut rows: Vec<Arc<Node>>, real: usize) -> (Self, Amounts) {
        rows[..real].sort_by_cached_key(|node| json::fingerprint(&node.traits));
        let mut end = 0;
        let runs = rows.chunk_by(|a, b| a.traits == b.traits);
        let classes = runs
            .map(|run| {
                end += run.len();
                end - run.len()..end
            })
            .collect();

        let (mut column_of, mut columns) = (HashMap::new(), Vec::new());
        for (row, node) in rows.iter().enumerate() {
            for (name, amount) in &node.allocatable.0 {
                let column = *column_of.entry(name.clone()).or_insert_with(|| {
                    columns.push(vec![0; rows.len()]);
                    columns.len() - 1
                });
                columns[column][row] = *amount;
            }
        }
        let row_of = rows
            .iter()
            .take(real)
            .enumerate()
            .map(|(row, node)| (node.name.clone(), row))
            .collect();
        let index = Self { rows, real, row_of, column_of, classes };
        (index, Amounts(columns.into_iter().map(Arc::new).collect()))
    }

    /// Takes `times` the requests from a node. Negative gives them back.
    pub(super) fn charge(
        &self,
        amounts: &mut Amounts,
        node: &str,
        requests: &Resources,
        times: i64,
    ) {
        if let Some(row) = self.row_of.get(node) {
            self.charge_row(amounts, *row, requests, times);
        }
    }

    fn charge_row(&self, amounts: &mut Amounts, row: usize, requests: &Resources, times: i64) {
        for (name, amount) in &requests.0 {
            if let Some(column) = self.column_of.get(name) {
                let left = &mut Arc::make_mut(&mut amounts.0[*column])[row];
                *left = left.wrapping_sub(amount.wrapping_mul(times));
            }
        }
    }

    /// Like the scheduler, it counts a node under its first bar, or else under each resource that
    /// it lacks.
    pub(super) fn candidates(&self, amounts: &Amounts, shape: &PodShape) -> Candidates {
        let singles = || (0..self.rows.len()).map(|row| row..row + 1).collect();
        let mut allowed = if shape.names_nodes() { singles() } else { self.classes.clone() };
        let mut mismatched = [0; Mismatch::ALL.len()];
        let mut has_tainted_devices = false;
        allowed.retain(|rows| {
            let node = &self.rows[rows.start];
            let mismatch = shape.mismatch(node);
            has_tainted_devices |= mismatch == Some(Mismatch::Taint)
                && shape
                    .requests
                    .extended()
                    .any(|name| node.allocatable.extended().any(|own| own == name));
            mismatch.inspect(|mismatch| mismatched[*mismatch as usize] += rows.len()).is_none()
        });
        let mismatched =
            Mismatch::ALL.iter().map(|(mismatch, words)| (*words, mismatched[*mismatch as usize]));
        let mut causes: Vec<_> = mismatched
            .filter(|(_, nodes)| *nodes > 0)
            .map(|(words, nodes)| (words.into(), nodes))
            .collect();

        let mut fits = vec![false; self.rows.len()];
        allowed.iter().for_each(|rows| fits[rows.clone()].fill(true));
        for (name, wanted) in &shape.requests.0 {
            let nowhere = || Arc::new(vec![0; self.rows.len()]);
            let column =
                self.column_of.get(name).map_or_else(nowhere, |column| amounts.0[*column].clone());
            let short: usize = allowed
                .iter()
                .map(|rows| exclude_short(&mut fits[rows.clone()], &column[rows.clone()], *wanted))
                .sum();
            if short > 0 {
                let cause = if &**name == "pods" {
                    "too many pods".into()
                } else {
                    format!("insufficient {name}")
                };
                causes.push((cause, short));
            }
        }
        let fitting = fits.iter().map(|fits| u32::from(*fits)).sum::<u32>() as usize;
        Candidates { fits, fitting, causes, has_tainted_devices }
    }

    /// Rules out the nodes that exist.
    pub(super) fn keep_addable(&self, candidates: &mut Candidates) {
        candidates.fits[..self.real].fill(false);
    }

    /// Roughly how many pods of `shape` the real nodes in `candidates` could take.
    pub(super) fn headroom(
        &self,
        amounts: &Amounts,
        shape: &PodShape,
        candidates: &Candidates,
    ) -> u64 {
        let by_resource = shape.requests.0.iter().filter_map(|(name, wanted)| {
            let column =
                amounts.0[*self.column_of.get(name)?][..self.real].iter().zip(&candidates.fits);
            let left = column.fold(0u64, |sum, (left, fits)| {
                sum.wrapping_add((left & -i64::from(*fits)) as u64)
            });
            Some(left / wanted.unsigned_abs())
        });
        by_resource.min().unwrap_or(0)
    }

    /// Places up to `count` pods on the first nodes that have room, among those that `candidates` allows.
    pub(super) fn pack(
        &self,
        amounts: &mut Amounts,
        shape: &PodShape,
        count: u64,
        candidates: &Candidates,
    ) -> Packing {
        let mut packing = Packing::default();
        let wanted = shape
            .requests
            .0
            .iter()
            .filter_map(|(name, wanted)| Some((*self.column_of.get(name)?, *wanted)));
        let wanted: Vec<_> = wanted.collect();
        for row in (0..self.rows.len()).filter(|row| candidates.fits[*row]).take(candidates.fitting)
        {
            let room = wanted
                .iter()
                .map(|(column, wanted)| amounts.0[*column][row] / wanted)
                .min()
                .unwrap_or(0);
            let taken = room.clamp(0, (count - packing.placed).try_into().unwrap_or(i64::MAX));
            self.charge_row(amounts, row, &shape.requests, taken);
            packing.placed += taken.unsigned_abs();
            packing.needs_new_nodes |= taken > 0 && row >= self.real;
            if packing.placed == count {
                break;
            }
        }
        packing
    }

    /// Such as "0/4 nodes fit: 1 insufficient cpu, 3 untolerated taint".
    pub(super) fn explain(&self, mut candidates: Candidates, placed: u64, wanted: u64) -> String {
        let mut words = format!("{}/{} nodes", candidates.fitting, self.rows.len());
        if self.rows.len() > self.real {
            words += &format!(" (of which {} could be added)", self.rows.len() - self.real);
        }
        words += " fit";
        if placed > 0 {
            words += &format!(", with room for {placed} of {wanted} pods");
        }
        candidates.causes.sort();
        let causes: Vec<_> =
            candidates.causes.iter().map(|(cause, nodes)| format!("{nodes} {cause}")).collect();
        if causes.is_empty() { words } else { format!("{words}: {}", causes.join(", ")) }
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

impl Candidates {
    /// Rules out the nodes that `other` allows.
    pub(super) fn exclude(&mut self, other: &Self) {
        self.fits.iter_mut().zip(&other.fits).for_each(|(fits, taken)| *fits &= !taken);
    }
}
