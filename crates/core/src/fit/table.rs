//! A worker's nodes as columns of numbers, so that a thousand are scanned in microseconds.

use std::{collections::HashMap, sync::Arc};

use super::{
    node::Node,
    resources::Resources,
    shape::{Bar, Shape},
};

#[derive(Debug)]
pub(super) struct Table {
    /// The real nodes, then the promised ones.
    rows: Vec<Arc<Node>>,
    real: usize,
    row_of: HashMap<String, usize>,
    column_of: HashMap<Box<str>, usize>,
    /// For each row, the position in `examples` of the first row with the same traits.
    class_of: Vec<usize>,
    examples: Vec<usize>,
}

/// An amount for each column and row. A copy shares the columns that it does not change.
#[derive(Clone, Debug)]
pub(super) struct Plane(Vec<Arc<Vec<i64>>>);

/// Where pods of one shape could go.
pub(super) struct Survey {
    pub fits: Vec<bool>,
    /// The number of nodes that each cause rules out.
    causes: Vec<(String, usize)>,
}

#[derive(Default)]
pub(super) struct Packing {
    pub placed: u64,
    pub needs_promised: bool,
}

impl Table {
    /// Also returns what is allocatable.
    pub(super) fn new(rows: Vec<Arc<Node>>, real: usize) -> (Self, Plane) {
        let (mut classes, mut examples) = (HashMap::new(), Vec::new());
        let (mut column_of, mut columns) = (HashMap::new(), Vec::new());
        let mut class_of = Vec::new();
        for (row, node) in rows.iter().enumerate() {
            class_of.push(*classes.entry(&node.traits).or_insert_with(|| {
                examples.push(row);
                examples.len() - 1
            }));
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
        let table = Self { rows, real, row_of, column_of, class_of, examples };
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
        let bars: Vec<_> = if shape.names_nodes() {
            self.rows.iter().map(|node| shape.bar(node)).collect()
        } else {
            let by_class: Vec<_> =
                self.examples.iter().map(|row| shape.bar(&self.rows[*row])).collect();
            self.class_of.iter().map(|class| by_class[*class]).collect()
        };
        let allowed: Vec<_> = bars.iter().map(Option::is_none).collect();
        let barred = |(bar, words): (Bar, &str)| {
            (words.into(), bars.iter().filter(|b| **b == Some(bar)).count())
        };
        let mut causes =
            if allowed.contains(&false) { Bar::ALL.map(barred).to_vec() } else { Vec::new() };

        let mut fits = allowed.clone();
        for (name, wanted) in &shape.requests.0 {
            let nowhere = || Arc::new(vec![0; self.rows.len()]);
            let column =
                self.column_of.get(name).map_or_else(nowhere, |column| plane.0[*column].clone());
            let mut short = 0;
            for ((fits, allowed), left) in fits.iter_mut().zip(&allowed).zip(column.iter()) {
                short += usize::from(*allowed & (left < wanted));
                *fits &= left >= wanted;
            }
            if short > 0 {
                let cause = if &**name == "pods" {
                    "too many pods".into()
                } else {
                    format!("insufficient {name}")
                };
                causes.push((cause, short));
            }
        }
        Survey { fits, causes }
    }

    /// Roughly how many pods of `shape` the real nodes in `survey` could take.
    pub(super) fn headroom(&self, plane: &Plane, shape: &Shape, survey: &Survey) -> u64 {
        let by_resource = shape.requests.0.iter().filter_map(|(name, wanted)| {
            let column =
                plane.0[*self.column_of.get(name)?].iter().zip(&survey.fits).take(self.real);
            let left = column.fold(0u64, |sum, (left, fits)| {
                sum.saturating_add(left.unsigned_abs() * u64::from(*fits))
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
        for row in (0..self.rows.len()).filter(|row| survey.fits[*row]) {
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
        let mut words = format!("{}/{} nodes", survey.fitting(), self.rows.len());
        if self.rows.len() > self.real {
            words += &format!(" (of which {} could be added)", self.rows.len() - self.real);
        }
        words += " fit";
        if placed > 0 {
            words += &format!(", with room for {placed} of {wanted} pods");
        }
        survey.causes.retain(|(_, nodes)| *nodes > 0);
        survey.causes.sort();
        let causes: Vec<_> =
            survey.causes.iter().map(|(cause, nodes)| format!("{nodes} {cause}")).collect();
        if causes.is_empty() { words } else { format!("{words}: {}", causes.join(", ")) }
    }
}

impl Survey {
    pub(super) fn fitting(&self) -> usize {
        self.fits.iter().filter(|fits| **fits).count()
    }

    /// Rules out the nodes that `other` allows.
    pub(super) fn exclude(&mut self, other: &Self) {
        self.fits.iter_mut().zip(&other.fits).for_each(|(fits, taken)| *fits &= !taken);
    }
}
