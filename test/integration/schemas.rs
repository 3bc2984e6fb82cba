//! The CRDs' defaults and validation, as the API server applies them.

use crate::harness::*;

#[tokio::test]
async fn omitted_fields_get_their_documented_defaults() {
    let s = Scenario::empty("").await;
    let pool = s.add_pool(&s.id, json!({})).await;
    assert_eq!(pool["spec"]["keepFinished"], "24h");
    assert!(pool["spec"]["sharing"].is_null());
    let shared = s
        .manager
        .edit_spec(POOLS, &s.id, json!({ "sharing": { "teams": [{ "name": "a" }] } }))
        .await;
    assert_eq!(
        shared["spec"]["sharing"],
        json!({ "preempt": false, "minRuntime": "5m", "teams": [{ "name": "a", "weight": 1 }] })
    );
    assert_eq!(pool["spec"]["startTimeout"], "10m");
    assert_eq!(pool["spec"]["failover"], json!({ "mode": "Never", "after": "15m" }));
    assert_eq!(
        pool["spec"]["propagate"],
        json!({ "namespaces": true, "configMaps": true, "secrets": false })
    );
    let worker = s
        .manager
        .add(s.ours("WorkerCluster", &s.id, json!({ "kubeconfigSecret": { "name": "x" } })))
        .await;
    assert_eq!(worker["spec"]["kubeconfigSecret"]["key"], "kubeconfig");
    assert_eq!(
        (&worker["spec"]["priority"], &worker["spec"]["cordoned"]),
        (&json!(0), &json!(false))
    );
}

#[tokio::test]
async fn a_wrong_field_is_refused_by_name() {
    let s = Scenario::empty("").await;
    let selector = |operator| json!({ "matchExpressions": [{ "key": "a", "operator": operator }] });
    let teams = |teams| json!({ "sharing": { "teams": teams } });
    for (kind, spec, words) in [
        (
            "ClusterPool",
            teams(json!([{ "name": "a" }, { "name": "a" }])),
            ["spec.sharing.teams[1]", "Duplicate"],
        ),
        (
            "ClusterPool",
            teams(json!([{ "name": "a", "weight": 0 }])),
            ["teams[0].weight", "greater than or equal to 1"],
        ),
        (
            "ClusterPool",
            teams(json!([{ "name": "a", "limit": { "cpu": "lots" } }])),
            ["teams[0].limit.cpu", "quantity"],
        ),
        (
            "ClusterPool",
            teams(json!([{ "name": "a", "limit": { "cpu": -1 } }])),
            ["teams[0].limit.cpu", "greater than or equal to 0"],
        ),
        (
            "ClusterPool",
            json!({ "sharing": { "minRuntime": "soon" } }),
            ["spec.sharing.minRuntime", "such as 90s"],
        ),
        ("ClusterPool", json!({ "keepFinished": "1d" }), ["spec.keepFinished", "such as 90s"]),
        ("ClusterPool", json!({ "keepFinished": "-1h" }), ["spec.keepFinished", "such as 90s"]),
        (
            "ClusterPool",
            json!({ "keepFinished": "9999999999h" }),
            ["spec.keepFinished", "such as 90s"],
        ),
        (
            "ClusterPool",
            json!({ "clusterSelector": selector("In") }),
            ["spec.clusterSelector", "need values"],
        ),
        (
            "ClusterPool",
            json!({ "namespaceSelector": selector("Like") }),
            ["spec.namespaceSelector", "Unsupported"],
        ),
        (
            "ClusterPool",
            json!({ "failover": { "mode": "Fenced", "after": "9s" } }),
            ["spec.failover", "at least 10s"],
        ),
        (
            "WorkerCluster",
            json!({}),
            ["spec: Invalid", "either kubeconfigSecret or clusterProfile"],
        ),
        (
            "WorkerCluster",
            json!({ "kubeconfigSecret": { "name": "ns/x" } }),
            ["kubeconfigSecret.name", "of a Secret"],
        ),
    ] {
        let refusal = s.manager.create(s.ours(kind, &s.id, spec)).await.unwrap_err();
        assert_mentions(&refusal.to_string().into(), &words);
    }
}
