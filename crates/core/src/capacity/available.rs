//! What is left of a worker once its unbound pods are packed. Packing takes time for each of their
//! shapes, so a burst of unlike jobs amends one packing for a while.

use super::node_index::Amounts;

/// So a change costs about as much as packing this many, however many there are.
const SHAPES_PER_AMENDMENT: usize = 16;

#[derive(Debug, Default)]
pub(super) struct Available {
    /// For pods that leave placeholders alone, and for those that evict them.
    amounts: [Option<Amounts>; 2],
    amendments: usize,
}

impl Available {
    pub(super) fn get_or_pack(
        &mut self,
        preempts: bool,
        pack: impl FnOnce() -> Amounts,
    ) -> &Amounts {
        self.amounts[usize::from(preempts)].get_or_insert_with(pack)
    }

    /// An amendment takes room and gives none back. So what fits does fit, and the rest may too.
    pub(super) fn is_amended(&self) -> bool {
        self.amendments > 0
    }

    /// Follows a change while so many `shapes` are unbound. `take` tells whether it found room.
    pub(super) fn amend(&mut self, shapes: usize, take: impl Fn(&mut Amounts) -> bool) {
        self.amendments += usize::from(self.amounts.iter().any(Option::is_some));
        let is_too_old = self.amendments * SHAPES_PER_AMENDMENT > shapes;
        if is_too_old || !self.amounts.iter_mut().flatten().all(take) {
            *self = Self::default();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::{Value, json};

    use super::Available;
    use crate::capacity::node_index::NodeIndex;
    use crate::capacity::{Capacity, Demand, Fit, Occupant, PodBatch, PodShape};
    use crate::testing::{asking, merged, node, parse, with_nodes, worker};

    const NODE_CPU: u32 = 10_000;

    fn capacity(nodes: usize) -> Capacity {
        let large = node(NODE_CPU, json!({ "status": { "allocatable": { "pods": 10_000 } } }));
        let room = with_nodes(worker("east", json!({})), &vec![large; nodes]).room.unwrap();
        std::mem::take(&mut room.lock())
    }

    fn pod(cpu: u32) -> Value {
        merged(asking(cpu), json!({ "metadata": { "name": "pod" } }))
    }

    fn batch(cpu: u32) -> PodBatch {
        let shape = Arc::new(PodShape::of(&pod(cpu)["spec"]));
        PodBatch { pod_set: String::new(), shape, count: 1, unschedulable: 0 }
    }

    fn on_first_node(cpu: u32) -> Option<Occupant> {
        Occupant::trim(&parse(merged(pod(cpu), json!({ "spec": { "nodeName": "0" } }))), "manager")
    }

    fn fits(capacity: &mut Capacity, cpu: u32) -> bool {
        let stages = vec![vec![batch(cpu)]];
        let demand = Demand { stages, is_divisible: false, preempts: false, jobs: 1 };
        matches!(capacity.fit(&demand, None), Fit::Whole { .. })
    }

    #[test]
    fn among_many_unlike_jobs_a_pod_fits_exactly_when_there_is_room() {
        let (mut random, mut capacity) = (fastrand::Rng::with_seed(1), capacity(1));
        let (mut held, mut refusals) = (Vec::new(), 0);
        for number in 0..2000 {
            let (uid, cpu) = (number.to_string(), random.u32(1..150));
            let has_room = held.iter().map(|(_, cpu)| cpu).sum::<u32>() + cpu <= NODE_CPU;
            assert_eq!(fits(&mut capacity, cpu), has_room, "job {number}");
            refusals += usize::from(!has_room);
            if has_room {
                let is_bound = random.u32(..4) == 0;
                match is_bound {
                    true => capacity.change_occupant(None, on_first_node(cpu).as_ref()),
                    false => capacity.reserve(&uid, &[], &[batch(cpu)]),
                }
                held.push(((!is_bound).then_some(uid), cpu));
            }
            if random.bool() && held.len() > 100 {
                match held.swap_remove(random.usize(..held.len())) {
                    (Some(uid), cpu) => capacity.reserve(&uid, &[batch(cpu)], &[]),
                    (None, cpu) => capacity.change_occupant(on_first_node(cpu).as_ref(), None),
                }
            }
        }
        assert!(refusals > 100, "the node was hardly ever full");
    }

    #[test]
    fn reserved_pods_move_on_when_another_pod_takes_their_node() {
        let mut capacity = capacity(2);
        (1..100).for_each(|cpu| capacity.reserve(&cpu.to_string(), &[], &[batch(cpu)]));
        assert!(fits(&mut capacity, NODE_CPU));
        capacity.change_occupant(None, on_first_node(NODE_CPU).as_ref());
        assert!(!fits(&mut capacity, NODE_CPU));
    }

    #[test]
    fn a_packing_serves_for_more_changes_the_more_shapes_it_has() {
        let (_, amounts) = NodeIndex::new(Vec::new(), 0);
        for (shapes, expected) in [(10, 100), (160, 10), (1600, 1)] {
            let (mut available, mut packings) = (Available::default(), 0);
            for _ in 0..100 {
                available.get_or_pack(false, || {
                    packings += 1;
                    amounts.clone()
                });
                available.amend(shapes, |_| true);
            }
            assert_eq!(packings, expected, "{shapes} shapes");
        }
    }
}
