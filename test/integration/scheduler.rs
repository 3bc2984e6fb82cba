//! Our verdicts against the real kube-scheduler's, on seeded random nodes and pods.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::{harness::*, offline::Offline};

fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}

/// One time in `odds`, what `make` gives. Otherwise nothing.
fn sometimes(random: &mut Rng, odds: u8, make: impl FnOnce(&mut Rng) -> Value) -> Value {
    if random.u8(..odds) == 0 { make(random) } else { Value::Null }
}

fn random_node(random: &mut Rng) -> Value {
    let taint = |r: &mut Rng| json!([{ "key": "team", "value": pick(r, &["a", "b"]), "effect": pick(r, &["NoSchedule", "NoExecute", "PreferNoSchedule"]) }]);
    let resources = json!({
        "cpu": pick(random, &["3900m", "8", "16"]),
        "memory": pick(random, &["8Gi", "16e9", "33554432Ki"]),
        "pods": pick(random, &["3", "110", "110"]),
        "example.com/gpu": pick(random, &["0", "2", "8"]),
    });
    json!({
        "metadata": { "labels": { "zone": pick(random, &["a", "b", "c"]), "cores": pick(random, &["4", "8", "16"]) } },
        "spec": { "taints": sometimes(random, 2, taint), "unschedulable": random.u8(..8) == 0 },
        "status": { "capacity": resources, "allocatable": resources },
    })
}

fn random_container(random: &mut Rng, name: &str) -> Value {
    let amounts = json!({
        "cpu": pick(random, &["100m", "0.25", "1", "1950m", "2500000u", "4"]),
        "memory": pick(random, &["128Mi", "0.5Gi", "1e9", "2G", "4194304Ki", "1073741824500m"]),
    });
    let gpus = json!({ "example.com/gpu": sometimes(random, 6, |r| pick(r, &["1", "2"]).into()) });
    let resources = match random.u8(..4) {
        0 => json!({ "limits": amounts.with(gpus) }),
        1 => json!({}),
        _ => json!({ "requests": amounts, "limits": gpus }),
    };
    container("sleep infinity").with(json!({ "name": name, "resources": resources }))
}

fn random_pod(random: &mut Rng, nodes: &[Value], has_pod_level_resources: bool) -> Value {
    let init = |r: &mut Rng, name| {
        random_container(r, name)
            .with(json!({ "restartPolicy": sometimes(r, 2, |_| "Always".into()) }))
    };
    let term = |r: &mut Rng| match r.u8(..5) {
        0 => {
            json!({ "matchFields": [{ "key": "metadata.name", "operator": "NotIn", "values": [name(&pick(r, nodes))] }] })
        }
        1 => {
            json!({ "matchExpressions": [{ "key": "cores", "operator": pick(r, &["Gt", "Lt"]), "values": ["8"] }] })
        }
        2 => {
            json!({ "matchExpressions": [{ "key": pick(r, &["zone", "spot"]), "operator": pick(r, &["Exists", "DoesNotExist"]) }] })
        }
        _ => {
            json!({ "matchExpressions": [{ "key": "zone", "operator": pick(r, &["In", "NotIn"]), "values": ["a", "b"] }] })
        }
    };
    let affinity = |r: &mut Rng| {
        let terms = Vec::from_iter((0..r.u8(1..3)).map(|_| term(r)));
        json!({ "nodeAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": { "nodeSelectorTerms": terms } } })
    };
    let tolerations = [
        json!({ "operator": "Exists" }),
        json!({ "key": "team", "value": "a" }),
        json!({ "key": "team", "operator": "Exists", "effect": "NoSchedule" }),
    ];
    let spec = json!({
        "containers": [random_container(random, "main")],
        "initContainers": sometimes(random, 3, |r| json!([init(r, "first"), init(r, "second")])),
        "nodeSelector": sometimes(random, 4, |r| json!({ "zone": pick(r, &["a", "b", "c"]) })),
        "affinity": sometimes(random, 3, affinity),
        "tolerations": sometimes(random, 2, |r| json!([pick(r, &tolerations)])),
    });
    let pod_level =
        json!({ pick(random, &["requests", "limits"]): { "cpu": "3", "memory": "5Gi" } });
    let whole = json!({ "resources": pod_level, "initContainers": null, "containers": [container("sleep infinity")] });
    json!({}).with(if random.u8(..8) == 0 && has_pod_level_resources {
        spec.with(whole)
    } else {
        spec
    })
}

/// How many nodes a verdict says lack each resource.
fn shortages(verdict: &str) -> BTreeMap<String, String> {
    let verdict = verdict.to_lowercase().replace("too many", "insufficient");
    let words: Vec<_> = verdict.split("preemption").next().unwrap().split(' ').collect();
    let counts = words.windows(3).filter(|words| words[1] == "insufficient");
    counts.map(|words| (words[2].trim_end_matches([',', '.']).into(), words[0].into())).collect()
}

/// Pods arrive one by one, and those that fit stay.
async fn agree(seed: u64) -> [usize; 2] {
    let (s, mut random, mut ours) =
        (Scenario::empty("").await, Rng::with_seed(seed), Offline::new(1));
    s.east.create_namespace().await;
    let mut nodes = Vec::new();
    for number in 0..6 {
        let node = s.east.node(&number.to_string(), json!({}), "0").with(random_node(&mut random));
        nodes.push(s.east.add(node).await);
        ours.add_node(0, nodes[number].clone());
    }
    let has_pod_level_resources = s.east.serves("resource.k8s.io/v1").await;

    let mut tally = [0, 0];
    for number in 0..50 {
        let (name, spec) =
            (format!("pod-{number}"), random_pod(&mut random, &nodes, has_pod_level_resources));
        let verdict = ours.decide(&ours.snapshot(&name, Some(&spec)));
        ours.delete(&name);
        s.east.add(object("v1", "Pod", &name, spec.clone())).await;
        // A refusal may only mean that the scheduler has not seen a node yet, so one that is not
        // expected is waited out. A verdict that differs then fails by the deadline.
        let pod =
            s.east.until(PODS, &name, |pod| match (&verdict, condition(pod, "PodScheduled")) {
                (_, scheduled) if scheduled["status"] == "True" => true,
                (Err(words), refused) if words.ends_with("(busy)") => {
                    shortages(words) == shortages(text(&refused["message"]))
                }
                (Err(_), refused) => refused["status"] == "False",
                (Ok(()), _) => false,
            });
        let pod = pod.await;
        assert_eq!(
            is(&pod, "PodScheduled"),
            verdict.is_ok(),
            "seed {seed}: {verdict:?} for {spec}"
        );
        tally[usize::from(verdict.is_ok())] += 1;
        match verdict {
            Ok(()) => ours.add_pod(0, pod),
            Err(_) => s.east.remove(PODS, &name).await,
        }
    }
    tally
}

#[tokio::test]
async fn our_verdicts_are_the_real_schedulers() {
    let tallies = futures::future::join_all((0..6).map(agree)).await;
    let [refused, placed] =
        [0, 1].map(|verdict| tallies.iter().map(|tally| tally[verdict]).sum::<usize>());
    assert!(refused >= 75 && placed >= 75, "{refused} refused and {placed} placed prove little");
}
