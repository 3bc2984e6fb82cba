//! Runs a kubeconfig's credential plugin. kube would run it with no deadline, on a thread that
//! could never be got back.

use std::{process::Stdio, time::Duration};

use base64::prelude::*;
use jiff::Timestamp;
use jobferry_core::Link;
use kube::config::AuthInfo;
use serde_json::{Value, json};

use super::credentials;
use crate::client::kubeconfig;

const DEADLINE: Duration = Duration::from_secs(15);

/// Replaces the plugin in `user` by the credentials that it gives, and returns when they expire.
pub(super) async fn resolve(user: &mut AuthInfo) -> Result<Option<Timestamp>, Link> {
    let Some(exec) = user.exec.take() else { return Ok(None) };
    let variables = exec.env.iter().flatten().filter_map(|it| it.get("name").zip(it.get("value")));
    let info = json!({ "apiVersion": exec.api_version, "kind": "ExecCredential", "spec": { "interactive": false } });
    let mut command = tokio::process::Command::new(exec.command.as_deref().unwrap_or_default());
    command
        .args(exec.args.iter().flatten())
        .envs(variables)
        .env("KUBERNETES_EXEC_INFO", info.to_string());
    let run = command.stdin(Stdio::null()).kill_on_drop(true).output();

    // Nothing that it prints is repeated, since that may be the credentials.
    let output = tokio::time::timeout(DEADLINE, run)
        .await
        .map_err(|_| unusable("did not answer in time"))?;
    let output = output.map_err(|error| unusable(&format!("cannot be run ({})", error.kind())))?;
    let answer =
        serde_json::from_slice::<Value>(&output.stdout).ok().filter(|_| output.status.success());
    let answer =
        answer.ok_or_else(|| unusable(&format!("gave no credentials ({})", output.status)))?;

    let field = |name: &str| answer["status"][name].as_str();
    if field("token").is_some_and(|token| !kubeconfig::fits_a_header(token)) {
        return Err(unusable("gave a token that has a line break or a control character"));
    }
    user.token = field("token").map(Into::into);
    user.client_certificate_data =
        field("clientCertificateData").map(|pem| BASE64_STANDARD.encode(pem));
    user.client_key_data = field("clientKeyData").map(|pem| BASE64_STANDARD.encode(pem).into());
    Ok(field("expirationTimestamp").and_then(|time| time.parse().ok()))
}

/// Ends when the plugin should be run again. A plugin may hand out the same credentials until they
/// are all but expired, so it is not asked more than twice a minute.
pub(super) async fn nearly_expired(expiry: Option<Timestamp>) {
    let Some(expiry) = expiry else { return std::future::pending().await };
    let left = Duration::try_from(expiry.duration_since(Timestamp::now())).unwrap_or_default();
    tokio::time::sleep(left.saturating_sub(DEADLINE).max(2 * DEADLINE)).await;
}

fn unusable(fault: &str) -> Link {
    credentials::invalid(&format!("its credential plugin {fault}"))
}
