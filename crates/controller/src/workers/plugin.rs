//! Runs a kubeconfig's credential plugin. kube would run it with no deadline, on a thread that
//! could never be got back.

use std::{process::Stdio, time::Duration};

use base64::prelude::*;
use jiff::{SignedDuration, Timestamp};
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
    let mut info = json!({ "apiVersion": exec.api_version, "kind": "ExecCredential", "spec": { "interactive": false } });
    if let Some(cluster) = &exec.cluster {
        info["spec"]["cluster"] = json!(cluster);
    }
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

pub(super) async fn nearly_expired(expiry: Option<Timestamp>) {
    let Some(expiry) = expiry else { return std::future::pending().await };
    tokio::time::sleep(until_next_run(expiry.duration_since(Timestamp::now()))).await;
}

/// A plugin may hand out the same credentials until they have all but expired, so it is asked ever
/// more often. One that gives expired ones is asked twice a minute.
fn until_next_run(left: SignedDuration) -> Duration {
    match Duration::try_from(left) {
        Ok(left) => left.saturating_sub(DEADLINE).max(left / 2).max(Duration::from_millis(500)),
        Err(_) => 2 * DEADLINE,
    }
}

fn unusable(fault: &str) -> Link {
    credentials::invalid(&format!("its credential plugin {fault}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plugin_is_run_again_before_its_credentials_expire() {
        let waits =
            [900, 14, 2, -1].map(|left| until_next_run(SignedDuration::from_secs(left)).as_secs());
        assert_eq!(waits, [885, 7, 1, 30]);
    }
}
