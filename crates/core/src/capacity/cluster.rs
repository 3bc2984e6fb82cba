//! One worker's capacity: its nodes, less the pods on them and those that are on their way.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use jobferry_api::{NodeShape, view::Usage};

use super::available::Available;
use super::demand::{Demand, PodBatch};
use super::devices::{DeviceRecord, Devices};
use super::node::{Lifetime, Node, Occupant};
use super::node_index::{Amounts, NodeCounts, NodeIndex};
use super::packing;
use super::pod_shape::PodShape;
use super::resources::Resources;
use super::trial::{OriginPods, PodCounts, Trial};

/// The worker's watches change it while the scheduler reads it.
pub type SharedCapacity = Arc<parking_lot::Mutex<Capacity>>;

#[derive(Debug, Default)]
pub struct Capacity {
    nodes: BTreeMap<String, Arc<Node>>,
    addable: Vec<NodeShape>,
    devices: Devices,
    /// How many pods with the same lifetime and requests are on each node, known or not.
    occupants: HashMap<Box<str>, BTreeMap<(Lifetime, Resources), i64>>,
    /// By origin and pod set: what should run, and how many pods are bound.
    reservations: HashMap<(String, String), Reservation>,
    /// Those of `occupants` that are our copies', by their origin.
    own_pods: HashMap<String, PodCounts>,
    /// Pods that have a reservation and are not bound. Which nodes they get is the worker's
    /// decision, so they are packed anew onto what is free.
    unbound: BTreeMap<Arc<PodShape>, u64>,
    /// Pods that no node takes. They hold no room, except on nodes that could be added for them.
    unschedulable: BTreeMap<Arc<PodShape>, u64>,
    /// Both are derived when they are needed.
    unused: Option<Unused>,
    available: Available,
    allocatable: Option<Resources>,
    generation: u64,
}

#[derive(Debug, Default)]
struct Reservation {
    wanted: Option<PodBatch>,
    bound: i64,
}

impl Reservation {
    /// How many of its pods have no node.
    fn waiting(&self) -> u64 {
        let wanted = self.wanted.as_ref().map_or(0, |batch| batch.count);
        u64::try_from(i64::from(wanted) - self.bound).unwrap_or(0)
    }
}

#[derive(Debug)]
struct Unused {
    index: NodeIndex,
    /// By [`Lifetime`]: what is left after the pods of that lifetime and all longer ones.
    left: [Amounts; 4],
}

#[derive(Clone, Debug)]
pub(crate) enum Fit {
    Whole { needs_new_nodes: bool, headroom: u64 },
    Short(Shortfall),
}

#[derive(Clone, Debug)]
pub(crate) struct Shortfall {
    /// How many of the pods fit now.
    pub placed: u64,
    pub when_empty: WhenEmpty,
    pub has_tainted_devices: bool,
    pub counts: NodeCounts,
}

/// How much of a job would fit if the worker ran nothing else.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WhenEmpty {
    Whole,
    Part,
    Never,
}

impl Capacity {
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
            let Some(Occupant { node, requests, lifetime, reservation }) = pod else { continue };
            let counts = self.occupants.entry(node.clone()).or_default();
            let sort = (*lifetime, requests.clone());
            let count = counts.remove(&sort).unwrap_or(0) + change;
            counts.extend((count != 0).then_some((sort, count)));
            if counts.is_empty() {
                self.occupants.remove(node);
            }
            if let Some(Unused { index, left }) = &mut self.unused {
                index.charge(&mut left[*lifetime as usize..], node, requests, change);
            }
            if let Some(key) = reservation {
                self.edit_reservation(key, |reservation| reservation.bound += change);
                let counts =
                    self.own_pods.entry(key.0.clone()).or_insert_with(|| Vec::with_capacity(1));
                let pod = (key.1.as_str().into(), node.clone(), requests.clone());
                match counts.binary_search_by(|(known, _)| known.cmp(&pod)) {
                    Ok(at) if counts[at].1 + change == 0 => _ = counts.remove(at),
                    Ok(at) => counts[at].1 += change,
                    Err(at) => counts.insert(at, (pod, change)),
                }
                if counts.is_empty() {
                    self.own_pods.remove(&key.0);
                }
            }
        }
        self.amend_available(|index, amounts| {
            new.is_none_or(|pod| index.try_charge(amounts, &pod.node, &pod.requests))
        });
        // Once all that was reserved is bound, our guess at its packing no longer stands in the way.
        let was_last_unbound =
            new.is_some_and(|pod| pod.reservation.is_some()) && self.unbound.is_empty();
        self.generation += u64::from(old.is_some() || was_last_unbound);
    }

    /// A claim does not tell whose pod has it, so its devices are not expected to come free.
    pub fn change_devices(
        &mut self,
        old: Option<&Arc<DeviceRecord>>,
        new: Option<&Arc<DeviceRecord>>,
    ) {
        self.devices.change(old, new);
        if old.or(new).is_some_and(|it| !it.is_claim()) {
            return self.rebuild();
        }
        if let Some(Unused { index, left }) = &mut self.unused {
            for (claim, change) in old.map(|it| (it, -1)).into_iter().chain(new.map(|it| (it, 1))) {
                for (node, device) in self.devices.taken_by(claim) {
                    index.charge(&mut left[Lifetime::Indefinite as usize..], node, device, change);
                }
            }
        }
        self.available = Default::default();
        self.generation += u64::from(old.is_some());
    }

    /// For when their watches end, which tell of no deletion after that.
    pub fn forget_devices(&mut self) {
        self.devices = Devices::default();
        self.rebuild();
    }

    pub fn usage(&self) -> BTreeMap<String, Usage> {
        let mut usage = BTreeMap::<String, Usage>::new();
        for node in self.nodes.values().filter(|node| node.traits.is_ready) {
            for (name, amount) in &*self.devices.allocatable(node).0 {
                let total = &mut usage.entry(name.to_string()).or_default().allocatable;
                *total = total.saturating_add(*amount);
            }
            let occupants = self.occupants.get(&*node.name).into_iter().flatten();
            let real = occupants.filter(|((lifetime, _), _)| *lifetime != Lifetime::Placeholder);
            for ((_, requests), count) in real {
                for (name, amount) in &*requests.0 {
                    let total = &mut usage.entry(name.to_string()).or_default().requested;
                    *total = total.saturating_add(amount.saturating_mul(*count));
                }
            }
        }
        let is_ready = |node: &str| self.nodes.get(node).is_some_and(|it| it.traits.is_ready);
        for (name, amount) in
            self.devices.taken().filter(|(node, _)| is_ready(node)).flat_map(|(_, it)| it.iter())
        {
            usage.entry(name.into()).or_default().requested += amount;
        }
        usage
    }

    /// Of the Ready nodes, and those that could be added.
    pub(crate) fn allocatable(&mut self) -> &Resources {
        let total = self.allocatable.take().unwrap_or_else(|| {
            let mut total = Resources::default();
            self.rows()
                .iter()
                .filter(|node| node.traits.is_ready)
                .for_each(|node| total.add(&self.devices.allocatable(node), 1));
            total
        });
        self.allocatable.insert(total)
    }

    /// What an origin's bound pods request.
    pub(crate) fn requested_by(&self, origin: OriginPods) -> Resources {
        let mut total = Resources::default();
        origin.among(&self.own_pods).for_each(|(_, requests, count)| total.add(requests, count));
        total
    }

    pub(crate) fn has_pods_of(&self, origin: OriginPods) -> bool {
        origin.among(&self.own_pods).next().is_some()
    }

    /// For asking whether `demand` would fit if some origins' pods were gone.
    pub(crate) fn trial<'a>(&'a mut self, demand: &'a Demand) -> Option<Trial<'a>> {
        self.derive(demand.preempts);
        let Unused { index, left } = self.unused.as_ref()?;
        let has_waiting = !self.unbound.is_empty() || !self.unschedulable.is_empty();
        let reserved = has_waiting.then_some(&self.reservations).into_iter().flatten();
        let waiting = reserved.filter_map(|((origin_uid, _), it)| {
            Some((
                &**origin_uid,
                &*it.wanted.as_ref().filter(|_| it.waiting() > 0)?.shape,
                it.waiting(),
            ))
        });
        Some(Trial {
            index,
            when_empty: &left[Lifetime::Permanent as usize],
            now: &left[Lifetime::last_to_stay(demand.preempts) as usize],
            own_pods: &self.own_pods,
            waiting: waiting.collect(),
            demand,
        })
    }

    /// Rises whenever a job that did not fit might fit.
    pub(crate) fn generation(&self) -> u64 {
        self.generation
    }

    pub(crate) fn set_addable(&mut self, shapes: &[NodeShape]) {
        if self.addable != shapes {
            self.addable = shapes.into();
            self.rebuild();
        }
    }

    /// Reserves room for those of an origin's `new` pods that are not bound, instead of the `old`.
    pub(crate) fn reserve(&mut self, origin_uid: &str, old: &[PodBatch], new: &[PodBatch]) {
        let wanted = new.iter().map(|batch| (batch, Some(batch.clone())));
        for (batch, wanted) in old.iter().map(|batch| (batch, None)).chain(wanted) {
            let key = (origin_uid.into(), batch.pod_set.clone());
            self.edit_reservation(&key, |reservation| reservation.wanted = wanted);
        }
        self.amend_available(|index, amounts| {
            new.iter().all(|batch| {
                let (count, on) = (batch.count.into(), index.candidates(amounts, &batch.shape));
                batch.unschedulable == 0 && index.pack(amounts, count, &on).placed == count
            })
        });
        let size = |batch: &PodBatch| (batch.shape.clone(), batch.count, batch.unschedulable);
        self.generation +=
            u64::from(!old.is_empty() && old.iter().map(size).ne(new.iter().map(size)));
    }

    /// `held_for` is an older job. The nodes that it could use are then out of bounds.
    pub(crate) fn fit(&mut self, demand: &Demand, held_for: Option<&Demand>) -> Fit {
        let is_amended = self.available.is_amended();
        let (Unused { index, left: [empty, drained, ..] }, available) =
            self.derive(demand.preempts);
        let held = held_for.iter().flat_map(|older| older.stages.iter().flatten());
        let held: Vec<_> = held.map(|batch| index.candidates(drained, &batch.shape)).collect();
        let now = match packing::whole(index, available, demand, &held) {
            Ok((true, _)) | Err(_) if is_amended => {
                self.available = Available::default();
                return self.fit(demand, held_for);
            }
            Ok((needs_new_nodes, headroom)) => return Fit::Whole { needs_new_nodes, headroom },
            Err(now) => now,
        };
        let (placed, has_tainted_devices) = (now.placed, now.candidates.has_tainted_devices);
        let (when_empty, told) = match packing::whole(index, empty, demand, &[]) {
            Ok(_) => (WhenEmpty::Whole, now),
            Err(ever) if ever.placed > 0 && demand.is_divisible => (WhenEmpty::Part, now),
            Err(ever) => (WhenEmpty::Never, ever),
        };
        let counts = index.count(told.candidates, told.placed, told.wanted);
        Fit::Short(Shortfall { placed, when_empty, has_tainted_devices, counts })
    }

    /// Whether the job, or with `in_part` one pod of it, would fit once our other jobs have ended.
    pub(crate) fn fits_when_drained(&mut self, demand: &Demand, in_part: bool) -> bool {
        let (Unused { index, left: [_, drained, ..] }, _) = self.derive(demand.preempts);
        // Only a Job runs in part, and it has one stage.
        packing::whole(index, drained, demand, &[]).err().is_none_or(|it| in_part && it.placed > 0)
    }

    fn rebuild(&mut self) {
        (self.unused, self.available, self.allocatable) = Default::default();
        self.generation += 1;
    }

    fn amend_available(&mut self, take: impl Fn(&NodeIndex, &mut Amounts) -> bool) {
        if let Some(Unused { index, .. }) = &self.unused {
            self.available.amend(self.unbound.len(), |amounts| take(index, amounts));
        }
    }

    fn edit_reservation(&mut self, key: &(String, String), edit: impl FnOnce(&mut Reservation)) {
        let mut reservation = self.reservations.remove(key).unwrap_or_default();
        self.count_unbound(&reservation, u64::saturating_sub);
        edit(&mut reservation);
        self.count_unbound(&reservation, u64::saturating_add);
        if reservation.wanted.is_some() || reservation.bound != 0 {
            self.reservations.insert(key.clone(), reservation);
        }
    }

    /// Adds the reservation's pods that are not bound to the totals, or takes them off.
    fn count_unbound(&mut self, reservation: &Reservation, change: fn(u64, u64) -> u64) {
        let Some(batch) = &reservation.wanted else { return };
        let waiting = reservation.waiting();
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

    /// The real nodes, and then those that could be added.
    fn rows(&self) -> Vec<Arc<Node>> {
        let addable = self.addable.iter().flat_map(|shape| {
            // One that is still starting counts as a node that could be added.
            let existing = self.nodes.values().filter(|it| it.traits.is_ready && it.is_of(shape));
            let missing = usize::from(shape.max_nodes).saturating_sub(existing.count());
            std::iter::repeat_n(Arc::new(Node::addable(shape)), missing)
        });
        self.nodes.values().cloned().chain(addable).collect()
    }

    fn derive(&mut self, preempts: bool) -> (&Unused, &Amounts) {
        let rows = if self.unused.is_none() { self.rows() } else { Vec::new() };
        let unused = self.unused.get_or_insert_with(|| {
            let rows = rows.into_iter().map(|node| self.devices.for_fit(node)).collect();
            let (index, allocatable) = NodeIndex::new(rows, self.nodes.len());
            let mut left = [(); 4].map(|()| allocatable.clone());
            for (node, counts) in &self.occupants {
                for ((lifetime, requests), count) in counts {
                    index.charge(&mut left[*lifetime as usize..], node, requests, *count);
                }
            }
            for (node, device) in self.devices.taken() {
                index.charge(&mut left[Lifetime::Indefinite as usize..], node, device, 1);
            }
            Unused { index, left }
        });
        let available = self.available.get_or_pack(preempts, || {
            let staying = Lifetime::last_to_stay(preempts);
            let (index, mut amounts) = (&unused.index, unused.left[staying as usize].clone());
            for (shape, count) in self.unschedulable.iter().filter(|_| !self.addable.is_empty()) {
                let mut candidates = index.candidates(&amounts, shape);
                index.keep_addable(&mut candidates);
                index.pack(&mut amounts, *count, &candidates);
            }
            let unbound = self.unbound.iter().map(|(shape, count)| (&**shape, *count));
            for (count, candidates) in packing::most_constrained_first(index, &amounts, unbound) {
                index.pack(&mut amounts, count, &candidates);
            }
            amounts
        });
        (unused, available)
    }
}
