//! `jobferry exec`: reaches any pod of a job, whether or not it has a mirror.

use axum::extract::{Path, Query, Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use k8s_openapi::api::authorization::v1::ResourceAttributes;
use percent_encoding::percent_decode_str;

use super::permissions::{self, User};
use super::remote_pod::RemotePod;
use super::views::{Refusal, Views};

const PARAMETERS: [&str; 5] = ["command", "stdin", "stdout", "stderr", "tty"];

pub(super) async fn connect(
    State(views): State<Views>,
    Path((namespace, uid)): Path<(String, String)>,
    Query(mut query): Query<Vec<(String, String)>>,
    request: Request,
) -> Result<Response, Refusal> {
    let Some(node) = &views.manager.node else {
        return Err(Refusal::bad_request(
            "exec is off; an administrator turns it on with the chart's node.enabled",
        ));
    };
    let find = |name| query.iter().find(|(key, _)| key == name).map(|(_, value)| value.clone());
    let (pod_uid, container) = (find("pod").unwrap_or_default(), find("container"));
    let pod = RemotePod::find(&views, &namespace, &uid, &pod_uid).await?;

    // The API server has checked only jobruns/exec, and for a WebSocket perhaps only the verb `get`.
    let mirror = node.pods.get_all(&uid).into_iter().find(|it| it.pod_uid() == Some(&pod_uid));
    let access = ResourceAttributes {
        verb: Some("create".into()),
        resource: Some("pods".into()),
        subresource: Some("exec".into()),
        namespace: Some(namespace),
        name: Some(mirror.as_ref().map_or(&*pod.target.name, |it| it.name()).into()),
        ..ResourceAttributes::default()
    };
    let user = user(request.headers())
        .ok_or(Refusal(StatusCode::UNAUTHORIZED, "no user is named".into()))?;
    permissions::require(views.manager.server(), &user, access).await?;

    query.retain(|(key, _)| PARAMETERS.contains(&&**key));
    query.push(("container".into(), pod.container(container).await?));
    pod.connect("exec", &query, request).await
}

/// Whom the API server has authenticated.
fn user(headers: &HeaderMap) -> Option<User> {
    let values = |name: &str| -> Vec<String> {
        headers
            .get_all(name)
            .iter()
            .map(|it| String::from_utf8_lossy(it.as_bytes()).into())
            .collect()
    };
    let extra = headers.keys().filter_map(|name| {
        let key = percent_decode_str(name.as_str().strip_prefix("x-remote-extra-")?);
        Some((key.decode_utf8_lossy().into(), values(name.as_str())))
    });
    Some(User {
        name: values("x-remote-user").pop()?,
        groups: values("x-remote-group"),
        extra: extra.collect(),
    })
}
