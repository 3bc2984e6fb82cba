//! The CRDs' defaults and validation, as the API server applies them.

use crate::harness::*;

#[tokio::test]
async fn omitted_fields_get_their_documented_defaults() {
    let s = Scenario::empty("").await;
    let pool = s.add_pool(&s.id, json!({})).await;
    assert_eq!(pool["spec"]["keepFinished"], "24h");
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
    for (kind, spec, words) in [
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
        ("WorkerCluster", json!({}), ["spec.kubeconfigSecret", "Required"]),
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
