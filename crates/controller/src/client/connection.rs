//! A client whose connections outlast a load balancer's idle timeout, and one whose credentials can
//! be replaced while it is in use.

use std::{sync::Arc, time::Duration};

use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt;
use kube::{Client, Config};
use parking_lot::RwLock;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tower::{BoxError, ServiceBuilder};

/// Azure's load balancers forget a connection after four idle minutes, and AWS's after six.
const KEEP_ALIVE: Duration = Duration::from_secs(30);

/// With TCP keep-alives, which kube's own client does not send. It has no timeout for reading.
pub fn with_keep_alive(config: Config) -> kube::Result<Client> {
    // The connection to the server is then the proxy's.
    if config.proxy_url.is_some() {
        return config.try_into();
    }
    let _ = aws_lc_rs::default_provider().install_default();
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_connect_timeout(config.connect_timeout);
    tcp.set_keepalive(Some(KEEP_ALIVE));
    tcp.set_keepalive_interval(Some(KEEP_ALIVE));
    let mut http = legacy::Builder::new(TokioExecutor::new());
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(
            http.pool_timer(TokioTimer::new())
                .build(config.rustls_https_connector_with_connector(tcp)?),
        );
    Ok(Client::new(service, config.default_namespace))
}

/// Sends each request with the client that it has at that moment.
#[derive(Clone)]
pub(crate) struct Renewable(Arc<RwLock<Client>>);

impl Renewable {
    pub(crate) fn new(client: Client) -> Self {
        Self(Arc::new(client.into()))
    }

    pub(crate) fn client(&self) -> Client {
        let current = self.0.clone();
        let service = tower::service_fn(move |request| {
            let client = current.read().clone();
            async move { client.send(request).await }
        });
        Client::new(service, "default")
    }

    pub(crate) fn renew(&self, client: Client) {
        *self.0.write() = client;
    }
}
