//! One cluster, as a test and its controller see it.

use std::ops::Deref;

use jobferry_testbed::{Api, Cluster, Hook, Proxy, SCOPE_LABEL, Webhook};

use super::*;

/// One cluster, as one test sees it. It derefs to an administrator's client in the test's namespace.
pub(crate) struct Site {
    pub cluster: &'static Cluster,
    /// The name of the test's WorkerCluster for it.
    pub name: String,
    pub proxy: Proxy,
    namespace: String,
    api: Api,
}

impl Deref for Site {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Site {
    pub(super) async fn open(cluster: &'static Cluster, id: &str) -> Self {
        Self {
            cluster,
            name: format!("{id}-{}", cluster.name),
            proxy: Proxy::start(cluster, id).await.unwrap(),
            namespace: id.into(),
            api: cluster.admin().unwrap().within(id),
        }
    }

    /// Creates the test's namespace, whose pods run only on the test's nodes.
    pub(crate) async fn create_namespace(&self) {
        let namespace = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": self.namespace } });
        let own_nodes = format!("{SCOPE_LABEL}={}", self.namespace);
        self.add(
            namespace.with_annotation("scheduler.alpha.kubernetes.io/node-selector", &own_nodes),
        )
        .await;
        self.until("v1/serviceaccounts", "default", |_| true).await;
    }

    pub(crate) fn node(&self, name: &str, labels: Value, cpu: &str) -> Value {
        let node =
            jobferry_testbed::node(&format!("{}-{name}", self.namespace), labels, cpu, "256Gi");
        node.with_label(SCOPE_LABEL, &self.namespace)
    }

    pub(crate) async fn add_node(&self, name: &str, labels: Value, cpu: &str) {
        self.add(self.node(name, labels, cpu)).await;
    }

    pub(crate) fn device_class(&self, name: &str, selector: &str) -> Value {
        let spec = json!({ "selectors": [{ "cel": { "expression": selector } }] });
        object("resource.k8s.io/v1", "DeviceClass", name, spec)
            .with_label(SCOPE_LABEL, &self.namespace)
    }

    /// Gives a claim a volume, as a provisioner would.
    pub(crate) async fn bind(&self, claim: &str) {
        let name = format!("{}-{claim}", self.namespace);
        let volume = json!({ "accessModes": ["ReadWriteOnce"], "capacity": { "storage": "1Gi" }, "hostPath": { "path": "/data" } });
        self.add(object("v1", "PersistentVolume", &name, volume)).await;
        self.until(CLAIMS, claim, |_| true).await;
        let bound = json!({}).with_annotation("pv.kubernetes.io/bind-completed", "yes");
        self.edit(CLAIMS, claim, bound.with_spec(json!({ "volumeName": name }))).await;
    }

    pub(crate) async fn add_claim(&self, name: &str) {
        self.add(object("v1", "PersistentVolumeClaim", name, claim_spec())).await;
        self.bind(name).await;
    }

    /// A webhook that edits each new object of `resource` in the test's namespace.
    pub(crate) async fn mutate(&self, resource: &'static str, edit: fn(Value) -> Value) -> Webhook {
        let hook = Hook::in_namespace(&self.namespace, resource, &["CREATE"]);
        let admit = move |mut request: Value| async move { Ok(edit(request["object"].take())) };
        Webhook::start(self.cluster, hook, admit).await.unwrap()
    }

    /// A worker's kubeconfig, by way of the proxy.
    pub(crate) async fn kubeconfig(&self) -> String {
        let token = self.cluster.token("jobferry-system", "jobferry-worker").await.unwrap();
        self.cluster.kubeconfig_for(self.proxy.port, &token)
    }

    pub(crate) async fn add(&self, object: Value) -> Value {
        self.create(object).await.unwrap()
    }

    pub(crate) async fn edit(&self, resource: &str, name: &str, patch: Value) -> Value {
        self.patch(resource, name, patch).await.unwrap()
    }

    pub(crate) async fn edit_spec(&self, resource: &str, name: &str, spec: Value) -> Value {
        self.edit(resource, name, json!({ "spec": spec })).await
    }

    pub(crate) async fn remove(&self, resource: &str, name: &str) {
        self.delete(resource, name).await.unwrap();
    }

    pub(crate) async fn read(&self, resource: &str, name: &str) -> Value {
        self.get(resource, name).await.unwrap().unwrap_or_else(|| panic!("no {resource} {name}"))
    }

    pub(crate) async fn all(&self, resource: &str) -> Vec<Value> {
        self.list(resource, "").await.unwrap()
    }

    pub(crate) async fn until(
        &self,
        resource: &str,
        name: &str,
        holds: impl Fn(&Value) -> bool,
    ) -> Value {
        let what = format!("{resource} {name} on {} to be as expected", self.cluster.name);
        eventually(&what, async || self.get(resource, name).await.unwrap().filter(&holds)).await
    }

    pub(crate) async fn until_none(&self, resource: &str) {
        let what = format!("no {resource} on {}", self.cluster.name);
        eventually(&what, async || self.all(resource).await.is_empty().then_some(())).await;
    }

    /// Waits until exactly `count` pods of `origin` run and are not being deleted. Sorted by name.
    pub(crate) async fn running_pods(&self, origin: &Value, count: usize) -> Vec<Value> {
        let selector = format!("jobferry.dev/origin-uid={}", uid(origin));
        eventually(&format!("{count} running pods on {}", self.cluster.name), async || {
            let mut pods = self.list(PODS, &selector).await.unwrap();
            pods.retain(|p| {
                p["status"]["phase"] == "Running" && p["metadata"]["deletionTimestamp"].is_null()
            });
            (pods.len() == count).then_some(pods)
        })
        .await
    }

    pub(crate) async fn running_pod(&self, origin: &Value) -> Value {
        self.running_pods(origin, 1).await.remove(0)
    }

    pub(crate) async fn exit(&self, pod: &Value, code: i32) {
        jobferry_testbed::exit_pod(self, pod, code).await.unwrap();
    }

    /// Publishes a Warning Event about the pod, as its kubelet would.
    pub(crate) async fn warn(&self, pod: &Value, reason: &str, message: &str) {
        let about = json!({ "apiVersion": "v1", "kind": "Pod", "namespace": self.namespace, "name": name(pod), "uid": uid(pod) });
        self.add(json!({
            "apiVersion": "v1", "kind": "Event", "metadata": { "generateName": "warning-" }, "type": "Warning",
            "involvedObject": about, "reason": reason, "message": message, "source": { "component": "kubelet" },
        })).await;
    }

    /// The controller's writes to `resource` in this cluster.
    pub(crate) fn writes(&self, resource: &str) -> Vec<Call> {
        self.proxy
            .calls()
            .into_iter()
            .filter(|call| call.is_write() && call.resource() == resource)
            .collect()
    }

    /// Waits for the controller's next two probes, which is at least five seconds of its life.
    pub(crate) async fn two_probes(&self) {
        let probes =
            || self.proxy.calls().iter().filter(|call| call.uri.path() == "/readyz").count();
        let before = probes();
        eventually("two probes", async || (probes() >= before + 2).then_some(())).await;
    }

    /// Makes the API server refuse writes to `resource` in the test's namespace unless `rule` holds.
    /// It returns once `refused`, a write that the rule forbids, is refused.
    pub(crate) async fn enforce(
        &self,
        resource: &str,
        rule: &str,
        message: &str,
        refused: impl AsyncFn() -> bool,
    ) {
        let object = |kind, spec| {
            let metadata = json!({ "name": self.namespace });
            json!({ "apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": metadata, "spec": spec })
        };
        let constraints = json!({
            "namespaceSelector": { "matchLabels": { "kubernetes.io/metadata.name": self.namespace } },
            "resourceRules": [{
                "apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": [resource],
            }],
        });
        let policy = json!({ "matchConstraints": constraints, "validations": [{ "expression": rule, "message": message }] });
        self.add(object("ValidatingAdmissionPolicy", policy)).await;
        let binding = json!({ "policyName": self.namespace, "validationActions": ["Deny"] });
        self.add(object("ValidatingAdmissionPolicyBinding", binding)).await;
        eventually("the policy to be in force", async || refused().await.then_some(())).await;
    }

    pub(crate) async fn stop_enforcing(&self) {
        self.remove(
            "admissionregistration.k8s.io/v1/validatingadmissionpolicybindings",
            &self.namespace,
        )
        .await;
    }

    pub(super) fn dump(&self, namespaced: &str, cluster_scoped: &str) {
        let scope = format!("{SCOPE_LABEL}={}", self.namespace);
        for args in [
            ["get", namespaced, "-n", &self.namespace, "-o", "yaml"],
            ["get", cluster_scoped, "-l", &scope, "-o", "yaml"],
            ["get", "pods,events", "-n", &self.namespace, "-o", "wide"],
        ] {
            let output = self.cluster.kubectl_command(&args).output().map(|output| output.stdout);
            let output = String::from_utf8_lossy(output.as_deref().unwrap_or_default());
            eprintln!("--- {}: kubectl {}\n{output}", self.cluster.name, args.join(" "));
        }
        eprintln!("--- {}: the controller's last calls", self.cluster.name);
        self.proxy.calls().iter().rev().take(30).rev().for_each(|call| eprintln!("{call}"));
    }
}
