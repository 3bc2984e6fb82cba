//! Accepts connections, and answers only the manager's API server.

use std::{sync::Arc, time::Duration};

use axum::{Router, http::StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;
use tower::BoxError;

use super::{routes, trust, trust::Trust, views::Refusal, views::Views};

const HANDSHAKE_DEADLINE: Duration = Duration::from_secs(10);

pub(crate) async fn serve(mut listener: TcpListener, views: Views) {
    let (publish, mut trust) = watch::channel(None);
    tokio::spawn(trust::keep(views.manager.clone(), publish));
    let router = routes::router(views);
    loop {
        // This one outlasts errors, such as having no file descriptor left.
        let (socket, _) = axum::serve::Listener::accept(&mut listener).await;
        if let Ok(trust) = trust.wait_for(Option::is_some).await
            && let Some(trust) = trust.clone()
        {
            tokio::spawn(handle(socket, trust, router.clone()));
        }
    }
}

async fn handle(socket: TcpStream, trust: Arc<Trust>, router: Router) -> Result<(), BoxError> {
    socket.set_nodelay(true)?;
    let handshake = TlsAcceptor::from(trust.tls.clone()).accept(socket);
    let stream = tokio::time::timeout(HANDSHAKE_DEADLINE, handshake).await??;
    let caller = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
    let is_trusted = caller.is_some_and(|caller| trust.is_aggregator(caller));
    let refuse = async || {
        Refusal(StatusCode::FORBIDDEN, "only the manager's API server may call this port".into())
    };
    let router = if is_trusted { router } else { Router::new().fallback(refuse) };
    let mut http = hyper::server::conn::http1::Builder::new();
    let http = http.timer(TokioTimer::new()).keep_alive(is_trusted);
    Ok(http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)).await?)
}
