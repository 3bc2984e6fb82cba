//! A worker's nodes as columns of numbers, so that a thousand are scanned in microseconds.

use std::{collections::HashMap, ops::Range, sync::Arc};

use super::{
    node::Node,
    resources::Resources,
    shape::{Bar, Shape},
};
use crate::json;

#[derive(Debug)]
pub(super) struct Table {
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
pub(super) struct Plane(Vec<Arc<Vec<i64>>>);

/// Where pods of one shape could go.
pub(super) struct Survey {
    fits: Vec<bool>,
    pub fitting: usize,
    /// The number of nodes that each cause rules out.
    causes: Vec<(String, usize)>,
    /// Whether a taint keeps it from a node that has an extended resource that it asks for.
    pub is_barred_from_devices: bool,
}

#[derive(Default)]
pub(super) struct Packing {
    pub placed: u64,
    pub needs_promised: bool,
}

impl Table {
    /// Also returns what is allocatable.
    pub(super) fn new(mut rows: Vec<Arc<Node>>, real: usize) -> (Self, Plane) {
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
        let table = Self { rows, real, row_of, column_of, classes };
        (table, Plane(columns.into_iter().map(Arc::new).collect()))
    }

    /// Takes `times` the requests from a node. Negative gives them back.
    pub(super) fn charge(&self, plane: &mut Plane, node: &str, requests: &Resources, times: i64) {
        if let Some(row) = self.row_of.get(node) {
            self.charge_row(plane, *row, requests, times);
        }
    }

    fn charge_row(&self, plane: &mut Plane, row: usize, requests: &Resources, times: i64) {
        for (name, amount) in &requests.0 {
            if let Some(column) = self.column_of.get(name) {
                let left = &mut Arc::make_mut(&mut plane.0[*column])[row];
                *left = left.wrapping_sub(amount.wrapping_mul(times));
            }
        }
    }

    /// Like the scheduler, it counts a node under its first bar, or else under each resource that
    /// it lacks.
    pub(super) fn survey(&self, plane: &Plane, shape: &Shape) -> Survey {
        let singles = || (0..self.rows.len()).map(|row| row..row + 1).collect();
        let mut allowed = if shape.names_nodes() { singles() } else { self.classes.clone() };
        let mut barred = [0; Bar::ALL.len()];
        let mut is_barred_from_devices = false;
        allowed.retain(|rows| {
            let node = &self.rows[rows.start];
            let bar = shape.bar(node);
            is_barred_from_devices |= bar == Some(Bar::Taint)
                && shape
                    .requests
                    .extended()
                    .any(|name| node.allocatable.extended().any(|own| own == name));
            bar.inspect(|bar| barred[*bar as usize] += rows.len()).is_none()
        });
        let barred = Bar::ALL.iter().map(|(bar, words)| (*words, barred[*bar as usize]));
        let mut causes: Vec<_> = barred
            .filter(|(_, nodes)| *nodes > 0)
            .map(|(words, nodes)| (words.into(), nodes))
            .collect();

        let mut fits = vec![false; self.rows.len()];
        allowed.iter().for_each(|rows| fits[rows.clone()].fill(true));
        for (name, wanted) in &shape.requests.0 {
            let nowhere = || Arc::new(vec![0; self.rows.len()]);
            let column =
                self.column_of.get(name).map_or_else(nowhere, |column| plane.0[*column].clone());
            let short: usize = allowed
                .iter()
                .map(|rows| strike(&mut fits[rows.clone()], &column[rows.clone()], *wanted))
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
        Survey { fits, fitting, causes, is_barred_from_devices }
    }

    /// Rules out the nodes that exist.
    pub(super) fn keep_promised(&self, survey: &mut Survey) {
        survey.fits[..self.real].fill(false);
    }

    /// Roughly how many pods of `shape` the real nodes in `survey` could take.
    pub(super) fn headroom(&self, plane: &Plane, shape: &Shape, survey: &Survey) -> u64 {
        let by_resource = shape.requests.0.iter().filter_map(|(name, wanted)| {
            let column = plane.0[*self.column_of.get(name)?][..self.real].iter().zip(&survey.fits);
            let left = column.fold(0u64, |sum, (left, fits)| {
                sum.wrapping_add((left & -i64::from(*fits)) as u64)
            });
            Some(left / wanted.unsigned_abs())
        });
        by_resource.min().unwrap_or(0)
    }

    /// Places up to `count` pods on the first nodes that have room, among those that `survey` allows.
    pub(super) fn pack(
        &self,
        plane: &mut Plane,
        shape: &Shape,
        count: u64,
        survey: &Survey,
    ) -> Packing {
        let mut packing = Packing::default();
        let wanted = shape
            .requests
            .0
            .iter()
            .filter_map(|(name, wanted)| Some((*self.column_of.get(name)?, *wanted)));
        let wanted: Vec<_> = wanted.collect();
        for row in (0..self.rows.len()).filter(|row| survey.fits[*row]).take(survey.fitting) {
            let room = wanted
                .iter()
                .map(|(column, wanted)| plane.0[*column][row] / wanted)
                .min()
                .unwrap_or(0);
            let taken = room.clamp(0, (count - packing.placed).try_into().unwrap_or(i64::MAX));
            self.charge_row(plane, row, &shape.requests, taken);
            packing.placed += taken.unsigned_abs();
            packing.needs_promised |= taken > 0 && row >= self.real;
            if packing.placed == count {
                break;
            }
        }
        packing
    }

    /// Such as "0/4 nodes fit: 1 insufficient cpu, 3 untolerated taint".
    pub(super) fn explain(&self, mut survey: Survey, placed: u64, wanted: u64) -> String {
        let mut words = format!("{}/{} nodes", survey.fitting, self.rows.len());
        if self.rows.len() > self.real {
            words += &format!(" (of which {} could be added)", self.rows.len() - self.real);
        }
        words += " fit";
        if placed > 0 {
            words += &format!(", with room for {placed} of {wanted} pods");
        }
        survey.causes.sort();
        let causes: Vec<_> =
            survey.causes.iter().map(|(cause, nodes)| format!("{nodes} {cause}")).collect();
        if causes.is_empty() { words } else { format!("{words}: {}", causes.join(", ")) }
    }
}

/// Rules out the nodes with less than `wanted` left, and counts them. Most resources rule out none,
/// and a sign bit tells that faster than a comparison of each.
fn strike(fits: &mut [bool], left: &[i64], wanted: i64) -> usize {
    let lacks = |left: &i64| (left.wrapping_sub(wanted) | left) as u64 >> 63;
    let short = left.iter().map(lacks).sum::<u64>() as usize;
    if short == left.len() {
        fits.fill(false);
    } else if short > 0 {
        fits.iter_mut().zip(left).for_each(|(fits, left)| *fits &= lacks(left) == 0);
    }
    short
}

impl Survey {
    /// Rules out the nodes that `other` allows.
    pub(super) fn exclude(&mut self, other: &Self) {
        self.fits.iter_mut().zip(&other.fits).for_each(|(fits, taken)| *fits &= !taken);
    }
}
