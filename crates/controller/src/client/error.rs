//! What can go wrong with a call, and what each kind of failure means for a retry.

use std::time::Duration;

use jobferry_core::{Failure, FailureClass, Purpose, Target};
use kube::core::Status;

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("no answer within {} s", .0.as_secs())]
    TimedOut(Duration),
    #[error("its task panicked")]
    Panicked,
    #[error("the connection was given up")]
    Disconnected,
    #[error("{}", .0.message)]
    Answered(Box<Status>),
    /// A plugin's output may hold the credentials themselves, so the cause is not kept.
    #[error("the kubeconfig's credentials could not be loaded")]
    Credentials,
    #[error("the answer could not be read, at column {}", .0.column())]
    Unreadable(serde_json::Error),
    #[error("{}", root_cause(.0))]
    Transport(kube::Error),
}

pub(crate) type CallResult<T> = Result<T, CallError>;

impl From<kube::Error> for CallError {
    fn from(error: kube::Error) -> Self {
        let status = chain(&error).find_map(|cause| cause.downcast_ref::<Box<Status>>());
        if let Some(status) = status {
            Self::Answered(status.clone())
        } else if chain(&error).any(|cause| cause.is::<kube::client::AuthError>()) {
            Self::Credentials
        } else if let kube::Error::SerdeError(cause) = error {
            Self::Unreadable(cause)
        } else {
            Self::Transport(error)
        }
    }
}

impl CallError {
    pub(crate) fn code(&self) -> Option<u16> {
        match self {
            Self::Answered(status) => Some(status.code),
            _ => None,
        }
    }

    /// The label of the metric that counts calls.
    pub(super) fn outcome(&self) -> &'static str {
        match self.code() {
            Some(404) => "not_found",
            Some(409) => "conflict",
            Some(429 | 500..) => "unavailable",
            Some(_) => "refused",
            None if matches!(self, Self::TimedOut(_)) => "timeout",
            None => "unreachable",
        }
    }

    /// A proxy on the way may answer with plain text.
    pub(super) fn refused(code: u16, body: &[u8]) -> Self {
        // A kubelet's refusal comes as plain text.
        let as_text = |_| Status::failure(String::from_utf8_lossy(body).trim(), "");
        Self::Answered(serde_json::from_slice(body).unwrap_or_else(as_text).with_code(code).boxed())
    }

    /// Whether a watch cannot go on: its version has expired, or a restored server has yet to reach it.
    pub(crate) fn has_lost_place(&self) -> bool {
        matches!(self, Self::Unreadable(_))
            || matches!(self, Self::Answered(it) if it.code == 410 || it.message.contains("Too large resource version"))
    }

    /// A 404 for an object names it. One for a resource that is not served names nothing.
    pub(crate) fn is_object_missing(&self) -> bool {
        matches!(self, Self::Answered(status) if status.code == 404
            && status.details.as_ref().is_some_and(|details| !details.name.is_empty()))
    }

    /// An admission webhook or a validation may quote what it refuses, so a Secret's refusal is not
    /// repeated.
    pub(crate) fn about(mut self, target: &Target) -> Self {
        if let Self::Answered(status) = &mut self
            && target.resource.kind == "Secret"
            && !is_failed_patch_test(status)
        {
            status.message = format!(
                "the Secret {} was refused with {} {}",
                target.name, status.code, status.reason
            );
        }
        self
    }

    pub(crate) fn into_failure(self, purpose: Purpose) -> Failure {
        let creates_copy = purpose == Purpose::CreateCopy;
        let wants_name = creates_copy || purpose == Purpose::CreateMirror;
        let class = match &self {
            Self::Answered(status) => match status.code {
                409 if wants_name && status.is_already_exists() => FailureClass::NameTaken,
                404 if creates_copy => FailureClass::Permanent,
                404 if purpose == Purpose::ResizeCopy && !self.is_object_missing() => {
                    FailureClass::Permanent
                }
                404 | 409 => FailureClass::Stale,
                422 if is_failed_patch_test(status) => FailureClass::Stale,
                401 | 408 | 429 | 500.. => FailureClass::Passing,
                _ => FailureClass::Permanent,
            },
            _ => FailureClass::Passing,
        };
        Failure { class, message: self.to_string() }
    }
}

/// Validation and admission name the object at fault. A JSON patch that did not apply does not.
fn is_failed_patch_test(status: &Status) -> bool {
    status.message.starts_with("the server rejected our request")
}

fn chain(error: &kube::Error) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error as &dyn std::error::Error), |cause| cause.source())
}

fn root_cause(error: &kube::Error) -> String {
    chain(error).last().map(ToString::to_string).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use FailureClass::*;

    use super::*;

    fn answer(code: u16, reason: &str, message: &str) -> kube::Error {
        kube::Error::Api(Status::failure(message, reason).with_code(code).boxed())
    }

    #[test]
    fn failures_are_classed_by_what_would_cure_them() {
        let failed_test = "the server rejected our request due to an error in our request";
        for (purpose, error, class) in [
            (Purpose::CreateCopy, answer(409, "AlreadyExists", ""), NameTaken),
            (Purpose::CreateCopy, answer(404, "NotFound", ""), Permanent),
            (Purpose::CreateCopy, answer(403, "Forbidden", ""), Permanent),
            (Purpose::CreateCopy, answer(429, "TooManyRequests", ""), Passing),
            (Purpose::WriteDispatch, answer(409, "AlreadyExists", ""), Stale),
            (Purpose::ReleaseCopy, answer(404, "NotFound", ""), Stale),
            (Purpose::ReleaseCopy, answer(422, "Invalid", failed_test), Stale),
            (Purpose::ReleaseCopy, answer(422, "Invalid", "spec.x: Required"), Permanent),
            (Purpose::WriteStatus, kube::Error::TlsRequired, Passing),
        ] {
            let what = format!("{purpose:?}: {error}");
            assert_eq!(CallError::from(error).into_failure(purpose).class, class, "{what}");
        }
    }

    #[test]
    fn an_answer_wrapped_in_other_errors_keeps_its_meaning() {
        let wrapped =
            kube::Error::Service(answer(503, "ServiceUnavailable", "etcd is away").into());
        let failure = CallError::from(wrapped).into_failure(Purpose::CreateCopy);
        assert_eq!(failure, Failure { class: Passing, message: "etcd is away".into() });
    }
}
