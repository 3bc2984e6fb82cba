//! The Dispatch lists a job's pods by slot, and counts replacements by UID.

use std::collections::{BTreeMap, BTreeSet};

use crate::harness::*;

/// UID and replacements, by "group:index".
type Slots = BTreeMap<String, (String, u64)>;

/// Waits until the Dispatch lists as ready exactly the `count` pods that run on east.
async fn slots(
    s: &Scenario,
    origin: &Value,
    count: usize,
    holds: impl Fn(&Slots) -> bool,
) -> Slots {
    eventually("the Dispatch to list the pods", async || {
        let pods = s.east.running_pods(origin, count).await;
        let dispatch = s.until_dispatch(origin, |_| true).await;
        let ready = items(&dispatch["status"]["pods"]).iter().filter(|slot| slot["ready"] == true);
        let slots = ready.map(|slot| {
            let key = format!("{}:{}", text(&slot["group"]), slot["index"]);
            Some((key, (text(&slot["uid"]).into(), slot["replacements"].as_u64()?)))
        });
        let slots: Slots = slots.collect::<Option<_>>()?;
        (uids(&slots) == pods.iter().map(uid).collect() && holds(&slots)).then_some(slots)
    })
    .await
}

fn uids(slots: &Slots) -> BTreeSet<&str> {
    slots.values().map(|(uid, _)| uid.as_str()).collect()
}

fn changed<'a>(before: &Slots, after: &'a Slots) -> Vec<&'a str> {
    after
        .iter()
        .filter(|(_, (uid, _))| !uids(before).contains(uid.as_str()))
        .map(|(key, _)| key.as_str())
        .collect()
}

fn counts(slots: &Slots) -> Vec<u64> {
    slots.values().map(|(_, replacements)| *replacements).collect()
}

#[tokio::test]
async fn deleting_one_of_three_pods_leaves_two_original_uids_and_one_new_at_its_index() {
    let s = Scenario::start().await;
    let origin = s.submit(leader_worker_set("serve", 1, 3, "None")).await;
    let before = slots(&s, &origin, 3, |_| true).await;
    assert_eq!(before.keys().collect::<Vec<_>>(), ["0:0", "0:1", "0:2"]);

    s.east.remove(PODS, "serve-0-1").await;
    let after = slots(&s, &origin, 3, |slots| uids(slots) != uids(&before)).await;
    assert_eq!(&uids(&before) & &uids(&after), [&*before["0:0"].0, &before["0:2"].0].into());
    assert_eq!((changed(&before, &after), counts(&after)), (vec!["0:1"], vec![0, 1, 0]));

    let slot = &s.until_reason(&origin, "Running").await["status"]["pods"][0];
    assert_eq!(
        [&slot["name"], &slot["phase"], &slot["node"]],
        ["serve-0-1", "Running", &format!("{}-node", s.id)]
    );
}

#[tokio::test]
async fn recreating_a_group_changes_all_of_it_and_no_other() {
    let s = Scenario::start().await;
    let origin = s.submit(leader_worker_set("serve", 2, 3, "RecreateGroupOnPodRestart")).await;
    let before = slots(&s, &origin, 6, |_| true).await;
    s.east.remove(PODS, "serve-1-2").await;
    let after = slots(&s, &origin, 6, |slots| {
        slots["1:0"] != before["1:0"] && slots["1:1"] != before["1:1"]
    })
    .await;
    assert_eq!(changed(&before, &after), ["1:0", "1:1", "1:2"]);
    // The StatefulSet may replace the deleted pod once more before its group goes.
    assert_eq!(counts(&after)[..5], [0, 0, 0, 1, 1]);
}

#[tokio::test]
async fn a_replacement_counts_once_when_its_deletion_is_never_seen_or_the_controller_is_down() {
    let mut s = Scenario::start().await;
    let origin = s.submit(leader_worker_set("serve", 1, 2, "None")).await;
    let mut last = slots(&s, &origin, 2, |_| true).await;
    let replace = async |s: &Scenario, last: &Slots| {
        s.east.remove(PODS, "serve-0-1").await;
        s.east.until(PODS, "serve-0-1", |pod| uid(pod) != last["0:1"].0 && is(pod, "Ready")).await;
    };

    let outage = s.east.proxy.inject(Fault::Refuse(503), |_| true);
    s.east.proxy.cut();
    s.until_worker(&s.east, "Unreachable").await;
    replace(&s, &last).await;
    drop(outage);
    last = slots(&s, &origin, 2, |_| true).await;
    assert_eq!(counts(&last), [0, 1]);

    s.kill_controller();
    replace(&s, &last).await;
    s.start_controller().await;
    assert_eq!(counts(&slots(&s, &origin, 2, |_| true).await), [0, 2]);
}

#[tokio::test]
async fn an_indexed_jobs_pod_is_replaced_under_a_new_name_while_the_old_one_terminates() {
    let mut s = Scenario::start().await;
    let origin =
        s.submit(indexed_job("shards", 2, 2).running("trap '' TERM; sleep infinity")).await;
    let before = slots(&s, &origin, 2, |_| true).await;
    let old = s.east.running_pods(&origin, 2).await.remove(1);
    s.east.delete_with(PODS, name(&old), json!({ "gracePeriodSeconds": 600 })).await.unwrap();
    let after = slots(&s, &origin, 2, |_| true).await;
    assert_eq!((changed(&before, &after), counts(&after)), (vec![":1"], vec![0, 1]));
    assert_eq!(s.east.read(PODS, name(&old)).await["status"]["phase"], "Running");

    s.start_controller().await;
    s.east.exit(&old, 143).await;
    for pod in s.east.running_pods(&origin, 2).await {
        s.east.exit(&pod, 0).await;
    }
    let dispatch = s.until_dispatch(&origin, |d| d["status"]["podTotals"]["succeeded"] == 2).await;
    assert_eq!(dispatch["status"]["podTotals"]["replacements"], 1);
}

#[tokio::test]
async fn scaling_down_and_up_and_moving_to_another_worker_replace_nothing() {
    let s = Scenario::start().await;
    let origin = s.submit(leader_worker_set("serve", 2, 2, "None")).await;
    let before = slots(&s, &origin, 4, |_| true).await;
    s.manager.edit_spec(LEADER_WORKER_SETS, "serve", json!({ "replicas": 1 })).await;
    s.until_dispatch(&origin, |dispatch| dispatch["status"]["podTotals"]["total"] == 2).await;
    s.manager.edit_spec(LEADER_WORKER_SETS, "serve", json!({ "replicas": 2 })).await;
    let after = slots(&s, &origin, 4, |_| true).await;
    assert_eq!((changed(&before, &after), counts(&after)), (vec!["1:0", "1:1"], vec![0; 4]));

    s.cordon(&s.east, true).await;
    s.east.remove(LEADER_WORKER_SETS, "serve").await;
    let is_back =
        |d: &Value| d["status"]["cluster"] == s.west.name && d["status"]["podTotals"]["ready"] == 4;
    assert_eq!(s.until_dispatch(&origin, is_back).await["status"]["podTotals"]["replacements"], 0);
}

#[tokio::test]
async fn a_job_without_indexes_lists_its_pods_by_uid_with_how_they_ended() {
    let s = Scenario::start().await;
    let origin = s.submit(job("hungry").with_spec(json!({ "backoffLimit": 0 }))).await;
    let pod = s.east.running_pod(&origin).await;
    s.east.exit(&pod, 137).await;
    let dispatch = s.until_dispatch(&origin, |d| d["status"]["pods"][0]["phase"] == "Failed").await;
    let entry = &dispatch["status"]["pods"][0];
    assert_eq!(
        (&entry["uid"], &entry["reason"], &entry["exitCode"]),
        (&pod["metadata"]["uid"], &json!("OOMKilled"), &json!(137))
    );
    assert!(
        ["group", "index", "replacements"].iter().all(|field| entry[field].is_null()),
        "{entry}"
    );
}

#[tokio::test]
async fn a_stuck_pod_becomes_the_reason_and_an_event() {
    let image = format!("example.com/unpullable:v1@sha256:{}", "ab".repeat(32));
    let s = Scenario::start().await;
    let origin = s
        .submit(
            job("typo")
                .with_pod_spec(json!({ "containers": [{ "name": "main", "image": image }] })),
        )
        .await;
    let dispatch = s.until_told(&origin, "PodStuck", &["ImagePullBackOff", &image]).await;
    assert_eq!(dispatch["status"]["pods"][0]["reason"], "ImagePullBackOff");
    assert_mentions(&s.until_event(&origin, "PodStuck").await["message"], &[&image]);

    let nobody =
        json!({ "labelSelector": { "matchLabels": { "app": "none" } }, "topologyKey": "disk" });
    let affinity = json!({ "affinity": { "podAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": [nobody] } } });
    let origin = s.submit(job("lonely").with_pod_spec(affinity)).await;
    s.until_told(&origin, "PodStuck", &["Unschedulable", "pod affinity"]).await;
}

#[tokio::test]
async fn pods_that_the_worker_refuses_become_the_reason_until_it_takes_them() {
    let s = Scenario::start().await;
    s.east.add(object("v1", "ResourceQuota", "none", json!({ "hard": { "pods": "0" } }))).await;
    s.east.until("v1/resourcequotas", "none", |quota| quota["status"]["hard"].is_object()).await;
    let origins = [
        job("job"),
        jobset("set", &[replicated_job("w", 1, 1)]),
        leader_worker_set("serve", 1, 1, "None"),
    ];
    let origins = futures::future::join_all(origins.map(|origin| s.submit(origin))).await;
    for origin in &origins {
        s.until_told(origin, "PodRefused", &[&s.east.name, "exceeded quota"]).await;
        s.until_event(origin, "PodRefused").await;
    }
    s.east.remove("v1/resourcequotas", "none").await;
    for origin in &origins {
        s.until_reason(origin, "Running").await;
    }
}

#[tokio::test]
async fn churning_pods_cost_about_one_dispatch_write_a_second() {
    let s = Scenario::start().await;
    let began = std::time::Instant::now();
    let origin = s.submit(indexed_job("many", 120, 15).running("true")).await;
    let dispatch =
        s.until_dispatch(&origin, |d| d["status"]["podTotals"]["succeeded"] == 120).await;
    assert_eq!(items(&dispatch["status"]["pods"]).len(), 120);
    assert!(s.manager.writes("dispatches").len() as u64 <= 2 + began.elapsed().as_secs());
}
