//! A terse client for objects as JSON. A resource is named as in `batch/v1/jobs` or `v1/pods`.

use std::fmt::Debug;

use futures::{Stream, StreamExt};
use http::Method;
use k8s_openapi::{NamespaceResourceScope, serde::de::DeserializeOwned};
use kube::{
    Client, Resource,
    core::{ApiResource, GroupVersionKind},
};
use kube_runtime::{WatchStreamExt, watcher};
use serde_json::{Value, json};

use crate::text;

const CLUSTER_SCOPED: &[&str] = &[
    "admissionchecks",
    "certificatesigningrequests",
    "clusterpools",
    "clusterqueues",
    "clusterrolebindings",
    "clusterroles",
    "customresourcedefinitions",
    "deviceclasses",
    "jobkinds",
    "multikueueclusters",
    "multikueueconfigs",
    "mutatingwebhookconfigurations",
    "namespaces",
    "nodes",
    "persistentvolumes",
    "priorityclasses",
    "resourceflavors",
    "resourceslices",
    "runtimeclasses",
    "validatingadmissionpolicies",
    "validatingadmissionpolicybindings",
    "validatingwebhookconfigurations",
    "workerclusters",
];

#[derive(Clone)]
pub struct Api {
    pub(crate) client: Client,
    namespace: String,
}

impl Api {
    pub(crate) fn new(client: Client) -> Self {
        Self { client, namespace: "default".into() }
    }

    pub fn within(&self, namespace: &str) -> Self {
        Self { client: self.client.clone(), namespace: namespace.into() }
    }

    pub async fn create(&self, object: Value) -> kube::Result<Value> {
        self.post(&resource_of(&object), "", &object).await
    }

    pub async fn dry_run(&self, object: &Value) -> kube::Result<Value> {
        self.call(Method::POST, &(self.path(&resource_of(object), "") + "?dryRun=All"), object)
            .await
    }

    /// For what a [`Value`] cannot hold.
    pub async fn create_from_text(&self, resource: &str, text: String) -> kube::Result<()> {
        let request =
            http::Request::post(self.path(resource, "")).header("content-type", "application/json");
        self.client
            .request_text(request.body(text.into()).map_err(kube::Error::HttpError)?)
            .await
            .map(drop)
    }

    /// A server-side apply.
    pub(crate) async fn apply(&self, object: Value) -> kube::Result<Value> {
        let name = text(&object["metadata"]["name"]);
        let path = self.path(&resource_of(&object), name) + "?fieldManager=testbed&force=true";
        self.send(Method::PATCH, &path, "application/apply-patch+yaml", &object).await
    }

    pub async fn post(&self, resource: &str, name: &str, body: &Value) -> kube::Result<Value> {
        self.call(Method::POST, &self.path(resource, name), body).await
    }

    pub async fn get(&self, resource: &str, name: &str) -> kube::Result<Option<Value>> {
        match self.call(Method::GET, &self.path(resource, name), &Value::Null).await {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// Every state of the namespace's objects that a watch shows, through outages too.
    pub fn watch<K>(&self) -> impl Stream<Item = K> + use<K>
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
        K: Clone + Debug + DeserializeOwned + Send + 'static,
    {
        states(kube::Api::namespaced(self.client.clone(), &self.namespace))
    }

    /// Likewise, in every namespace.
    pub fn watch_everywhere<K>(&self) -> impl Stream<Item = K> + use<K>
    where
        K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
    {
        states(kube::Api::all(self.client.clone()))
    }

    pub async fn text(&self, path: &str) -> kube::Result<String> {
        let request = http::Request::get(path).body(Vec::new());
        self.client.request_text(request.map_err(kube::Error::HttpError)?).await
    }

    pub async fn serves(&self, group_version: &str) -> bool {
        self.client.list_api_group_resources(group_version).await.is_ok()
    }

    pub async fn list(&self, resource: &str, selector: &str) -> kube::Result<Vec<Value>> {
        let path = format!("{}?labelSelector={selector}", self.path(resource, ""));
        let mut list = self.call(Method::GET, &path, &Value::Null).await?;
        serde_json::from_value(list["items"].take()).map_err(kube::Error::SerdeError)
    }

    /// A merge patch. `name` may end in a subresource, such as `/status`.
    pub async fn patch(&self, resource: &str, name: &str, patch: Value) -> kube::Result<Value> {
        self.call(Method::PATCH, &self.path(resource, name), &patch).await
    }

    /// Deletes as kubectl does, with dependents following in the background.
    pub async fn delete(&self, resource: &str, name: &str) -> kube::Result<Value> {
        self.delete_with(resource, name, json!({ "propagationPolicy": "Background" })).await
    }

    pub async fn delete_with(
        &self,
        resource: &str,
        name: &str,
        options: Value,
    ) -> kube::Result<Value> {
        self.call(Method::DELETE, &self.path(resource, name), &options).await
    }

    fn path(&self, resource: &str, name: &str) -> String {
        let (version, plural) = resource.rsplit_once('/').unwrap_or_default();
        let root = if version.contains('/') { "apis" } else { "api" };
        let namespace = format!("/namespaces/{}", self.namespace);
        let scope = if CLUSTER_SCOPED.contains(&plural) { "" } else { &namespace };
        format!("/{root}/{version}{scope}/{plural}/{name}").trim_end_matches('/').into()
    }

    async fn call(&self, method: Method, path: &str, body: &Value) -> kube::Result<Value> {
        let format = if method == Method::PATCH {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        self.send(method, path, format, body).await
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        format: &str,
        body: &Value,
    ) -> kube::Result<Value> {
        let body = if body.is_null() { Vec::new() } else { body.to_string().into() };
        let request =
            http::Request::builder().method(method).uri(path).header("content-type", format);
        self.client.request(request.body(body).map_err(kube::Error::HttpError)?).await
    }
}

pub fn resource_of(object: &Value) -> String {
    let plural =
        ApiResource::from_gvk(&GroupVersionKind::gvk("", "", text(&object["kind"]))).plural;
    format!("{}/{plural}", text(&object["apiVersion"]))
}

fn states<K>(api: kube::Api<K>) -> impl Stream<Item = K> + use<K>
where
    K: Resource + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let states = watcher(api, watcher::Config::default()).default_backoff().applied_objects();
    states.filter_map(async |object| object.ok())
}
