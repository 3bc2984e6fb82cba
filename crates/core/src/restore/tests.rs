//! What each kind of restore leads to.

use std::sync::Arc;

use jobferry_api::keys;
use serde_json::{Value, json};

use crate::{Purpose::*, testing::*, *};

fn stamp(seconds: i64) -> Stamp {
    Stamp { process: "first".into(), at: at(seconds) }
}

fn complete() -> Value {
    json!({ "status": { "conditions": conditions(&["SuccessCriteriaMet", "Complete"]) } })
}

/// A running copy with the stamp 5, of whose origin the manager has no trace. Its worker has been
/// Ready since `ready_since`.
fn orphan(checkpoint: i64, ready_since: i64) -> World {
    let annotations = json!({ keys::STAMP: format!("first/{}", at(5)) });
    let world = World::job().running().copy(json!({ "metadata": { "annotations": annotations } }));
    let east = Worker { ready_since: Some(at(ready_since)), ..worker("east", json!({})) };
    let mut world = world.without_origin().workers([east]);
    (world.snapshot.dispatch, world.state) = (None, OriginState::default());
    world.snapshot.checkpoints.insert(Checkpoints::default()).advance(&stamp(checkpoint));
    world
}

/// The same Job under a new UID in a new cluster, with the old copy on `east`.
fn restored(old: World) -> World {
    let mut world = World::job().origin(json!({ "metadata": { "uid": "restored" } }));
    let [manager_id, cluster_uid, namespace] = ["new", "new", "ferry"].map(Into::into);
    world.snapshot.installation = Arc::new(Installation { manager_id, cluster_uid, namespace });
    (world.snapshot.origin_uid, world.snapshot.namesakes) =
        ("restored".into(), old.snapshot.copies);
    world
}

impl World {
    fn adoption(&self) -> Result<Step, NotAdopted> {
        let Snapshot { namesakes, workers, origin, dispatch, installation, .. } = &self.snapshot;
        let successor = origin.as_ref().map(|origin| (origin, dispatch.as_deref()));
        Unclaimed { copy: &namesakes[0], worker: &workers[0], dispatch: None, successor, namesakes }
            .adoption(installation, &Checkpoints::default())
            .unwrap()
    }

    fn adopted(mut self) -> Self {
        let step = self.adoption().unwrap();
        self.snapshot.copies = std::mem::take(&mut self.snapshot.namesakes);
        self.take(&step);
        self
    }
}

#[test]
fn a_copy_without_an_origin_is_deleted_only_if_no_restore_can_have_lost_that() {
    let seen_deleted = |mut world: World| {
        world.state.dispatch_deleted(&World::job().running().snapshot.dispatch.unwrap());
        world
    };
    let with_dispatch = |written_as: &str| {
        let dispatch = json!(World::job().running().snapshot.dispatch);
        let metadata = json!({ "uid": "dispatch", "annotations": { keys::OWN_UID: written_as } });
        let mut world = orphan(4, 0);
        world.snapshot.dispatch = parse(merged(dispatch, json!({ "metadata": metadata })));
        world
    };
    let mut created_late = with_dispatch("");
    let metadata = json!({ "annotations": null, "creationTimestamp": time(600) });
    created_late.snapshot.dispatch =
        parse(merged(json!(created_late.snapshot.dispatch), json!({ "metadata": metadata })));
    let annotated = |key: &str, value| {
        orphan(4, 0).copy(json!({ "metadata": { "annotations": { key: value } } }))
    };
    for (why, mut world, is_deleted) in [
        ("made after the snapshot", orphan(4, 9), false),
        ("and finished", orphan(4, 9).copy(complete()), false),
        ("finished, and deleted with no controller", orphan(5, 0).copy(complete()), true),
        ("deleted while its worker was away", orphan(5, 9), true),
        ("running, and its Dispatch has vanished", orphan(5, 0), false),
        ("seen to be deleted", seen_deleted(orphan(4, 0)), true),
        ("its Dispatch is left", with_dispatch("dispatch"), true),
        ("its Dispatch is from a backup", with_dispatch("earlier"), false),
        ("or was backed up before its second write", created_late, false),
        ("never released", annotated(keys::STATE, json!("Inert")), true),
        ("of an earlier release", annotated(keys::STAMP, Value::Null), true),
    ] {
        assert_eq!(world.step(DeleteCopy).is_some(), is_deleted, "{why}");
    }
}

#[test]
fn a_deleted_origins_dispatch_stays_until_its_running_copy_is_being_deleted() {
    let mut world = World::job().running().without_origin();
    assert_eq!(world.purposes(), [DeleteCopy]);
    let mut unwatched = worker("east", json!({}));
    unwatched.kinds.values_mut().for_each(|it| *it = Serving::Unwatchable("forbidden".into()));
    let mut blind = World::job().running().without_origin().without_copy().workers([unwatched]);
    assert_eq!(blind.purposes(), []);
    let mut world = world.copy(json!({ "metadata": { "deletionTimestamp": time(10) } }));
    assert_eq!(world.step(WriteDispatch).unwrap().confirm, Confirm::Manager);
    assert_eq!(
        world.without_copy().step(WriteDispatch).unwrap().confirm,
        Confirm::ManagerAndWorker
    );
}

#[test]
fn a_later_attempt_than_the_snapshot_has_is_recorded_and_its_copy_runs_on() {
    let metadata = json!({ "uid": "later", "labels": { keys::ATTEMPT: "2" } });
    let mut world = World::job().running().copy(json!({ "metadata": metadata }));
    assert_eq!(world.purposes(), [WriteDispatch]);
    let attempts = world.next_record()["attempts"].take();
    assert_eq!([&attempts[0]["outcome"], &attempts[1]["copyUID"]], ["Superseded", "later"]);
    assert!(world.step(DeleteCopy).is_none());
}

#[test]
fn under_a_new_id_a_later_attempt_than_the_snapshot_has_holds_its_origin_until_it_is_adopted() {
    let labels = json!({ keys::ATTEMPT: "2", keys::MANAGER_ID: "old" });
    let mut world =
        World::job().running().copy(json!({ "metadata": { "uid": "later", "labels": labels } }));
    world.snapshot.drop_lookalikes();
    assert_eq!(world.settled_record()["reason"], "PredecessorFound");
    assert_eq!(world.adopted().next_record()["attempts"][1]["copyUID"], "later");
}

#[test]
fn a_lost_resumption_stops_nothing_and_a_new_suspension_does() {
    let running = || World::job().origin(json!({ "spec": { "suspend": false } })).running();
    let mut world = running().suspended().origin(json!({ "metadata": { "generation": 1 } }));
    assert_eq!(world.settled_record()["reason"], "PredecessorFound");
    assert_eq!(world.purposes(), []);

    let behind = running().origin(json!({ "metadata": { "generation": 0 } }));
    assert!(behind.taking(&[UpdateCopy]).suspended().step(StopCopy).is_some());
}

#[test]
fn a_restored_origin_inherits_nothing_until_it_adopts_and_then_has_the_result_without_a_run() {
    let mut world = restored(World::job().running().copy(complete()));
    assert_eq!(world.settled_record()["reason"], "PredecessorFound");
    assert_eq!(world.purposes(), []);
    let mut world = world.adopted();
    let attempt = world.next_record()["attempts"][0].take();
    assert_eq!(
        [&attempt["copyUID"], &attempt["adoptedFrom"][0]["originUID"]],
        ["east-1", "origin"]
    );
    assert_eq!(world.next_status()["conditions"][1]["type"], "Complete");
}

#[test]
fn a_copy_is_not_adopted_where_that_would_stop_it_or_could_be_the_wrong_one() {
    let fresh = || restored(World::job().running());
    let mut with_rival = fresh();
    let rival =
        World::job().origin(json!({ "metadata": { "uid": "rival" } })).taking(&[CreateCopy]);
    let released = json!({ "metadata": { "annotations": { keys::STATE: "Released" } } });
    with_rival.snapshot.namesakes.extend(rival.copy(released).snapshot.copies);
    let mut started = fresh();
    started.snapshot.dispatch = World::job().running().snapshot.dispatch;
    started.snapshot.namesakes =
        World::job().running().copy(json!({ "metadata": { "uid": "other" } })).snapshot.copies;
    for (world, why) in [
        (fresh().without_origin(), NotAdopted::NoOrigin),
        (fresh().origin(json!({ "spec": { "template": asking(2) } })), NotAdopted::OtherTemplates),
        (fresh().suspended(), NotAdopted::OriginIsSuspended),
        (fresh().origin(complete()), NotAdopted::OriginHasEnded),
        (with_rival, NotAdopted::Ambiguous),
        (started, NotAdopted::OriginHasStarted),
    ] {
        assert_eq!(world.adoption().unwrap_err(), why);
    }
}

#[test]
fn the_old_manager_can_neither_write_to_an_adopted_copy_nor_take_it_back_nor_replace_it() {
    let Request::Patch(stop) = World::job().running().suspended().step(StopCopy).unwrap().request
    else {
        panic!()
    };
    let adopted = restored(World::job().running()).adopted().snapshot.copies;
    assert!(json_patch::patch(&mut json!(adopted[0].object), &stop).is_err());

    let mut old = World::job().running();
    old.snapshot.copies = adopted;
    old.snapshot.drop_lookalikes();
    assert_eq!(old.adoption().unwrap_err(), NotAdopted::TakenFromOrigin);
    assert_eq!(old.settled_record()["reason"], "AdoptedElsewhere");
    old.snapshot.namesakes.clear();
    assert_eq!(old.purposes(), []);
}
