use k8s_openapi::api::node::v1::RuntimeClass;
use serde_json::Value;

use crate::{Presence, Snapshot, Target, Worker, copy::overrides, json};

/// Adds to a template what the worker's admission will add to its pods.
pub(crate) fn apply(snapshot: &Snapshot, worker: &Worker, template: &mut Value) {
    let Some(name) = template["spec"]["runtimeClassName"].as_str() else { return };
    if let Presence::Present(class) =
        snapshot.find_on(worker, &Target::typed::<RuntimeClass>(None, name))
    {
        let scheduling = &class.data["scheduling"];
        overrides::add_scheduling(
            template,
            &scheduling["nodeSelector"],
            &scheduling["tolerations"],
        );
        json::set(template, "/spec/overhead", class.data["overhead"]["podFixed"].clone());
    }
}
