//! The virtual Node's port. The manager's API server calls it as it would a kubelet, once it has
//! authorized the user for the pod in the manager.

use axum::extract::{Path, Query, Request, State};
use axum::http::{Method, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use axum::{Extension, Router};
use jobferry_api::keys::NODE;
use jobferry_core::{Mirror, Origin, Target};
use k8s_openapi::api::authorization::v1::ResourceAttributes;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde::Deserialize;
use tokio::{net::TcpListener, sync::watch};

pub(crate) use super::node_trust::Certificate;
use super::permissions::{self, User};
use super::remote_pod::RemotePod;
use super::views::{Refusal, Views};
use super::{node_trust, serve};

/// What a kubelet's parameters are called at an API server. No other is passed on.
const RENAMED: [(&str, &str); 4] =
    [("input", "stdin"), ("output", "stdout"), ("error", "stderr"), ("port", "ports")];
const UNCHANGED: [&str; 10] = [
    "command",
    "tty",
    "follow",
    "previous",
    "timestamps",
    "sinceSeconds",
    "sinceTime",
    "tailLines",
    "limitBytes",
    "stream",
];

pub(crate) async fn serve(listener: TcpListener, certificate: Certificate, views: Views) {
    let (publish, trust) = watch::channel(None);
    let stranger = async || {
        (StatusCode::UNAUTHORIZED, "this port needs a client certificate that the manager trusts")
    };
    let router = Router::new()
        .route("/healthz", get("ok"))
        .route("/containerLogs/{namespace}/{pod}/{container}", get(log))
        .route(
            "/exec/{namespace}/{pod}/{container}",
            any(async |s, p, q, r| connect("exec", s, p, q, r).await),
        )
        .route(
            "/attach/{namespace}/{pod}/{container}",
            any(async |s, p, q, r| connect("attach", s, p, q, r).await),
        )
        .route(
            "/portForward/{namespace}/{pod}",
            any(async |s, p, q, r| connect("portforward", s, p, q, r).await),
        )
        .layer(middleware::from_fn_with_state(views.clone(), authorize))
        .with_state(views.clone());
    tokio::join!(
        node_trust::keep(views.manager.server(), certificate, publish),
        serve::serve(listener, trust, router, Router::new().fallback(stranger))
    );
}

/// As with a kubelet, the caller needs `nodes/proxy`. To run anything, it needs `create` on that.
async fn authorize(
    State(views): State<Views>,
    Extension(user): Extension<User>,
    request: Request,
    next: Next,
) -> Result<Response, PlainRefusal> {
    let path = request.uri().path();
    let only_reads = request.method() == Method::GET
        && !["/exec/", "/attach/", "/portForward/"].iter().any(|it| path.starts_with(it));
    let access = ResourceAttributes {
        verb: Some(if only_reads { "get" } else { "create" }.into()),
        resource: Some("nodes".into()),
        subresource: Some("proxy".into()),
        name: Some(NODE.into()),
        ..ResourceAttributes::default()
    };
    permissions::require(views.manager.server(), &user, access).await?;
    Ok(next.run(request).await)
}

#[derive(Deserialize)]
struct Address {
    namespace: String,
    pod: String,
    container: Option<String>,
}

type Parameters = Vec<(String, String)>;

async fn log(
    State(views): State<Views>,
    Path(at): Path<Address>,
    Query(query): Query<Parameters>,
) -> Result<Response, PlainRefusal> {
    Ok(find(&views, &at).await?.log(&translate(query, at)).await?)
}

async fn connect(
    subresource: &str,
    State(views): State<Views>,
    Path(at): Path<Address>,
    Query(query): Query<Parameters>,
    request: Request,
) -> Result<Response, PlainRefusal> {
    Ok(find(&views, &at).await?.connect(subresource, &translate(query, at), request).await?)
}

/// The pod that a mirror or a Pod origin shows. That is read live, since the user was authorized for it just now.
async fn find(
    views: &Views,
    Address { namespace, pod: name, .. }: &Address,
) -> Result<RemotePod, Refusal> {
    let (target, no_mirror) = (Target::typed::<Pod>(Some(namespace), name), || {
        Refusal::not_found(format!(
            "the pod {name} is not one of jobferry's mirrors, so nothing runs behind it"
        ))
    });
    if ![namespace, name].iter().all(|it| Target::typed::<Pod>(None, it).is_safe_in_url()) {
        return Err(no_mirror());
    }
    let pod = views.manager.server().unqueued().get(&target).await;
    let pod = pod.map_err(|error| {
        Refusal(StatusCode::BAD_GATEWAY, format!("cannot read the pod {name}: {error}"))
    })?;
    let pod = pod.ok_or_else(no_mirror)?;
    if let Some(origin) = views.manager.origin(&pod.uid().unwrap_or_default()) {
        return find_copy(views, &origin).await;
    }
    let mirror = Mirror::parse(&pod);
    let origin_uid = mirror.origin_uid().ok_or_else(no_mirror)?;
    let Some(pod_uid) = mirror.pod_uid() else {
        let why = mirror.message().unwrap_or("ContainerCreating");
        return Err(Refusal::bad_request(format!("the pod {name} is waiting to start: {why}")));
    };
    let snapshot = views.snapshot(namespace, origin_uid)?;
    let mut attempts = snapshot.dispatch.iter().flat_map(|dispatch| dispatch.attempts());
    let worker = attempts
        .find(|it| Some(it.number) == mirror.attempt())
        .and_then(|it| snapshot.worker_of(it));
    if let Some(away) = worker.filter(|worker| !worker.link.is_ready()) {
        return Err(Refusal::worker_away("the pod is", away));
    }
    RemotePod::find(views, namespace, origin_uid, pod_uid).await
}

/// The copy of a Pod origin.
async fn find_copy(views: &Views, origin: &Origin) -> Result<RemotePod, Refusal> {
    let (namespace, name, uid) = (origin.namespace(), origin.name(), origin.uid());
    let snapshot = views.snapshot(namespace, uid)?;
    let last = snapshot.dispatch.as_ref().and_then(|dispatch| dispatch.attempts().last());
    if let Some(away) = last.and_then(|it| snapshot.worker_of(it)).filter(|it| !it.link.is_ready())
    {
        return Err(Refusal::worker_away("the pod is", away));
    }
    let mut run = jobferry_core::job_run(&snapshot);
    match run.pods.pop().and_then(|pod| pod.slot.uid) {
        Some(pod_uid) => RemotePod::find(views, namespace, uid, &pod_uid).await,
        None if run.finished => {
            Err(Refusal::not_found(format!("the pod {name} is no longer on its worker")))
        }
        None => {
            Err(Refusal::bad_request(format!("the pod {name} is waiting to start: {}", run.reason)))
        }
    }
}

fn translate(query: Parameters, at: Address) -> Vec<(&'static str, String)> {
    let names = || RENAMED.into_iter().chain(UNCHANGED.map(|name| (name, name)));
    let known = query
        .into_iter()
        .filter_map(|(key, value)| Some((names().find(|it| it.0 == key)?.1, value)));
    known.chain(at.container.map(|container| ("container", container))).collect()
}

/// An API server shows the user a kubelet's words only if they are plain text, with one of a few codes.
struct PlainRefusal(Refusal);

impl From<Refusal> for PlainRefusal {
    fn from(refusal: Refusal) -> Self {
        Self(refusal)
    }
}

impl IntoResponse for PlainRefusal {
    fn into_response(self) -> Response {
        let Self(Refusal(code, message)) = self;
        let code = match code {
            StatusCode::FORBIDDEN => code,
            StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND => StatusCode::BAD_REQUEST,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        (code, message).into_response()
    }
}
