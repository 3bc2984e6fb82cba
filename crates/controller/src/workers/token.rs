//! Renews a worker's ServiceAccount token with the token itself, before it expires.

use std::time::Duration;

use base64::prelude::*;
use jiff::Timestamp;
use jobferry_core::{Request, Target};
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::json;

use super::connector::{Connector, Settings};
use crate::client::{CallError, CallResult, Server, kubeconfig::read_kubeconfig};
use crate::manager::Manager;
use crate::metrics::Lifetime;

/// A token is renewed half-way through its life, and while it still has this many seconds.
const LEAST_LEFT: i64 = 15 * 60;
const SHORTEST_LIFE: i64 = 60 * 60;
const CHECK_EVERY: Duration = Duration::from_secs(30);

/// A JSON Web Token, with what it says of itself. Only the worker needs to believe that.
pub(super) struct Token<'a>(&'a str, Claims);

#[derive(Deserialize)]
struct Claims {
    exp: i64,
    iat: i64,
    sub: String,
}

impl<'a> Token<'a> {
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        let claims = BASE64_URL_SAFE_NO_PAD.decode(text.split('.').nth(1)?).ok()?;
        Some(Self(text, serde_json::from_slice(&claims).ok()?))
    }

    pub(super) fn lifetime(&self) -> Lifetime {
        let Claims { exp, iat, .. } = self.1;
        let due = exp.saturating_sub((exp.saturating_sub(iat) / 2).max(LEAST_LEFT));
        let [ends, renewal_due] = [exp, due].map(|at| Timestamp::from_second(at).ok());
        Lifetime { ends, renewal_due }
    }

    /// The new token goes into the Secret, from where every replica takes it.
    pub(super) async fn keep_fresh(&self, worker: &Server, of: &Settings, connector: &Connector) {
        let mut leadership = connector.leadership.changes.subscribe();
        loop {
            if self.lifetime().renewal_due.is_some_and(|due| due < Timestamp::now())
                && may_renew(connector, &worker.name)
                && let Err(error) = self.renew(worker, of, &connector.manager).await
            {
                tracing::warn!(worker = &*worker.name, %error, "cannot renew the token");
            }
            let _ = tokio::time::timeout(CHECK_EVERY, leadership.changed()).await;
        }
    }

    async fn renew(&self, worker: &Server, of: &Settings, manager: &Manager) -> CallResult<()> {
        let Self(old, Claims { exp, iat, sub }) = self;
        let account = sub.strip_prefix("system:serviceaccount:").and_then(|it| it.split_once(':'));
        let Some(((namespace, name), stored)) = account.zip(of.secret.as_ref()) else {
            return Ok(());
        };
        let account = Target::typed::<ServiceAccount>(Some(namespace), name);
        let new =
            worker.request_token(&account, exp.saturating_sub(*iat).max(SHORTEST_LIFE)).await?;
        let kubeconfig = encoding_rs::UTF_8.decode(&of.kubeconfig).0.replace(old, &new);
        let path = format!("/data/{}", stored.key);
        // The test leaves alone a kubeconfig that someone has replaced meanwhile.
        let patch = json!([
            { "op": "test", "path": path, "value": BASE64_STANDARD.encode(&of.kubeconfig) },
            { "op": "replace", "path": path, "value": BASE64_STANDARD.encode(kubeconfig) },
        ]);
        let secret = Target::typed::<Secret>(Some(&manager.installation.namespace), &stored.name);
        let request = Request::Patch(serde_json::from_value(patch).map_err(CallError::Unreadable)?);
        manager.server().write(&secret, &request).await.map_err(|error| error.about(&secret))?;
        tracing::info!(worker = &*worker.name, "renewed the token");
        Ok(())
    }
}

/// When a token expires, if it says so.
pub fn token_expiry(token: &str) -> Option<Timestamp> {
    Token::parse(token)?.lifetime().ends
}

/// Whether two kubeconfigs differ only in their tokens, which are one account's.
pub(super) fn is_renewal(old: &[u8], new: &[u8]) -> bool {
    let without_token = |kubeconfig: &[u8]| {
        let token = read_kubeconfig(kubeconfig).ok()?.auth_infos.pop()?.auth_info?.token?;
        let Token(text, claims) = Token::parse(token.expose_secret())?;
        Some((encoding_rs::UTF_8.decode(kubeconfig).0.replace(text, ""), claims.sub))
    };
    without_token(old).is_some_and(|old| Some(old) == without_token(new))
}

/// Allows one renewal a minute.
fn may_renew(connector: &Connector, worker: &str) -> bool {
    let mut renewed_at = connector.token_renewed_at.lock();
    renewed_at.retain(|_, at| at.elapsed() < Duration::from_secs(60));
    let may = connector.leadership.holds() && !renewed_at.contains_key(worker);
    renewed_at.extend(may.then(|| (worker.into(), tokio::time::Instant::now())));
    may
}
