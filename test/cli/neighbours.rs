//! Two namespaces under one controller, which an integration test's controller never sees.

use std::sync::Arc;

use jobferry_testbed::{Hook, Webhook};

use crate::harness::*;

#[tokio::test]
async fn a_namespace_whose_webhook_hangs_does_not_hold_every_turn() {
    let t = Turn::take("prompt").await;
    t.join(t.east);
    t.manager.kubectl(&["create", "namespace", "slow"]).await.unwrap();
    // Each request that hangs holds a count.
    let hanging = ["slow", "prompt"].map(|namespace| (namespace, Arc::new(())));
    let mut webhooks = Vec::new();
    for (namespace, count) in &hanging {
        t.east.kubectl(&["create", "namespace", namespace]).await.unwrap();
        let count = Arc::downgrade(count);
        let hang = move |_| {
            let held = count.upgrade();
            async move {
                let _held = held;
                std::future::pending().await
            }
        };
        webhooks.push(
            Webhook::start(t.east, Hook::in_namespace(namespace, JOBS, &["CREATE"]), hang)
                .await
                .unwrap(),
        );
    }
    let until_hanging = async |expected: [usize; 2]| {
        let counts = || hanging.each_ref().map(|(_, count)| Arc::strong_count(count) - 1);
        eventually(async || (counts() == expected).then_some(())).await;
    };

    for n in 0..40 {
        t.api.within("slow").create(opted_in(job(&format!("slow-{n}")))).await.unwrap();
    }
    until_hanging([8, 0]).await;
    t.api.create(opted_in(job("prompt"))).await.unwrap();
    until_hanging([8, 1]).await;
    t.manager.kubectl(&["delete", "jobs", "--all", "-n", "slow"]).await.unwrap();
}

#[tokio::test]
async fn a_pod_in_another_namespace_with_a_jobs_labels_is_nothing_to_the_job() {
    let t = Turn::take("labelled").await;
    t.join(t.east);
    t.submit(indexed_job("real", 1, 1), "Running").await;
    let east = t.east.admin().unwrap();
    let own =
        eventually(async || east.within("labelled").list(PODS, "").await.unwrap().pop()).await;
    east.create(pod("stranger", &own["metadata"]["labels"], &job(""))).await.unwrap();
    eventually(async || east.get(PODS, "stranger").await.unwrap().filter(|pod| is(pod, "Ready")))
        .await;

    t.api.patch(JOBS, "real", json!({ "spec": { "suspend": true } })).await.unwrap();
    t.until_reason("real", "Suspended").await;
    let dispatch = t.api.list(DISPATCHES, "").await.unwrap().remove(0);
    assert!(
        !dispatch.to_string().contains("stranger")
            && dispatch["status"]["podTotals"]["replacements"] != 1,
        "{dispatch}"
    );
    east.delete(PODS, "stranger").await.unwrap();
}
