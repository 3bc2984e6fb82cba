//! Puts into words why a worker cannot be used.

use jobferry_api::Readiness;
use jobferry_core::Link;

use crate::client::CallError;
use crate::informer::Health;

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

pub(super) fn unreachable(error: CallError) -> Link {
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
            "The worker does not accept the kubeconfig's credentials. Replace them in the Secret.",
        )),
        403 => Some(Link::new(
            Readiness::Forbidden,
            format!("Apply config/rbac/worker.yaml on the worker, which refuses access: {cause}"),
        )),
        _ => None,
    }
}
