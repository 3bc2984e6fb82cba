//! A Dispatch's many reasons, in a few words.

use anstyle::Style;
use jobferry_api::{Dispatch, Reason};

use crate::output::{BAD, GOOD, PLAIN, WAITING};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum State {
    Waiting,
    Running,
    Stuck,
    Stopping,
    Suspended,
    Unknown,
    Succeeded,
    Failed,
    Deleted,
}

impl State {
    pub(crate) fn of(dispatch: &Dispatch) -> Self {
        use Reason::*;
        let open = dispatch.open_attempt();
        let is_unstarted = open.is_some_and(|attempt| attempt.started_at.is_none());
        match dispatch.status.as_ref().and_then(|status| Reason::parse(&status.reason)) {
            _ if dispatch.metadata.deletion_timestamp.is_some() => Self::Deleted,
            Some(Succeeded) => Self::Succeeded,
            Some(Failed) => Self::Failed,
            Some(Suspended | SuspendedOnWorker) => Self::Suspended,
            Some(Withdrawing) => Self::Stopping,
            Some(WorkerUnavailable) => Self::Unknown,
            Some(PodStuck | PodRefused) => Self::Stuck,
            Some(CopyRefused | WorkerError) if is_unstarted => Self::Stuck,
            Some(Starting | QueuedOnWorker | AwaitingCleanup) => Self::Waiting,
            _ if open.is_some() => Self::Running,
            _ => Self::Waiting,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Waiting => "Waiting",
            Self::Running => "Running",
            Self::Stuck => "Stuck",
            Self::Stopping => "Stopping",
            Self::Suspended => "Suspended",
            Self::Unknown => "Unknown",
            Self::Succeeded => "Succeeded",
            Self::Failed => "Failed",
            Self::Deleted => "Deleted",
        }
    }

    /// The worker that has the job, or that has its result.
    pub(crate) fn worker(self, dispatch: &Dispatch) -> Option<&str> {
        let worker = dispatch.status.as_ref()?.cluster.as_deref();
        worker.filter(|_| self.is_final() || dispatch.open_attempt().is_some())
    }

    pub(crate) fn is_final(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed)
    }

    pub(crate) fn style(self) -> Style {
        match self {
            Self::Running | Self::Succeeded => GOOD,
            Self::Waiting | Self::Stopping => WAITING,
            Self::Stuck | Self::Unknown | Self::Failed => BAD,
            Self::Suspended | Self::Deleted => PLAIN,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_copy_is_stuck_unless_it_has_started() {
        let (dispatches, _) = crate::tenant::sample_dispatches();
        let mut dispatch = dispatches.into_iter().find(|d| d.open_attempt().is_some()).unwrap();
        let placed_at = dispatch.open_attempt().unwrap().placed_at.clone();
        for (started_at, state) in [(None, State::Stuck), (Some(placed_at), State::Running)] {
            let status = dispatch.status.as_mut().unwrap();
            status.reason = Reason::CopyRefused.to_string();
            status.attempts.last_mut().unwrap().started_at = started_at;
            assert_eq!(State::of(&dispatch), state);
        }
    }
}
