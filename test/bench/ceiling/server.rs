//! As much of an API server's HTTP as the controller uses in a plain life.

use std::{collections::HashMap, convert::Infallible, sync::Arc};

use anyhow::Result;
use axum::body::{Body, Bytes};
use axum::http::{Method, Request, Response};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use jobferry_testbed::text;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use super::lives::Lives;

/// Serves the cluster with this number, which is 0 for the manager.
pub(super) async fn serve(
    listener: TcpListener,
    tls: TlsAcceptor,
    lives: Arc<Mutex<Lives>>,
    cluster: usize,
) -> Result<()> {
    loop {
        let ((socket, _), tls, lives) = (listener.accept().await?, tls.clone(), lives.clone());
        socket.set_nodelay(true)?;
        tokio::spawn(async move {
            let service = hyper::service::service_fn(|request: Request<Incoming>| async {
                let (head, body) = request.into_parts();
                let body = axum::body::to_bytes(Body::new(body), usize::MAX).await?;
                answer(&mut lives.lock(), cluster, Request::from_parts(head, body))
            });
            let stream = TokioIo::new(tls.accept(socket).await?);
            anyhow::Ok(
                hyper::server::conn::http1::Builder::new()
                    .serve_connection(stream, service)
                    .await?,
            )
        });
    }
}

fn answer(lives: &mut Lives, cluster: usize, request: Request<Bytes>) -> Result<Response<Body>> {
    let segments = Vec::from_iter(request.uri().path().split('/').skip(1));
    let rest = match segments[..] {
        ["readyz"] => return Ok(Response::new("ok".into())),
        ["version"] => return Ok(whole(json!({ "gitVersion": "v1.34.3" }))),
        ["apis"] => return Ok(whole(discovery())),
        ["api", _, ref rest @ ..] | ["apis", _, _, ref rest @ ..] => rest,
        _ => &[],
    };
    let (namespace, plural, name) = match *rest {
        ["namespaces", namespace, plural, ref rest @ ..] => {
            (Some(namespace), plural, rest.first().copied())
        }
        [plural, ref rest @ ..] => (None, plural, rest.first().copied()),
        [] => return refusal(404, ""),
    };
    let (store, within) = (&mut lives.stores[cluster], namespace.unwrap_or_default());
    let stored = name.and_then(|name| store.get(plural, within, name));
    let object = match (request.method(), name, stored) {
        (&Method::GET, None, _) => return read_all(lives, cluster, plural, namespace, &request),
        (_, Some(name), None) => return refusal(404, name),
        (&Method::GET, _, Some(stored)) => return Ok(whole(stored.clone())),
        (&Method::PATCH, Some(name), Some(stored)) => {
            let patch: json_patch::Patch = serde_json::from_slice(request.body())?;
            let is_stale = |change: &json_patch::PatchOperation| {
                matches!(change, json_patch::PatchOperation::Add(add)
                    if add.path == "/metadata/resourceVersion" && add.value != stored["metadata"]["resourceVersion"])
            };
            if patch.iter().any(is_stale) {
                return refusal(409, name);
            }
            let mut object = store.take(plural, within, name).unwrap();
            json_patch::patch(&mut object, &patch)?;
            object
        }
        _ if plural == "events" => {
            lives.writes += 1;
            return Ok(Response::new(request.into_body().into()));
        }
        _ => serde_json::from_slice(request.body())?,
    };
    Ok(Response::new(lives.write(cluster, plural, within, object).into()))
}

fn read_all(
    lives: &mut Lives,
    cluster: usize,
    plural: &str,
    namespace: Option<&str>,
    request: &Request<Bytes>,
) -> Result<Response<Body>> {
    let query: HashMap<String, String> =
        serde_urlencoded::from_str(request.uri().query().unwrap_or_default())?;
    // Nothing here is a Pod's copy, or a namespace that jobferry has made.
    let selects_none = query
        .get("labelSelector")
        .is_some_and(|it| it.contains("pod-set=") || plural == "namespaces");
    let (store, plural) = (&mut lives.stores[cluster], Some(plural).filter(|_| !selects_none));
    if !query.contains_key("watch") {
        return Ok(Response::new(store.list(plural, namespace).into()));
    }
    let mut events =
        store.watch(plural.unwrap_or_default(), namespace, query["resourceVersion"].parse()?);
    let events = futures::stream::poll_fn(move |task| {
        events.poll_recv(task).map(|it| it.map(Ok::<_, Infallible>))
    });
    Ok(Response::new(Body::from_stream(events)))
}

fn discovery() -> Value {
    let groups = ["batch/v1/jobs", "scheduling.k8s.io/v1/priorityclasses"].map(|resource| {
        let parts = Vec::from_iter(resource.split('/').map(Value::from));
        json!({ "metadata": { "name": text(&parts[0]) }, "versions": [{ "version": parts[1], "resources": [{ "resource": parts[2] }] }] })
    });
    json!({ "items": groups })
}

fn whole(object: Value) -> Response<Body> {
    Response::new(object.to_string().into())
}

fn refusal(code: u16, name: &str) -> Result<Response<Body>> {
    let status =
        json!({ "kind": "Status", "status": "Failure", "code": code, "details": { "name": name } });
    Ok(Response::builder().status(code).body(status.to_string().into())?)
}
