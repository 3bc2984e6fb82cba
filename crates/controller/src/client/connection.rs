//! A client whose connections outlast a load balancer's idle timeout.

use std::time::Duration;

use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt;
use kube::{Client, Config};
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tower::{BoxError, ServiceBuilder};

/// Azure's load balancers forget a connection after four idle minutes, and AWS's after six.
const KEEP_ALIVE: Duration = Duration::from_secs(30);
/// For each connection, of which a worker has dozens. By default it grows to 400 KB.
const MOST_BUFFERED: usize = 64 << 10;

/// With TCP keep-alives, which kube's own client does not send. It has no timeout for reading.
pub fn with_keep_alive(config: Config) -> kube::Result<Client> {
    // The connection to the server is then the proxy's.
    if config.proxy_url.is_some() {
        return config.try_into();
    }
    let _ = aws_lc_rs::default_provider().install_default();
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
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
                .http1_max_buf_size(MOST_BUFFERED)
                .build(config.rustls_https_connector_with_connector(tcp)?),
        );
    Ok(Client::new(service, config.default_namespace))
}
