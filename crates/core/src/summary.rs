use jobferry_api::{Dispatch, Reason};

/// As much of a Dispatch as is needed to count all of them.
#[derive(Debug)]
pub struct Summary {
    pub reason: Option<Reason>,
    pub worker: Box<str>,
    /// The cluster of the open attempt.
    pub(crate) open_on: Option<Box<str>>,
}

impl Summary {
    pub fn of(dispatch: &Dispatch) -> Self {
        let status = dispatch.status.as_ref();
        Self {
            reason: status.and_then(|status| Reason::parse(&status.reason)),
            worker: status.and_then(|status| status.cluster.as_deref()).unwrap_or_default().into(),
            open_on: dispatch.open_attempt().map(|attempt| attempt.cluster_uid.as_str().into()),
        }
    }
}
