//! Accepts TLS connections, and tells callers with a trusted certificate from strangers.

use std::{sync::Arc, time::Duration};

use axum::{Extension, Router};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;
use tower::{BoxError, Layer};

use super::tls::Trust;

const HANDSHAKE_DEADLINE: Duration = Duration::from_secs(10);

/// The handlers of `trusted` can extract the caller's `User`.
pub(super) async fn serve(
    mut listener: TcpListener,
    mut trust: watch::Receiver<Option<Arc<Trust>>>,
    trusted: Router,
    strangers: Router,
) {
    loop {
        // This one outlasts errors, such as having no file descriptor left.
        let (socket, _) = axum::serve::Listener::accept(&mut listener).await;
        if let Ok(trust) = trust.wait_for(Option::is_some).await
            && let Some(trust) = trust.clone()
        {
            tokio::spawn(handle(socket, trust, trusted.clone(), strangers.clone()));
        }
    }
}

async fn handle(
    socket: TcpStream,
    trust: Arc<Trust>,
    trusted: Router,
    strangers: Router,
) -> Result<(), BoxError> {
    socket.set_nodelay(true)?;
    let handshake = TlsAcceptor::from(trust.tls.clone()).accept(socket);
    let stream = tokio::time::timeout(HANDSHAKE_DEADLINE, handshake).await??;
    let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
    let (caller, stream) = (certificate.and_then(|it| trust.caller(it)), TokioIo::new(stream));
    let mut http = hyper::server::conn::http1::Builder::new();
    let http = http.timer(TokioTimer::new());
    Ok(match caller {
        Some(user) => {
            let service = TowerToHyperService::new(Extension(user).layer(trusted));
            http.serve_connection(stream, service).with_upgrades().await
        }
        None => {
            http.keep_alive(false)
                .serve_connection(stream, TowerToHyperService::new(strangers))
                .await
        }
    }?)
}
