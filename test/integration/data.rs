//! A job's data on a worker lasts as long as it would in one cluster, and the job stays with it.

use crate::harness::*;

#[tokio::test]
async fn the_claims_that_a_finished_copy_owns_last_as_long_as_its_origin() {
    let s = Scenario::prepared().await;
    s.manager.edit_spec(POOLS, &s.id, json!({ "keepFinished": "0s" })).await;
    let s = s.launch().await;
    let mut writer = replicated_job("w", 1, 1);
    let mount = json!({ "volumeMounts": [{ "name": "out", "mountPath": "/out" }] });
    writer["template"] = writer["template"]
        .take()
        .with_pod_spec(json!({ "containers": [container("true").with(mount)] }));
    let policies =
        json!([{ "templates": [{ "metadata": { "name": "out" }, "spec": claim_spec() }] }]);
    let set = s
        .submit(jobset("set", &[writer]).with_spec(json!({ "volumeClaimPolicies": policies })))
        .await;
    s.east.bind("out-set").await;

    // Anything on the worker may give a copy a claim.
    let plain = s.submit(job("plain")).await;
    let pod = s.east.running_pod(&plain).await;
    let owner = json!({ "metadata": { "ownerReferences": pod["metadata"]["ownerReferences"] } });
    s.east.add(object("v1", "PersistentVolumeClaim", "given", claim_spec()).with(owner)).await;
    s.east.exit(&pod, 0).await;
    // It need not be the first of a claim's owners.
    let sharing = s.submit(job("sharing")).await;
    let second_pod = s.east.running_pod(&sharing).await;
    let owners = [&pod, &second_pod].map(|pod| {
        pod["metadata"]["ownerReferences"][0].clone().with(json!({ "controller": false }))
    });
    let owners = json!({ "metadata": { "ownerReferences": owners } });
    s.east.add(object("v1", "PersistentVolumeClaim", "shared", claim_spec()).with(owners)).await;
    s.east.exit(&second_pod, 0).await;

    for origin in [&set, &plain, &sharing] {
        s.until_dispatch(origin, |dispatch| dispatch["status"]["copyKept"] == true).await;
    }
    let is_going = |claim: &Value| claim["metadata"]["deletionTimestamp"].is_string();
    assert_eq!(s.east.all(CLAIMS).await.iter().map(is_going).collect::<Vec<_>>(), [false; 3]);
    for (origin, claim) in [(&set, "out-set"), (&plain, "given"), (&sharing, "shared")] {
        s.manager.remove(&resource_of(origin), name(origin)).await;
        s.east.until(CLAIMS, claim, is_going).await;
    }
}

#[tokio::test]
async fn a_job_stays_pinned_through_more_attempts_than_the_dispatch_lists() {
    let s = Scenario::start().await;
    futures::join!(s.east.add_claim("data"), s.west.add_claim("data"));
    let volumes = json!([{ "name": "data", "persistentVolumeClaim": { "claimName": "data" } }]);
    let origin = s.submit(job("stateful").with_pod_spec(json!({ "volumes": volumes }))).await;
    s.until_dispatch(&origin, |d| d["status"]["attempts"][0]["startedAt"].is_string()).await;
    s.east.add(object("v1", "ResourceQuota", "none", json!({ "hard": { "pods": "0" } }))).await;

    for number in 2..=12 {
        s.suspend(&origin, true).await;
        s.until_reason(&origin, "Suspended").await;
        s.cordon(&s.east, number == 12).await;
        s.suspend(&origin, false).await;
        s.until_dispatch(&origin, |d| {
            d["status"]["reason"] != "Suspended" && d["status"]["reason"] != "AwaitingCleanup"
        })
        .await;
    }
    let dispatch = s.until_told(&origin, "PinnedByData", &[&s.east.name]).await;
    assert_eq!(outcomes(&dispatch), ["Suspended"; 10]);
    assert!(s.west.writes("jobs").is_empty());
}
