//! Stands between one test's controller and a real API server. It records the calls, injects
//! faults, and hides other tests' objects. Unless a test says otherwise, every answer is the server's.

mod call;
mod faults;

use std::sync::Arc;

use anyhow::{Result, bail};
pub use call::{Call, SCOPE_LABEL};
use faults::Rules;
pub use faults::{Fault, Injection};
use futures::{AsyncBufReadExt, TryStreamExt};
use http::{Request, Response};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::{Bytes, Frame, Incoming};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::Cluster;

type Body = UnsyncBoxBody<Bytes, anyhow::Error>;

pub struct Proxy {
    pub port: u16,
    relay: Arc<Relay>,
    _listener: AbortOnDropHandle<()>,
}

struct Relay {
    upstream: kube::Client,
    scope: String,
    rules: Rules,
    calls: Mutex<Vec<Call>>,
    connections: Mutex<CancellationToken>,
    rewrite: Mutex<Option<fn(&mut Value)>>,
}

impl Proxy {
    /// Lists and watches show only the namespace `scope`, and objects labelled with it. An empty
    /// scope hides nothing.
    pub async fn start(cluster: &Cluster, scope: &str) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let port = listener.local_addr()?.port();
        let relay = Arc::new(Relay {
            upstream: cluster.client("")?,
            scope: scope.into(),
            rules: Rules::default(),
            calls: Mutex::default(),
            connections: Mutex::default(),
            rewrite: Mutex::default(),
        });
        let (tls, served) = (TlsAcceptor::from(cluster.ground.pki.serving.clone()), relay.clone());
        let listener = tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let cut = served.connections.lock().clone();
                tokio::spawn(
                    cut.run_until_cancelled_owned(served.clone().serve(tls.clone(), socket)),
                );
            }
        });
        Ok(Self { port, relay, _listener: AbortOnDropHandle::new(listener) })
    }

    pub fn inject(
        &self,
        fault: Fault,
        applies_to: impl Fn(&Call) -> bool + Send + Sync + 'static,
    ) -> Injection {
        self.relay.rules.add(fault, Box::new(applies_to))
    }

    /// Edits every watch event from now on, to show what a server of another version would send.
    pub fn rewrite(&self, edit: fn(&mut Value)) {
        *self.relay.rewrite.lock() = Some(edit);
    }

    /// Nothing gets through either way, and no connection closes. What was sent arrives afterwards.
    pub fn partition(&self) -> [Injection; 2] {
        [Fault::Delay, Fault::Mute].map(|fault| self.inject(fault, |_| true))
    }

    /// Closes every open connection.
    pub fn cut(&self) {
        std::mem::take(&mut *self.relay.connections.lock()).cancel();
    }

    pub fn calls(&self) -> Vec<Call> {
        self.relay.calls.lock().clone()
    }
}

impl Relay {
    async fn serve(self: Arc<Self>, tls: TlsAcceptor, socket: TcpStream) -> Result<()> {
        socket.set_nodelay(true)?;
        let stream = TokioIo::new(tls.accept(socket).await?);
        // In a task of its own, a request goes on when its sender has gone.
        let service = hyper::service::service_fn(|request| {
            let answer = tokio::spawn(self.clone().answer(request));
            async { answer.await? }
        });
        Ok(hyper::server::conn::http1::Builder::new().serve_connection(stream, service).await?)
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Body>> {
        let (mut head, body) = request.into_parts();
        let body = String::from_utf8(body.collect().await?.to_bytes().into())?;
        let is_of_account = head
            .headers
            .get(http::header::AUTHORIZATION)
            .is_some_and(|it| it.as_bytes().contains(&b'.'));
        let call = Call {
            method: head.method.clone(),
            uri: head.uri.clone(),
            body,
            is_of_account,
            code: None,
        };
        let number = {
            let mut calls = self.calls.lock();
            calls.push(call.clone());
            calls.len() - 1
        };

        let rule = self.rules.hit(&call, |fault| fault != Fault::Mute);
        match &rule {
            Some(rule) if rule.fault == Fault::Delay => rule.lifted.cancelled().await,
            Some(rule) if let Fault::Refuse(code) = rule.fault => return refusal(code),
            _ => {}
        }
        head.uri = call.narrowed(&self.scope).parse()?;
        head.headers.remove(http::header::HOST);
        let mut response = self
            .upstream
            .send(Request::from_parts(head, call.body.clone().into_bytes().into()))
            .await?;
        self.calls.lock()[number].code = Some(response.status().as_u16());
        if rule.is_some_and(|rule| rule.fault == Fault::LoseReply) {
            bail!("the reply is lost");
        }
        response.headers_mut().remove(http::header::CONTENT_LENGTH);
        Ok(response.map(|body| self.pass_on(call, body)))
    }

    /// Line by line, since a watch sends one event on each.
    fn pass_on(self: Arc<Self>, call: Call, body: kube::client::Body) -> Body {
        let lines =
            body.into_data_stream().map_err(std::io::Error::other).into_async_read().lines();
        let frames = lines.and_then(move |mut line| {
            let muted = self.rules.hit(&call, |fault| fault == Fault::Mute);
            if let Some(edit) = self.rewrite.lock().filter(|_| call.is_watch())
                && let Ok(mut event) = serde_json::from_str(&line)
            {
                edit(&mut event);
                line = event.to_string();
            }
            async move {
                if let Some(rule) = muted {
                    rule.lifted.cancelled().await;
                }
                Ok(Frame::data(Bytes::from(line + "\n")))
            }
        });
        StreamBody::new(frames.err_into()).boxed_unsync()
    }
}

fn refusal(code: u16) -> Result<Response<Body>> {
    let status =
        json!({ "kind": "Status", "status": "Failure", "code": code, "message": "injected fault" });
    let body = Full::from(status.to_string()).map_err(|never| match never {});
    Ok(Response::builder().status(code).body(body.boxed_unsync())?)
}
