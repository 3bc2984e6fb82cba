//! Calls to a pod that last for as long as the user likes. Only their beginning has a deadline.

use futures::Stream;
use http::{HeaderMap, Method, Response, StatusCode};
use hyper::{body::Bytes, upgrade::Upgraded};
use jobferry_core::Target;
use kube::{client::Body, core::Status};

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
        let request = request.body(Body::empty()).map_err(kube::Error::HttpError)?;
        let answer = async {
            let response = self.client.send(request).await?;
            let code = response.status();
            if code == expected {
                return Ok(response);
            }
            let body = response.into_body().collect_bytes().await?;
            // A kubelet's refusal comes as plain text.
            let plain = |_| Status::failure(String::from_utf8_lossy(&body).trim(), "");
            let status = serde_json::from_slice(&body).unwrap_or_else(plain);
            Err(CallError::Answered(status.with_code(code.as_u16()).boxed()))
        };
        tokio::time::timeout(CALL_DEADLINE, answer)
            .await
            .map_err(|_| CallError::TimedOut(CALL_DEADLINE))?
    }
}
