//! Events on origins. They are a courtesy: nothing waits for one, and a lost one is not repeated.

use jiff::Timestamp;
use jobferry_api::keys;
use jobferry_core::{Notice, Origin, Request, Target};
use k8s_openapi::api::core::v1::Event;
use serde_json::json;

use crate::client::Server;

pub(crate) async fn publish(server: Server, origin: Origin, notice: Notice) {
    let (namespace, name, resource) = (origin.namespace(), origin.name(), &origin.kind.resource);
    let Notice { warning, reason, message } = notice;
    tracing::info!(kind = resource.kind, namespace, name, reason, "{message}");

    let now = format!("{:.0}", Timestamp::now());
    let event = json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": { "generateName": jobferry_core::dispatch_name(name, "") },
        "involvedObject": {
            "apiVersion": resource.api_version,
            "kind": resource.kind,
            "namespace": namespace,
            "name": name,
            "uid": origin.uid(),
        },
        "type": if warning { "Warning" } else { "Normal" },
        "reason": reason,
        "message": message,
        "source": { "component": "jobferry" },
        "reportingComponent": keys::CONTROLLER,
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    });
    let events = Target::typed::<Event>(Some(namespace), "");
    if let Err(error) = server.write(&events, &Request::Create(event)).await {
        tracing::warn!(namespace, name, %error, "cannot publish an Event");
    }
}
