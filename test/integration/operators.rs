//! What the other tests take the workers' webhooks to do. The stand-ins must pass this, and so must
//! the real operators where `JOBSET_BINARY` and `LWS_BINARY` name them.

use crate::harness::*;

#[tokio::test]
async fn a_jobset_gets_defaults_and_takes_only_scheduling_edits_while_it_is_suspended() {
    let s = Scenario::without_nodes().await;
    let role = json!({ "name": "w", "template": { "spec": { "template": pod_template() } } });
    let set = s
        .east
        .add(jobset("set", std::slice::from_ref(&role)).with_spec(json!({ "suspend": true })))
        .await;
    let defaulted = set["spec"]["replicatedJobs"][0].clone();
    let job = &defaulted["template"]["spec"];
    assert_eq!(
        json!([
            defaulted["replicas"],
            job["completionMode"],
            job["template"]["spec"]["restartPolicy"],
            set["spec"]["successPolicy"]["operator"],
            set["spec"]["startupPolicy"]["startupPolicyOrder"],
            set["spec"]["network"]["enableDNSHostnames"]
        ]),
        json!([1, "Indexed", "OnFailure", "All", "AnyOrder", true])
    );

    let with_pod_spec = |spec| {
        let template = json!({}).with_pod_spec(spec);
        defaulted.clone().with(json!({ "template": template }))
    };
    let edit =
        |role: Value| s.east.patch(JOBSETS, "set", json!({ "spec": { "replicatedJobs": [role] } }));
    for refused in [role, with_pod_spec(json!({ "containers": [container("true")] }))] {
        assert_mentions(&edit(refused).await.unwrap_err().to_string().into(), &["immutable"]);
    }
    edit(with_pod_spec(json!({ "nodeSelector": { "disk": "ssd" } }))).await.unwrap();
    s.east.edit_spec(JOBSETS, "set", json!({ "suspend": false })).await;
    edit(with_pod_spec(json!({ "nodeSelector": { "disk": "hdd" } }))).await.unwrap_err();
}

#[tokio::test]
async fn a_leader_worker_set_gets_defaults_and_is_available_with_no_replicas() {
    let s = Scenario::without_nodes().await;
    let bare = |name| {
        leader_worker_set(name, 0, 1, "")
            .with_spec(json!({ "leaderWorkerTemplate": { "restartPolicy": null, "size": null } }))
    };
    let spec = s.east.add(bare("set")).await["spec"].take();
    assert_eq!(
        json!([
            spec["leaderWorkerTemplate"]["size"],
            spec["leaderWorkerTemplate"]["restartPolicy"],
            spec["startupPolicy"],
            spec["rolloutStrategy"]["type"],
            spec["rolloutStrategy"]["rollingUpdateConfiguration"]["maxUnavailable"],
            spec["networkConfig"]["subdomainPolicy"]
        ]),
        json!([1, "RecreateGroupOnPodRestart", "LeaderCreated", "RollingUpdate", 1, "Shared"])
    );
    s.east.until(LEADER_WORKER_SETS, "set", |set| is(set, "Available")).await;
    for (refused, field) in
        [(bare("1st"), "metadata.name"), (leader_worker_set("empty", 1, 0, "None"), "size")]
    {
        assert_mentions(&s.east.create(refused).await.unwrap_err().to_string().into(), &[field]);
    }
}
