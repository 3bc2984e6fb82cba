//! Renews a worker's ServiceAccount token with the token itself, before it expires.

use std::{convert::Infallible, time::Duration};

use base64::prelude::*;
use jiff::Timestamp;
use jobferry_core::{Request, Target};
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use serde::Deserialize;
use serde_json::json;

use super::Terms;
use crate::{failure::CallError, server::Server, shared::Shared};

/// A token is renewed half-way through its life, and while it still has this many seconds.
const LEAST_LEFT: i64 = 15 * 60;
const SHORTEST_LIFE: i64 = 60 * 60;
const CHECK_EVERY: Duration = Duration::from_secs(30);

/// What a JSON Web Token says of itself. Only the worker needs to believe it.
#[derive(Deserialize)]
pub(super) struct Claims {
    exp: i64,
    iat: i64,
    sub: String,
}

/// What is known of when credentials run out.
#[derive(Clone, Copy, Default)]
pub(crate) struct Lifetime {
    pub ends: Option<Timestamp>,
    pub renewal_due: Option<Timestamp>,
}

impl Claims {
    pub(super) fn lifetime(&self) -> Lifetime {
        let margin = (self.exp.saturating_sub(self.iat) / 2).max(LEAST_LEFT);
        let [ends, renewal_due] =
            [self.exp, self.exp.saturating_sub(margin)].map(|at| Timestamp::from_second(at).ok());
        Lifetime { ends, renewal_due }
    }

    pub(super) fn of(token: &str) -> Option<Self> {
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()
    }
}

/// The new token goes into the Secret, which starts a new session with it.
pub(super) async fn keep_fresh(
    worker: &Server,
    token: Option<&str>,
    terms: &Terms,
    shared: &Shared,
) -> Infallible {
    let Some((token, claims)) = token.and_then(|token| Some((token, Claims::of(token)?))) else {
        return std::future::pending().await;
    };
    let Some((namespace, name)) =
        claims.sub.strip_prefix("system:serviceaccount:").and_then(|sub| sub.split_once(':'))
    else {
        return std::future::pending().await;
    };
    let account = Target::typed::<ServiceAccount>(Some(namespace), name);
    let life = claims.exp.saturating_sub(claims.iat);
    let mut leadership = shared.leadership.changes.subscribe();
    loop {
        let is_due = claims.lifetime().renewal_due.is_some_and(|due| due < Timestamp::now())
            && shared.may_renew_token(&worker.name);
        if is_due
            && let Err(error) =
                renew(worker, &account, life.max(SHORTEST_LIFE), token, terms, shared).await
        {
            tracing::warn!(worker = &*worker.name, %error, "cannot renew the token");
        }
        let _ = tokio::time::timeout(CHECK_EVERY, leadership.changed()).await;
    }
}

async fn renew(
    worker: &Server,
    account: &Target,
    life: i64,
    old: &str,
    terms: &Terms,
    shared: &Shared,
) -> Result<(), CallError> {
    let new = worker.request_token(account, life).await?;
    let kubeconfig = encoding_rs::UTF_8.decode(&terms.kubeconfig).0.replace(old, &new);
    let path = format!("/data/{}", terms.secret.key);
    // The test leaves alone a kubeconfig that someone has replaced meanwhile.
    let patch = json!([
        { "op": "test", "path": path, "value": BASE64_STANDARD.encode(&terms.kubeconfig) },
        { "op": "replace", "path": path, "value": BASE64_STANDARD.encode(kubeconfig) },
    ]);
    let secret = Target::typed::<Secret>(Some(&shared.installation.namespace), &terms.secret.name);
    let request = Request::Patch(serde_json::from_value(patch).map_err(CallError::Unreadable)?);
    shared.manager.write(&secret, &request).await.map_err(|error| error.about(&secret))?;
    tracing::info!(worker = &*worker.name, "renewed the token");
    Ok(())
}
