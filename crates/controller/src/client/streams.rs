//! Calls to a pod that last for as long as the user likes. Only their beginning has a deadline.

use futures::Stream;
use http::{HeaderMap, Method, Response, StatusCode};
use hyper::{body::Bytes, upgrade::Upgraded};
use jobferry_core::Target;
use kube::client::Body;

use super::error::{CallError, CallResult};
use super::server::{CALL_DEADLINE, Server, path};

impl Server {
    pub(crate) async fn stream_log(
        &self,
        pod: &Target,
        query: &str,
    ) -> CallResult<impl Stream<Item = kube::Result<Bytes>> + use<>> {
        let request = http::Request::get(format!("{}/log?{query}", path(pod)));
        let log = self.open(request, StatusCode::OK).await?.into_body();
        Ok(http_body_util::BodyDataStream::new(log))
    }

    /// Switches to the protocol that `headers` ask for. `path_and_query` begins with the subresource.
    pub(crate) async fn upgrade(
        &self,
        pod: &Target,
        path_and_query: &str,
        (method, headers): (Method, HeaderMap),
    ) -> CallResult<(HeaderMap, Upgraded)> {
        let mut request =
            http::Request::builder().method(method).uri(format!("{}/{path_and_query}", path(pod)));
        request.headers_mut().into_iter().for_each(|own| own.clone_from(&headers));
        let mut response = self.open(request, StatusCode::SWITCHING_PROTOCOLS).await?;
        let connection =
            hyper::upgrade::on(&mut response).await.map_err(kube::Error::HyperError)?;
        Ok((response.into_parts().0.headers, connection))
    }

    async fn open(
        &self,
        request: http::request::Builder,
        expected: StatusCode,
    ) -> CallResult<Response<Body>> {
        let response = self.respond(request, CALL_DEADLINE).await?;
        match response.status() {
            code if code == expected => Ok(response),
            code => {
                Err(CallError::refused(code.as_u16(), format!("the answer was {code}").as_bytes()))
            }
        }
    }
}
