//! How a command fails: the cause, the next step, and the exit code.

use std::{io::ErrorKind, process::ExitCode};

use kube::core::Status;

use crate::output;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Exit {
    Failed = 1,
    Usage = 2,
    NotFound = 3,
    Denied = 4,
    Unavailable = 5,
}

impl Exit {
    pub(crate) const ALL: [(Self, &str); 5] = [
        (
            Self::Failed,
            "It failed, or the answer is no: a check failed, a job could not run, a worker has jobs.",
        ),
        (Self::Usage, "The arguments are wrong."),
        (Self::NotFound, "There is no such job, pod or worker, or jobferry is not installed."),
        (Self::Denied, "A cluster refused the credentials, or they lack a permission."),
        (
            Self::Unavailable,
            "A cluster or the controller did not answer, or `--timeout` ran out. It may work later.",
        ),
    ];

    pub(crate) fn because(self, message: impl Into<String>) -> anyhow::Error {
        Explained(self, message.into()).into()
    }

    pub(crate) fn of(error: &anyhow::Error) -> Self {
        diagnose(error).0
    }
}

/// An error whose message has the next step already.
#[derive(Debug, thiserror::Error)]
#[error("{1}")]
struct Explained(Exit, String);

/// The exit code of a command that ran in a pod. It has said all that there is to say.
#[derive(Debug, thiserror::Error)]
#[error("the command ended with exit code {0}")]
pub(crate) struct RemoteExit(pub u8);

/// The API server's answers for an aggregated API that is missing or down are not Statuses.
pub(crate) fn of_view(error: kube::Error) -> anyhow::Error {
    match &error {
        kube::Error::Api(status) if is_bare(status) && [404, 503].contains(&status.code) => Exit::Unavailable.because(
            "the controller's API does not answer; an administrator can find out why with `jobferry check`",
        ),
        _ => error.into(),
    }
}

fn is_bare(status: &Status) -> bool {
    status.reason.contains(' ')
        || status.message.starts_with("the server could not find")
        || status.message.starts_with("error trying to reach")
}

pub(crate) fn status(error: &anyhow::Error) -> Option<&Status> {
    match error.chain().find_map(|cause| cause.downcast_ref())? {
        kube::Error::Api(status) => Some(status),
        _ => None,
    }
}

fn diagnose(error: &anyhow::Error) -> (Exit, &'static str) {
    if let Some(Explained(exit, _)) = error.chain().find_map(|cause| cause.downcast_ref()) {
        return (*exit, "");
    }
    match (status(error), error.chain().find_map(|cause| cause.downcast_ref())) {
        (Some(status), _) => match status.code {
            401 => (Exit::Denied, "Log in to the cluster again."),
            403 => (
                Exit::Denied,
                "Check --context and --namespace, or ask an administrator for the permission.",
            ),
            404 if is_bare(status) => (
                Exit::NotFound,
                "Check that --context is the manager, and that jobferry is installed there.",
            ),
            404 => (Exit::NotFound, ""),
            429 | 500.. => (Exit::Unavailable, "Try again."),
            _ => (Exit::Failed, ""),
        },
        (
            _,
            Some(kube::Error::Service(_) | kube::Error::HyperError(_) | kube::Error::ReadEvents(_)),
        ) => (Exit::Unavailable, "Check the kubeconfig's server, and that the cluster is up."),
        _ => (Exit::Failed, ""),
    }
}

/// The contexts, and then the root cause. What kube puts between them only repeats it.
pub(crate) fn describe(error: &anyhow::Error) -> String {
    let contexts = error.chain().take_while(|cause| !cause.is::<kube::Error>());
    let mut parts: Vec<_> = contexts.map(ToString::to_string).collect();
    if parts.len() < error.chain().count() {
        parts.push(
            status(error)
                .map_or_else(|| error.root_cause().to_string(), |s| s.message.trim().into()),
        );
    }
    parts.join(": ")
}

pub(crate) fn report(error: anyhow::Error) -> ExitCode {
    // As with `| head`, the reader has all that it wants.
    if error.downcast_ref::<std::io::Error>().is_some_and(|e| e.kind() == ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    if let Some(RemoteExit(code)) = error.downcast_ref() {
        return ExitCode::from(*code);
    }
    let (exit, next_step) = diagnose(&error);
    output::progress(format!("error: {}", describe(&error)));
    if !next_step.is_empty() {
        output::progress(next_step);
    }
    ExitCode::from(exit as u8)
}
