//! Slots and replacements, as a Dispatch lists them.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::{Value, json};

use crate::{Purpose::*, testing::*, *};

/// UID and replacements, by group and index.
type Slots = BTreeMap<(u32, u32), (String, u32)>;

fn leader_worker_set(replicas: u32, size: u32) -> World {
    let group = json!({ "size": size, "workerTemplate": { "spec": {} } });
    World::of("LeaderWorkerSet", json!({ "replicas": replicas, "leaderWorkerTemplate": group }))
        .running()
}

/// A pod of the copy's template. Its name says nothing.
fn member(
    world: &World,
    uid: &str,
    (group, index): (u32, u32),
    created: i64,
    edit: Value,
) -> Arc<Pod> {
    let copy = &world.snapshot.copies[0];
    let labels = merged(
        copy.kind.pod_sets(&copy.object.data, |it| it)[0].template["metadata"]["labels"].clone(),
        json!({
            "leaderworkerset.sigs.k8s.io/group-index": group.to_string(),
            "leaderworkerset.sigs.k8s.io/worker-index": index.to_string(),
            "batch.kubernetes.io/job-completion-index": index.to_string(),
        }),
    );
    let metadata = json!({ "uid": uid, "labels": labels, "creationTimestamp": time(created) });
    Arc::new(pod(merged(json!({ "metadata": metadata }), edit)))
}

fn terminating() -> Value {
    json!({ "metadata": { "deletionTimestamp": time(0) } })
}

impl World {
    /// Shows exactly these pods, as (UID, slot, creation time, edit), and lets the Dispatch catch up.
    fn showing(mut self, pods: &[(&str, (u32, u32), i64, Value)]) -> Self {
        let pods = pods
            .iter()
            .map(|(uid, slot, created, edit)| member(&self, uid, *slot, *created, edit.clone()));
        self.snapshot.pods = pods.collect();
        self.settled_record();
        self
    }

    fn restarted(mut self) -> Self {
        self.state = OriginState::default();
        self
    }

    /// With the total of replacements.
    fn slots(&mut self) -> (Slots, u32) {
        let status: jobferry_api::DispatchStatus =
            serde_json::from_value(self.settled_record()).unwrap();
        let slots = status.pods.into_iter().map(|slot| {
            let group = slot.group.map_or(0, |group| group.parse().unwrap());
            (
                (group, slot.index.unwrap()),
                (slot.uid.unwrap_or_default(), slot.replacements.unwrap()),
            )
        });
        (slots.collect(), status.pod_totals.unwrap_or_default().replacements)
    }
}

const SLOT: (u32, u32) = (1, 1);

#[test]
fn a_new_uid_in_a_slot_is_one_replacement_however_it_comes() {
    let (old, new) = (|edit| ("old", SLOT, 0, edit), ("new", SLOT, 0, json!({})));
    let started = || leader_worker_set(2, 2).showing(&[old(json!({}))]);
    let failed = json!({ "status": { "phase": "Failed" } });
    let only_new = std::slice::from_ref(&new);
    for (how, mut world) in [
        ("deletion seen", started().showing(&[]).showing(only_new)),
        ("deletion not seen", started().showing(only_new)),
        ("overlapping", started().showing(&[old(terminating()), new.clone()]).showing(only_new)),
        ("old one stays", started().showing(&[old(failed.clone()), new.clone()])),
        ("controller down", started().restarted().showing(only_new)),
        ("down, overlapping", started().restarted().showing(&[old(terminating()), new.clone()])),
        ("down after", started().showing(&[old(failed.clone()), new.clone()]).restarted()),
        ("down while vacant", started().showing(&[]).restarted().showing(only_new)),
    ] {
        assert_eq!(world.slots(), ([(SLOT, ("new".into(), 1))].into(), 1), "{how}");
    }
}

#[test]
fn scaling_and_moving_are_not_replacements() {
    let scaled =
        |world: World, replicas: u32| world.copy(json!({ "spec": { "replicas": replicas } }));
    let (old, new) = (|edit| [("old", SLOT, 0, edit)], [("new", SLOT, 5, json!({}))]);
    let shrunk = || scaled(leader_worker_set(2, 2).showing(&old(json!({}))), 1);
    let moved = leader_worker_set(2, 2).showing(&old(json!({}))).showing(&[]).without_copy();

    assert_eq!(shrunk().showing(&[]).slots(), ([].into(), 0));
    for (how, world) in [
        ("down and up", scaled(shrunk().showing(&[]), 2)),
        ("up before the pod is gone", scaled(shrunk().showing(&old(terminating())), 2)),
        ("restart between", scaled(shrunk().restarted().showing(&[]), 2)),
        ("moved", moved.taking(&[WriteDispatch]).running()),
    ] {
        assert_eq!(world.showing(&new).slots(), ([(SLOT, ("new".into(), 0))].into(), 0), "{how}");
    }
}

#[test]
fn pods_without_an_index_are_listed_by_uid_and_replace_nothing() {
    let mut world = World::job().running().pod(json!({ "metadata": { "uid": "a" } }));
    world.settled_record();
    world.snapshot.pods.clear();
    let record = world.pod(json!({ "metadata": { "uid": "b" } })).settled_record();
    assert_eq!(
        record["pods"],
        json!([{ "name": "pod", "uid": "b", "phase": "Running", "ready": false }])
    );
    assert_eq!(record["podTotals"]["replacements"], 0);
}

/// Pods are replaced at random. The controller looks now and then, in any order and more than
/// once. It hears of every pod that goes, unless `outages` makes it relist or restart instead.
fn churn(seed: u64, outages: bool) {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut world = leader_worker_set(2, 2).showing(&[]);
    let mut truth = Slots::new();
    let mut clock = 0;
    for number in 0..random.u32(1..25) {
        let (slot, uid) = ((random.u32(..2), random.u32(..2)), number.to_string());
        clock += random.i64(0..2);
        if let Some((old, _)) = truth.get(&slot) {
            let position =
                world.snapshot.pods.iter().position(|pod| pod.entry.uid.as_ref() == Some(old));
            let mut old = (*world.snapshot.pods.remove(position.unwrap())).clone();
            old.is_deleting = true;
            match random.u8(..3) {
                0 => world.snapshot.pods.push(old.into()),
                1 if outages => {}
                _ => {
                    (0..random.u8(1..3)).for_each(|_| world.state.pod_departed(old.clone().into()))
                }
            }
        }
        truth
            .entry(slot)
            .and_modify(|(latest, count)| (*latest, *count) = (uid.clone(), *count + 1))
            .or_insert((uid.clone(), 0));
        world.snapshot.pods.push(member(&world, &uid, slot, clock, json!({})));
        random.shuffle(&mut world.snapshot.pods);
        match random.u8(..4) {
            0 => drop(world.decide()),
            1 => drop(world.settled_record()),
            2 if outages => world = world.restarted(),
            _ => {}
        }
    }

    let (slots, total) = world.slots();
    let true_total = truth.values().map(|(_, count)| count).sum();
    assert!(slots.keys().eq(truth.keys()), "seed {seed}");
    for ((uid, count), (true_uid, true_count)) in slots.values().zip(truth.values()) {
        assert!(
            uid == true_uid && (count == true_count || (outages && count < true_count)),
            "seed {seed}"
        );
    }
    assert!(total == true_total || (outages && total < true_total), "seed {seed}");
    assert_eq!(world.restarted().slots(), (slots, total), "a restart recounts, with seed {seed}");
}

#[test]
fn counts_are_exact_in_any_order_and_lower_bounds_across_outages() {
    for seed in 0..200 {
        churn(seed, false);
        churn(seed, true);
    }
}

#[test]
fn churn_is_written_once_a_second_and_not_at_all_in_a_jobs_first_seconds() {
    let mut world = World::job().running();
    world.settled_record();
    let mut written_at = Vec::new();
    for tenth in 0..80 {
        world.snapshot.now = at(10) + jiff::SignedDuration::from_millis(100 * tenth);
        world = world.pod(json!({ "metadata": { "uid": tenth.to_string() } }));
        if let Some(step) = world.step(WriteDispatch) {
            world.state.step_ended(&step, Ok(()), world.snapshot.now);
            written_at.push(tenth);
        }
    }
    assert_eq!(written_at, [50, 61, 72]);
}

#[test]
fn five_thousand_pods_with_long_troubles_fit_in_100_kb_and_the_troubled_come_first() {
    let spec = json!({ "completionMode": "Indexed", "completions": 5000, "parallelism": 5000 });
    let mut world = World::job().origin(json!({ "spec": spec })).running();
    let stuck = json!({ "type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "\"".repeat(5000) });
    let pods = (0..5000).map(|index| {
        let status = if index < 4000 {
            json!({})
        } else {
            json!({ "phase": "Pending", "conditions": [stuck] })
        };
        member(
            &world,
            &format!("{index:036}"),
            (0, index),
            0,
            json!({ "metadata": { "name": "n".repeat(253) }, "status": status }),
        )
    });
    world.snapshot.pods = pods.collect();
    let record = world.settled_record();
    assert!(json!(world.snapshot.dispatch).to_string().len() < 100_000);
    assert_eq!(
        (&record["reason"], &record["pods"][0]["index"]),
        (&json!("PodStuck"), &json!(4000))
    );
    assert_eq!([&record["podTotals"]["total"], &record["podTotals"]["pending"]], [5000, 1000]);
}

#[test]
fn a_refusal_stands_until_a_later_pod_appears() {
    let mut world = leader_worker_set(1, 3).showing(&[("a", (0, 0), 0, json!({}))]);
    world.state.pod_refused(over_quota());
    assert_eq!(world.settled_record()["message"], "east refuses to create a pod: over quota");
    let mut world = world.showing(&[("a", (0, 0), 0, json!({})), ("b", (0, 1), 2, json!({}))]);
    assert_eq!(world.settled_record()["reason"], "Running");
}

#[test]
fn lowering_an_indexed_jobs_parallelism_is_scaling() {
    let spec = json!({ "completionMode": "Indexed", "completions": 9, "parallelism": 2 });
    let pods = |second, edit| [("a", (0, 0), 0, json!({})), (second, (0, 1), 0, edit)];
    let world =
        World::job().origin(json!({ "spec": spec })).running().showing(&pods("b", json!({})));
    let world =
        world.copy(json!({ "spec": { "parallelism": 1 } })).showing(&pods("b", terminating()));
    let mut world = world.showing(&pods("c", json!({})));
    assert_eq!(world.slots().1, 0);
    assert_eq!(
        world.showing(&pods("c", terminating())).showing(&pods("d", json!({}))).slots().1,
        1
    );
}

#[test]
fn pods_that_have_ended_do_not_hide_a_refusal() {
    let mut world = World::job().running().pod(json!({ "status": { "phase": "Failed" } }));
    world.state.pod_refused(over_quota());
    assert_eq!(world.settled_record()["reason"], "PodRefused");
}
