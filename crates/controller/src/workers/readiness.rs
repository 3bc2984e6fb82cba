//! Puts into words why a worker cannot be used.

use jiff::Timestamp;
use jobferry_api::Readiness;
use jobferry_core::Link;

use crate::client::CallError;
use crate::informer::Health;
use crate::metrics::Lifetime;

pub(super) fn link_of(health: Health) -> Option<Link> {
    match health {
        Health::Starting => None,
        Health::Live => Some(Link::new(Readiness::Connected, "The worker is connected.")),
        Health::Failing { code, message } => Some(refusal(code, &message).unwrap_or_else(|| {
            Link::new(
                Readiness::WatchFailing,
                format!("The controller {message}. It keeps trying."),
            )
        })),
    }
}

pub(super) fn unreachable(error: CallError, lifetime: Lifetime) -> Link {
    if let Some(end) = lifetime.ends.filter(|end| {
        lifetime.renewal_due.is_some() && *end < Timestamp::now() && error.code() == Some(401)
    }) {
        let message = format!(
            "Its credentials expired at {end:.0}. Run `jobferry join` again, with --long-lived-token if they must outlast an outage."
        );
        return Link::new(Readiness::Unauthorized, message);
    }
    refusal(error.code(), &error.to_string()).unwrap_or_else(|| {
        let cause = error.to_string();
        let message = format!(
            "The worker's API server is not answering as ready: {}. Check it, and the kubeconfig's \
             server and CA.",
            cause.lines().find(|line| !line.starts_with("[+]")).unwrap_or_default()
        );
        Link::new(Readiness::Unreachable, message)
    })
}

pub(super) fn kubeconfig_missing(path: &str, key: &str, has_secret: bool) -> Link {
    let message = match has_secret {
        true => format!("The Secret {path} has no key {key:?}. Put the worker's kubeconfig there."),
        false => format!(
            "There is no Secret {path}. Create it, with the worker's kubeconfig under {key:?}."
        ),
    };
    Link::new(Readiness::KubeconfigMissing, message)
}

fn refusal(code: Option<u16>, cause: &str) -> Option<Link> {
    match code? {
        401 => Some(Link::new(
            Readiness::Unauthorized,
            "The worker does not accept the kubeconfig's credentials. Replace them in the Secret, or correct the ClusterProfile's provider.",
        )),
        403 => Some(Link::new(
            Readiness::Forbidden,
            format!("Apply config/rbac/worker.yaml on the worker, which refuses access: {cause}"),
        )),
        _ => None,
    }
}
