//! Asks a server whether the controller has each permission of a shipped role, or a caller has one.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use futures::future::try_join_all;
use jobferry_api::roles::SYSTEM_NAMESPACE;
use jobferry_core::{Request, Target};
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SubjectAccessReview,
};
use k8s_openapi::api::rbac::v1::PolicyRule;
use serde::Deserialize;
use serde_json::{Value, json};

use super::views::Refusal;
use crate::client::{CallError, CallResult, Server};

/// Where the account should have its role.
#[derive(Clone, Copy)]
pub(super) struct Reach<'a> {
    /// Where its Role is.
    pub home: &'a str,
    /// Where its ClusterRole is bound. Empty means everywhere.
    pub namespaces: &'a [String],
    pub reads_nodes: bool,
}

#[derive(Deserialize)]
struct Manifest {
    kind: String,
    metadata: kube::core::ObjectMeta,
    #[serde(default)]
    rules: Vec<PolicyRule>,
}

pub(super) async fn lacking(
    server: &Server,
    roles: &str,
    reach: Reach<'_>,
) -> CallResult<Vec<ResourceAttributes>> {
    let served = server.discover().await?;
    let manifests: Vec<Manifest> =
        serde_saphyr::from_multiple(roles).map_err(|error| kube::Error::Service(error.into()))?;
    // A role with labels is for tenants, unless it is the controller's own in its namespace.
    let own = manifests.iter().filter(|role| role.kind == "Role" || role.metadata.labels.is_none());
    let mut wanted: Vec<_> = own
        .flat_map(|role| role.rules.iter().flat_map(move |rule| spell_out(role, rule, reach)))
        .collect();
    wanted.retain(|access| {
        access.group.as_deref().is_none_or(|group| group.is_empty() || served.has_group(group))
    });

    let answers = try_join_all(wanted.iter().map(async |access| {
        Ok::<_, CallError>((!is_allowed(server, access).await?).then(|| access.clone()))
    }));
    Ok(answers.await?.into_iter().flatten().collect())
}

pub(super) async fn may_list(server: &Server, resource: &str, namespace: Option<&str>) -> bool {
    let access = ResourceAttributes {
        verb: Some("list".into()),
        resource: Some(resource.into()),
        namespace: namespace.map(Into::into),
        ..ResourceAttributes::default()
    };
    is_allowed(server, &access).await.unwrap_or(false)
}

#[derive(Clone)]
pub(super) struct User {
    pub name: String,
    pub groups: Vec<String>,
    pub extra: BTreeMap<String, Vec<String>>,
}

/// Nothing is cached, so a permission that is taken away is gone at once.
pub(super) async fn require(
    server: &Server,
    user: &User,
    access: ResourceAttributes,
) -> Result<(), Refusal> {
    let User { name, groups, extra } = user;
    let spec =
        json!({ "user": name, "groups": groups, "extra": extra, "resourceAttributes": access });
    match review::<SubjectAccessReview>(&server.unqueued(), spec).await {
        Ok(true) => Ok(()),
        Ok(false) => Err(Refusal(
            StatusCode::FORBIDDEN,
            format!("forbidden: {name} may not {}", words(&access)),
        )),
        Err(error) => Err(Refusal(
            StatusCode::BAD_GATEWAY,
            format!("cannot ask for {name}'s permissions: {error}"),
        )),
    }
}

async fn is_allowed(server: &Server, access: &ResourceAttributes) -> CallResult<bool> {
    review::<SelfSubjectAccessReview>(server, json!({ "resourceAttributes": access })).await
}

async fn review<K: kube::Resource<DynamicType = ()>>(
    server: &Server,
    spec: Value,
) -> CallResult<bool> {
    let review = server
        .write(&Target::typed::<K>(None, ""), &Request::Create(json!({ "spec": spec })))
        .await?;
    Ok(review.is_some_and(|review| review.data["status"]["allowed"] == true))
}

fn spell_out(role: &Manifest, rule: &PolicyRule, reach: Reach) -> Vec<ResourceAttributes> {
    let mut all = Vec::new();
    for resource in rule.resources.iter().flatten() {
        let namespaces = match resource.as_str() {
            _ if role.kind == "Role" => {
                let elsewhere =
                    role.metadata.namespace.as_deref().filter(|it| *it != SYSTEM_NAMESPACE);
                vec![Some(elsewhere.unwrap_or(reach.home).to_owned())]
            }
            "nodes" | "deviceclasses" | "resourceslices" if !reach.reads_nodes => vec![],
            _ if reach.namespaces.is_empty() => vec![None],
            "namespaces" => vec![],
            "clustertrainingruntimes" | "priorityclasses" | "runtimeclasses" => vec![None],
            _ => reach.namespaces.iter().cloned().map(Some).collect(),
        };
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        for (group, verb) in
            rule.api_groups.iter().flatten().flat_map(|g| rule.verbs.iter().map(move |v| (g, v)))
        {
            all.extend(namespaces.iter().map(|namespace| ResourceAttributes {
                group: Some(group.clone()),
                resource: Some(resource.into()),
                subresource: Some(subresource.into()).filter(|name: &String| !name.is_empty()),
                name: rule.resource_names.iter().flatten().next().cloned(),
                verb: Some(verb.clone()),
                namespace: namespace.clone(),
                ..ResourceAttributes::default()
            }));
        }
    }
    all
}

/// Such as "list pods in ml".
pub(super) fn words(access: &ResourceAttributes) -> String {
    let parts = [
        ("", &access.verb),
        (" ", &access.resource),
        ("/", &access.subresource),
        (" in ", &access.namespace),
    ];
    parts.iter().filter_map(|(before, part)| Some(format!("{before}{}", part.as_ref()?))).collect()
}
