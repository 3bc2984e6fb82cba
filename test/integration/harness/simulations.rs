//! A kind that belongs to one test, which may therefore change its CRD. No operator runs for it.

use super::*;

pub(crate) const CRDS: &str = "apiextensions.k8s.io/v1/customresourcedefinitions";

pub(crate) fn simulation(s: &Scenario, name: &str) -> Value {
    let spec = json!({ "pod": pod_template() });
    object(&format!("{}.example.com/v1", s.id), "Simulation", name, spec)
        .with_label("jobferry.dev/pool", &s.id)
}

pub(crate) fn simulation_kind(s: &Scenario) -> Value {
    let group = format!("{}.example.com", s.id);
    let spec = json!({
        "group": group, "version": "v1", "kind": "Simulation", "resource": "simulations",
        "suspend": "/spec/hold",
        "podSets": [{ "template": "/spec/pod" }],
        "additions": [{ "path": "/spec/pod/spec/hostAliases", "item": { "ip": "127.0.0.1", "hostnames": [{ "any": { "depth": 1 } }] } }],
        "succeeded": [{ "path": "/status/phase", "value": "Done" }],
    });
    s.ours("JobKind", &format!("simulations.{group}"), spec)
}

/// The CRD, and the rule that an administrator adds to jobferry's role.
pub(crate) async fn install_simulations(s: &Scenario, site: &Site, account: &str) {
    const RBAC: &str = "rbac.authorization.k8s.io/v1";
    let group = format!("{}.example.com", s.id);
    let named = |kind| json!({ "apiVersion": RBAC, "kind": kind, "metadata": { "name": group } });
    site.add(
        named("ClusterRole").with(
            json!({ "rules": [{ "apiGroups": [group], "resources": ["*"], "verbs": ["*"] }] }),
        ),
    )
    .await;
    let subjects =
        json!([{ "kind": "ServiceAccount", "namespace": "jobferry-system", "name": account }]);
    site.add(named("ClusterRoleBinding").with(
        json!({ "roleRef": { "kind": "ClusterRole", "name": group }, "subjects": subjects }),
    ))
    .await;

    let anything = json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
    let spec = json!({ "type": "object", "properties": { "hold": { "type": "boolean" }, "pod": anything } });
    let schema = json!({ "type": "object", "properties": { "spec": spec, "status": anything } });
    site.add(jobferry_testbed::crd(&group, "v1", "Simulation", &schema)).await;
}

/// Edits the list of the CRD's versions.
pub(crate) async fn edit_simulations(s: &Scenario, site: &Site, edit: impl FnOnce(&mut Value)) {
    let name = format!("simulations.{}.example.com", s.id);
    let mut versions = site.read(CRDS, &name).await["spec"]["versions"].take();
    edit(&mut versions);
    site.edit_spec(CRDS, &name, json!({ "versions": versions })).await;
}

/// The schemas of the fields of `spec`, in the first of `versions`.
pub(crate) fn spec_schema(versions: &mut Value) -> &mut Value {
    &mut versions[0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]
}
