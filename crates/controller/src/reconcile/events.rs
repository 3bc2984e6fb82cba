//! Events on origins. They are a courtesy: nothing waits for one, and a lost one is not repeated.

use jiff::Timestamp;
use jobferry_core::{Notice, Origin, Request, Target};
use k8s_openapi::api::core::v1::Event;
use serde_json::json;

use crate::client::Server;

pub(crate) async fn publish(server: Server, origin: Origin, notice: Notice) {
    let (namespace, name, kind) = (origin.namespace(), origin.name(), &origin.kind.resource.kind);
    tracing::info!(kind, namespace, name, reason = notice.reason, "{}", notice.message);

    let mut event = notice.event(&origin.target(), origin.uid(), Timestamp::now());
    event["metadata"] = json!({ "generateName": jobferry_core::dispatch_name(name, "") });
    let events = Target::typed::<Event>(Some(namespace), "");
    if let Err(error) = server.write(&events, &Request::Create(event)).await {
        tracing::warn!(namespace, name, %error, "cannot publish an Event");
    }
}
