//! Which mirrors a job has, and what they show. Promises 11 and 12.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{Purpose::*, testing::*, *};

/// A job, and the pods on the virtual Node.
struct Shown {
    world: World,
    state: MirrorState,
    mirrors: Vec<Value>,
    writes: Vec<Purpose>,
}

impl Shown {
    fn of(mut world: World) -> Self {
        world.snapshot.has_node = true;
        Self { world, state: MirrorState::default(), mirrors: Vec::new(), writes: Vec::new() }
            .settled()
    }

    fn then(mut self, change: impl FnOnce(World) -> World) -> Self {
        self.world = change(self.world);
        self.settled()
    }

    fn with_pods(self, pods: &[Value]) -> Self {
        self.then(|mut world| {
            world.snapshot.pods = pods.iter().map(|it| Arc::new(pod(it.clone()))).collect();
            world
        })
    }

    fn without_mirrors(mut self) -> Self {
        self.mirrors.clear();
        self.settled()
    }

    fn settled(mut self) -> Self {
        for _ in 0..20 {
            let mirrors: Vec<_> =
                self.mirrors.iter().map(|it| Mirror::parse(&parse(it.clone()))).collect();
            let own =
                mirrors.into_iter().filter(|it| it.origin_uid() == Some("origin")).map(Arc::new);
            let snapshot = &mut self.world.snapshot;
            let plan =
                decide_mirrors(snapshot, &Vec::from_iter(own), |_| Vec::new(), &mut self.state);
            match plan.wake_at {
                _ if !plan.steps.is_empty() => plan.steps.iter().for_each(|step| self.take(step)),
                Some(later) => snapshot.now = later,
                None => return self,
            }
        }
        panic!("the mirrors never rest: {:?}", self.writes);
    }

    fn take(&mut self, step: &Step) {
        assert_eq!(step.site, Site::Manager, "a view must not touch a worker");
        self.writes.push(step.purpose);
        let (number, name) = (self.writes.len(), &step.target.name);
        let old = self.mirrors.extract_if(.., |it| it["metadata"]["name"] == *name).next();
        self.mirrors.extend(match (&step.request, old) {
            (Request::Create(new), None) => {
                let metadata = json!({ "namespace": "ml", "uid": format!("mirror-{number}") });
                Some(merged(
                    new.clone(),
                    json!({ "metadata": metadata, "status": { "phase": "Pending" } }),
                ))
            }
            (Request::PatchStatus(patch), Some(mut old)) => {
                json_patch::patch(&mut old, patch).unwrap();
                Some(old)
            }
            (Request::DeletePod { grace_seconds: 0, .. }, Some(_)) => None,
            (Request::DeletePod { .. }, Some(old)) => {
                Some(merged(old, json!({ "metadata": { "deletionTimestamp": time(99) } })))
            }
            other => panic!("{other:?}"),
        });
    }

    /// For each mirror, the name of the pod that it shows.
    fn pods(&self) -> Vec<&str> {
        let shown =
            self.mirrors.iter().map(|it| &it["metadata"]["annotations"]["jobferry.dev/remote-pod"]);
        let mut names: Vec<_> = shown.map(|name| name.as_str().unwrap_or("none yet")).collect();
        names.sort_unstable();
        names
    }

    fn metadata(&self, field: &str) -> Vec<String> {
        let mut all: Vec<_> = self
            .mirrors
            .iter()
            .map(|it| it["metadata"][field].as_str().unwrap().to_owned())
            .collect();
        all.sort();
        all
    }
}

fn indexed(completions: u32, parallelism: u32) -> World {
    World::job().origin(json!({ "spec": { "completionMode": "Indexed", "completions": completions, "parallelism": parallelism } }))
}

/// A pod of a Job. Its name is a letter for its age, and its index.
fn remote(name: &str, phase: &str) -> Value {
    let labels = json!({
        "jobferry.dev/pod-set": util::json::digest(&"/spec/template"),
        "batch.kubernetes.io/job-completion-index": name.get(1..).filter(|index| !index.is_empty()),
    });
    let created = time(name.as_bytes()[0].into());
    json!({
        "metadata": { "name": name, "uid": name, "labels": labels, "creationTimestamp": created },
        "spec": { "containers": [{ "name": "main", "image": "busybox" }] },
        "status": { "phase": phase, "podIP": "10.0.0.1" },
    })
}

fn started(world: World) -> World {
    let mut world = world.running().pod(remote("a0", "Running"));
    assert!(world.settled_record()["attempts"][0]["startedAt"].is_string());
    world
}

#[test]
fn a_waiting_job_has_mirrors_that_say_why_and_its_first_pods_fill_them() {
    let cordoned = [worker("east", json!({ "spec": { "cordoned": true } }))];
    let waiting = Shown::of(indexed(5, 2).workers(cordoned));
    assert_eq!(waiting.writes, [CreateMirror; 2], "they do not wait for the Dispatch");

    let waiting = waiting.then(|world| world.taking(&[WriteDispatch]));
    let scheduled = &waiting.mirrors[0]["status"]["conditions"][0];
    assert_eq!([&scheduled["type"], &scheduled["reason"]], ["PodScheduled", "NoWorkerAvailable"]);

    let before = waiting.metadata("uid");
    let running = waiting.then(|world| world.workers([worker("east", json!({}))]).running());
    let running = running.with_pods(&[remote("a1", "Running"), remote("a0", "Running")]);
    assert_eq!((running.pods(), running.metadata("uid")), (vec!["a0", "a1"], before));
    for mirror in &running.mirrors {
        let index = mirror["metadata"]["labels"]["batch.kubernetes.io/job-completion-index"]
            .as_str()
            .unwrap();
        assert!(
            mirror["metadata"]["name"].as_str().unwrap().starts_with(&format!("train-{index}-"))
        );
        assert_eq!(
            (&mirror["status"]["phase"], &mirror["status"]["podIP"]),
            (&json!("Running"), &Value::Null)
        );
    }
}

#[test]
fn pods_with_no_slot_fill_one_mirror_each() {
    let shown = Shown::of(World::sized(3, 1).running());
    let before = shown.metadata("uid");
    let shown = shown.with_pods(&[remote("a", "Running")]);
    assert_eq!(shown.pods(), ["a", "none yet", "none yet"]);
    let shown = shown.with_pods(&["a", "b", "c"].map(|name| remote(name, "Running")));
    assert_eq!((shown.pods(), shown.metadata("uid")), (vec!["a", "b", "c"], before));
}

#[test]
fn a_job_that_is_suspended_or_over_or_whose_pool_wants_none_has_no_mirrors_to_wait_with() {
    let over = json!({ "status": { "conditions": conditions(&["Failed"]) } });
    for change in
        [World::suspended, World::without_origin, |it: World| it.pool(json!({ "mirrorPods": 0 }))]
    {
        assert_eq!(Shown::of(change(World::job())).writes, []);
        assert_eq!(Shown::of(World::job()).then(change).mirrors.len(), 0);
    }
    assert_eq!(Shown::of(World::job().origin(over)).writes, []);
}

#[test]
fn each_kind_has_the_names_that_its_own_controller_would_give() {
    let template = json!({ "spec": { "containers": [{ "name": "main", "image": "x" }] } });
    let job = |name, replicas| json!({ "name": name, "replicas": replicas, "template": { "spec": { "template": template } } });
    let later = merged(
        job("report", 1),
        json!({ "dependsOn": [{ "name": "work", "status": "Complete" }] }),
    );
    let group = json!({ "size": 2, "workerTemplate": template });
    let led = merged(group.clone(), json!({ "leaderTemplate": template }));
    let roles = json!({ "Master": { "template": template }, "Worker": { "replicas": 2, "template": template } });
    let ray = json!({ "headGroupSpec": { "template": template }, "workerGroupSpecs": [{ "groupName": "gpu", "replicas": 1, "template": template }] });
    for (kind, spec, expected) in [
        (
            "JobSet",
            json!({ "replicatedJobs": [job("work", 2), later] }),
            &["train-work-0-0-*", "train-work-1-0-*"][..],
        ),
        ("LeaderWorkerSet", json!({ "leaderWorkerTemplate": group }), &["train-0", "train-0-1"]),
        ("LeaderWorkerSet", json!({ "leaderWorkerTemplate": led }), &["train-0", "train-0-1"]),
        (
            "PyTorchJob",
            json!({ "pytorchReplicaSpecs": roles }),
            &["train-master-0", "train-worker-0", "train-worker-1"],
        ),
        ("RayCluster", ray, &["train-gpu-*", "train-headgroup-*"]),
        ("TrainJob", json!({}), &["train-*"]),
    ] {
        let names = Shown::of(World::of(kind, spec)).metadata("name");
        let is_like = |(name, pattern): (&String, &&str)| match pattern.strip_suffix('*') {
            Some(stem) => name.starts_with(stem) && name.len() == stem.len() + 5,
            None => name == pattern,
        };
        assert!(
            names.len() == expected.len() && names.iter().zip(expected).all(is_like),
            "{names:?}"
        );
    }
}

#[test]
fn a_replacement_of_the_same_name_is_a_new_mirror_and_the_old_one_terminates_with_its_pod() {
    let first = Shown::of(started(indexed(1, 1)));
    let (name, uid) = (first.metadata("name"), first.metadata("uid"));
    let leaving =
        merged(remote("a0", "Running"), json!({ "metadata": { "deletionTimestamp": time(50) } }));
    let leaving = first.with_pods(&[leaving]);
    assert_eq!(leaving.metadata("deletionTimestamp").len(), 1);

    let second = leaving
        .with_pods(&[merged(remote("a0", "Running"), json!({ "metadata": { "uid": "other" } }))]);
    assert!(second.metadata("name") == name && second.metadata("uid") != uid);
    assert_eq!(Mirror::parse(&parse(second.mirrors[0].clone())).pod_uid(), Some("other"));
}

#[test]
fn under_the_cap_troubled_slots_come_first_then_low_indexes_and_one_pod_that_runs() {
    for (pods, expected) in [
        ("a0 a1 a2 a3", "a0 a1"),
        ("a0 a1 a2 a3:Failed", "a0 a3"),
        ("a0 a1 a3:Failed b3:Failed c3", "b3 c3"),
        ("a0:Succeeded a1 a2", "a0 a1"),
        ("a0:Succeeded a1:Succeeded a2:Succeeded a3", "a0 a3"),
    ] {
        let pods = pods.split(' ').map(|pod| pod.split_once(':').unwrap_or((pod, "Running")));
        let pods: Vec<_> = pods.map(|(name, phase)| remote(name, phase)).collect();
        let shown = Shown::of(started(indexed(4, 4)).pool(json!({ "mirrorPods": 2 })));
        assert_eq!(shown.with_pods(&pods).pods().join(" "), expected);
    }
}

#[test]
fn a_deleted_mirror_comes_back_unless_its_pod_has_ended_also_after_a_restart() {
    let pods = [remote("a0", "Succeeded"), remote("a1", "Running"), remote("a2", "Running")];
    let mut shown = Shown::of(started(indexed(3, 3))).with_pods(&pods).without_mirrors();
    assert_eq!(shown.pods(), ["a1", "a2"]);

    shown.world.settled_record();
    (shown.state, shown.mirrors) = Default::default();
    let ended_meanwhile = [pods[0].clone(), pods[1].clone(), remote("a2", "Failed")];
    assert_eq!(shown.with_pods(&ended_meanwhile).pods(), ["a1", "a2"]);
}

#[test]
fn the_mirrors_of_a_worker_that_is_out_of_reach_show_what_was_last_known() {
    let mut shown = Shown::of(started(indexed(1, 1)));
    shown.writes.clear();
    let shown = shown.then(|mut world| {
        world.snapshot.pods.clear();
        world.without_copy().workers([unreachable("east", 20)])
    });
    assert_eq!((shown.pods(), &shown.writes[..]), (vec!["a0"], &[][..]));
}

#[test]
fn a_forged_mirror_is_never_given_a_pod() {
    let waiting = Shown::of(indexed(1, 1).running());
    let real = waiting.mirrors[0].clone();
    let renamed = |name: &str, namespace: &str| json!({ "metadata": { "name": name, "namespace": namespace, "uid": "forged" } });
    let signed = |forged: Value| {
        let address = format!("{}/{}", forged["metadata"]["namespace"], forged["metadata"]["name"])
            .replace('"', "");
        merged(forged, json!({ "metadata": { "annotations": { "jobferry.dev/mirror": address } } }))
    };
    let clone = merged(real.clone(), renamed("mine", "ml"));
    let elsewhere = signed(merged(real.clone(), renamed("a0", "other")));
    for (forged, stays) in [(clone.clone(), true), (signed(clone), false), (elsewhere, false)] {
        let mut shown = Shown::of(indexed(1, 1).running());
        shown.mirrors = vec![forged.clone()];
        let shown = shown.with_pods(&[remote("a0", "Running")]);
        let found = shown.mirrors.iter().find(|it| it["metadata"]["uid"] == "forged");
        assert_eq!(found, stays.then_some(&forged));
    }

    let filled = waiting.with_pods(&[remote("a0", "Running")]).mirrors.remove(0);
    let with_status = Mirror::parse(&parse(merged(filled, renamed("mine", "ml"))));
    assert_eq!((with_status.origin_uid(), with_status.pod_uid()), (None, None));
}

#[test]
fn a_pods_life_with_a_wait_before_it_costs_its_mirror_six_writes() {
    let state = |phase, state: Value, conditions: &[&str]| {
        let status = json!({ "containerStatuses": [{ "name": "main", "state": state }], "conditions": testing::conditions(conditions) });
        [merged(remote("a0", phase), json!({ "status": status }))]
    };
    let (creating, ended) = (
        json!({ "waiting": { "reason": "ContainerCreating" } }),
        json!({ "terminated": { "exitCode": 0 } }),
    );
    let shown = Shown::of(indexed(1, 1).running())
        .with_pods(&state("Pending", creating.clone(), &[]))
        .with_pods(&state("Pending", creating, &["PodReadyToStartContainers"]))
        .with_pods(&state(
            "Running",
            json!({ "running": {} }),
            &["PodReadyToStartContainers", "Ready"],
        ))
        .with_pods(&state("Running", ended.clone(), &["PodReadyToStartContainers"]))
        .with_pods(&state("Succeeded", ended.clone(), &["PodReadyToStartContainers"]))
        .with_pods(&state("Succeeded", ended, &[]));
    assert_eq!(shown.writes.len(), 6, "{:?}", shown.writes);
}
