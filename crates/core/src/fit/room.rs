//! The room on one worker: its nodes, less the pods on them and those that are on their way.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use jobferry_api::{NodeShape, view::Usage};

use super::{
    Batch, Demand, Node, Occupant,
    node::Tenure,
    resources::Resources,
    shape::Shape,
    table::{Packing, Plane, Survey, Table},
};

/// The worker's watches change it while the scheduler reads it.
pub type SharedRoom = Arc<parking_lot::Mutex<Room>>;

#[derive(Debug, Default)]
pub struct Room {
    nodes: BTreeMap<String, Arc<Node>>,
    promised: Vec<NodeShape>,
    /// How many pods with the same tenure and requests are on each node, known or not.
    occupants: HashMap<Box<str>, BTreeMap<(Tenure, Resources), i64>>,
    /// By origin and pod set: what should run, and how many pods are bound.
    claims: HashMap<(String, String), Claim>,
    /// Pods that have been promised room and are not bound. Which nodes they get is the worker's
    /// decision, so they are packed anew after each change.
    unbound: BTreeMap<Arc<Shape>, u64>,
    /// Pods that no node takes. They hold no room, except on nodes that could be added for them.
    unschedulable: BTreeMap<Arc<Shape>, u64>,
    /// Both are derived when they are needed.
    layers: Option<Layers>,
    /// For pods that leave placeholders alone, and for those that evict them.
    available: [Option<Plane>; 2],
    growth: u64,
}

#[derive(Debug, Default)]
struct Claim {
    wanted: Option<Batch>,
    bound: i64,
}

#[derive(Debug)]
struct Layers {
    table: Table,
    /// By [`Tenure`]: what is left after the pods of that tenure and all longer ones.
    left: [Plane; 4],
}

#[derive(Clone, Debug)]
pub(crate) enum Fit {
    Whole { needs_promised: bool, headroom: u64 },
    Short(Shortfall),
}

#[derive(Clone, Debug)]
pub(crate) struct Shortfall {
    /// How many of the pods fit now.
    pub placed: u64,
    pub ever: Ever,
    pub is_barred_from_devices: bool,
    pub words: String,
}

/// How much of a job would fit if the worker ran nothing else.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ever {
    Whole,
    Part,
    Never,
}

impl Room {
    pub fn change_node(&mut self, old: Option<&Arc<Node>>, new: Option<&Arc<Node>>) {
        // A node that was created again has taken its predecessor's name already.
        if let Some(old) = old.filter(|old| self.nodes.get(&old.name) == Some(old)) {
            self.nodes.remove(&old.name);
        }
        self.nodes.extend(new.map(|node| (node.name.clone(), node.clone())));
        self.rebuild();
    }

    pub fn change_occupant(&mut self, old: Option<&Occupant>, new: Option<&Occupant>) {
        for (pod, change) in [(old, -1), (new, 1)] {
            let Some(Occupant { node, requests, tenure, claim }) = pod else { continue };
            let counts = self.occupants.entry(node.clone()).or_default();
            *counts.entry((*tenure, requests.clone())).or_default() += change;
            counts.retain(|_, count| *count != 0);
            if counts.is_empty() {
                self.occupants.remove(node);
            }
            if let Some(Layers { table, left }) = &mut self.layers {
                left[*tenure as usize..]
                    .iter_mut()
                    .for_each(|plane| table.charge(plane, node, requests, change));
            }
            if let Some(key) = claim {
                self.edit_claim(key, |claim| claim.bound += change);
            }
        }
        self.available = Default::default();
        // Once all that was reserved is bound, our guess at its packing no longer stands in the way.
        let was_last_unbound =
            new.is_some_and(|pod| pod.claim.is_some()) && self.unbound.is_empty();
        self.growth += u64::from(old.is_some() || was_last_unbound);
    }

    pub fn usage(&self) -> BTreeMap<String, Usage> {
        let mut usage = BTreeMap::<String, Usage>::new();
        for node in self.nodes.values().filter(|node| node.traits.is_ready) {
            for (name, amount) in &node.allocatable.0 {
                let total = &mut usage.entry(name.to_string()).or_default().allocatable;
                *total = total.saturating_add(*amount);
            }
            let occupants = self.occupants.get(&*node.name).into_iter().flatten();
            for ((_, requests), count) in occupants.filter(|((t, _), _)| *t != Tenure::Placeholder)
            {
                for (name, amount) in &requests.0 {
                    let total = &mut usage.entry(name.to_string()).or_default().requested;
                    *total = total.saturating_add(amount.saturating_mul(*count));
                }
            }
        }
        usage
    }

    /// Changes whenever a job that did not fit might.
    pub(crate) fn growth(&self) -> u64 {
        self.growth
    }

    pub(crate) fn promise(&mut self, shapes: &[NodeShape]) {
        if self.promised != shapes {
            self.promised = shapes.into();
            self.rebuild();
        }
    }

    /// Reserves room for those of an origin's `new` pods that are not bound, instead of the `old`.
    pub(crate) fn claim(&mut self, origin_uid: &str, old: &[Batch], new: &[Batch]) {
        for (batch, wanted) in old
            .iter()
            .map(|batch| (batch, None))
            .chain(new.iter().map(|batch| (batch, Some(batch))))
        {
            self.edit_claim(&(origin_uid.into(), batch.pod_set.clone()), |claim| {
                claim.wanted = wanted.cloned()
            });
        }
        self.available = Default::default();
        let size = |batch: &Batch| (batch.shape.clone(), batch.count, batch.unschedulable);
        self.growth += u64::from(!old.is_empty() && old.iter().map(size).ne(new.iter().map(size)));
    }

    /// `held_for` is an older job. The nodes that it could use are then out of bounds.
    pub(crate) fn fit(&mut self, demand: &Demand, held_for: Option<&Demand>) -> Fit {
        let (Layers { table, left: [empty, drained, ..] }, available) =
            self.derive(demand.preempts);
        let held = held_for.iter().flat_map(|older| older.stages.iter().flatten());
        let held: Vec<_> = held.map(|batch| table.survey(drained, &batch.shape)).collect();

        let (mut needs_promised, mut headroom) = (false, u64::MAX);
        for stage in &demand.stages {
            match pack_stage(table, available, stage, &held) {
                Ok(packed) => {
                    (needs_promised, headroom) = (needs_promised | packed.0, headroom.min(packed.1))
                }
                Err(now) => {
                    let (placed, is_barred_from_devices) =
                        (now.placed, now.survey.is_barred_from_devices);
                    let ever = demand
                        .stages
                        .iter()
                        .find_map(|stage| pack_stage(table, empty, stage, &[]).err());
                    let (ever, miss) = match ever {
                        None => (Ever::Whole, now),
                        Some(miss) if miss.placed > 0 && demand.is_divisible => (Ever::Part, now),
                        Some(miss) => (Ever::Never, miss),
                    };
                    return Fit::Short(Shortfall {
                        placed,
                        ever,
                        is_barred_from_devices,
                        words: table.explain(miss.survey, miss.placed, miss.wanted),
                    });
                }
            }
        }
        Fit::Whole { needs_promised, headroom }
    }

    /// Whether the job, or with `in_part` one pod of it, would fit once our other jobs have ended.
    pub(crate) fn fits_when_drained(&mut self, demand: &Demand, in_part: bool) -> bool {
        let (Layers { table, left: [_, drained, ..] }, _) = self.derive(demand.preempts);
        let mut misses =
            demand.stages.iter().filter_map(|stage| pack_stage(table, drained, stage, &[]).err());
        misses.all(|miss| in_part && miss.placed > 0)
    }

    fn rebuild(&mut self) {
        (self.layers, self.available) = Default::default();
        self.growth += 1;
    }

    fn edit_claim(&mut self, key: &(String, String), edit: impl FnOnce(&mut Claim)) {
        let mut claim = self.claims.remove(key).unwrap_or_default();
        self.reserve(&claim, u64::saturating_sub);
        edit(&mut claim);
        self.reserve(&claim, u64::saturating_add);
        if claim.wanted.is_some() || claim.bound != 0 {
            self.claims.insert(key.clone(), claim);
        }
    }

    /// Adds the claim's pods that are not bound to the totals, or takes them off.
    fn reserve(&mut self, claim: &Claim, change: fn(u64, u64) -> u64) {
        let Some(batch) = &claim.wanted else { return };
        let waiting = u64::try_from(i64::from(batch.count) - claim.bound).unwrap_or(0);
        let stuck = waiting.min(batch.unschedulable.into());
        for (totals, count) in
            [(&mut self.unbound, waiting - stuck), (&mut self.unschedulable, stuck)]
        {
            match change(totals.get(&batch.shape).copied().unwrap_or(0), count) {
                0 => totals.remove(&batch.shape),
                total => totals.insert(batch.shape.clone(), total),
            };
        }
    }

    fn derive(&mut self, preempts: bool) -> (&Layers, &Plane) {
        let layers = self.layers.get_or_insert_with(|| {
            let mut rows: Vec<_> = self.nodes.values().cloned().collect();
            for shape in &self.promised {
                let is_of_shape = |node: &&Arc<Node>| {
                    shape.labels.iter().all(|(key, value)| node.label(key) == Some(value))
                };
                // One that is still starting is the promise being kept, and not yet room.
                let existing = self
                    .nodes
                    .values()
                    .filter(is_of_shape)
                    .filter(|node| node.traits.is_ready)
                    .count();
                rows.extend(std::iter::repeat_n(
                    Arc::new(Node::promised(shape)),
                    usize::from(shape.max_nodes).saturating_sub(existing),
                ));
            }
            let (table, allocatable) = Table::new(rows, self.nodes.len());
            let mut left = [(); 4].map(|()| allocatable.clone());
            for (node, counts) in &self.occupants {
                for ((tenure, requests), count) in counts {
                    left[*tenure as usize..]
                        .iter_mut()
                        .for_each(|plane| table.charge(plane, node, requests, *count));
                }
            }
            Layers { table, left }
        });
        let available = self.available[usize::from(preempts)].get_or_insert_with(|| {
            let staying = if preempts { Tenure::Passing } else { Tenure::Placeholder };
            let (table, mut plane) = (&layers.table, layers.left[staying as usize].clone());
            for (shape, count) in self.unschedulable.iter().filter(|_| !self.promised.is_empty()) {
                let mut survey = table.survey(&plane, shape);
                table.keep_promised(&mut survey);
                table.pack(&mut plane, shape, *count, &survey);
            }
            for (shape, count, survey) in
                choosiest_first(table, &plane, self.unbound.iter().map(|(s, n)| (&**s, *n)))
            {
                table.pack(&mut plane, shape, count, &survey);
            }
            plane
        });
        (layers, available)
    }
}

/// The first of a stage's batches that does not fit.
struct Miss {
    survey: Survey,
    /// Over the whole stage.
    placed: u64,
    wanted: u64,
}

/// Whether the stage needs promised nodes, and the headroom for it.
fn pack_stage(
    table: &Table,
    plane: &Plane,
    stage: &[Batch],
    held: &[Survey],
) -> Result<(bool, u64), Miss> {
    let batches = stage.iter().map(|batch| (&*batch.shape, batch.count.into()));
    let wanted = batches.clone().map(|(_, count)| count).sum();
    let (mut left, mut total, mut headroom) = (plane.clone(), Packing::default(), u64::MAX);
    for (shape, count, mut survey) in choosiest_first(table, plane, batches) {
        held.iter().for_each(|held| survey.exclude(held));
        let packing = table.pack(&mut left, shape, count, &survey);
        total.placed += packing.placed;
        if packing.placed < count {
            return Err(Miss { survey, placed: total.placed, wanted });
        }
        total.needs_promised |= packing.needs_promised;
        headroom = headroom.min(table.headroom(plane, shape, &survey));
    }
    Ok((total.needs_promised, headroom))
}

/// Pods that few nodes can take go first, then large ones, so that others do not take their place.
fn choosiest_first<'a>(
    table: &Table,
    plane: &Plane,
    batches: impl Iterator<Item = (&'a Shape, u64)>,
) -> Vec<(&'a Shape, u64, Survey)> {
    let mut surveyed: Vec<_> =
        batches.map(|(shape, count)| (shape, count, table.survey(plane, shape))).collect();
    surveyed.sort_by_cached_key(|(shape, _, survey)| (survey.fitting, Reverse(*shape)));
    surveyed
}
