//! The buttons that change something, and what each sends. A subject has its UID, and is fixed when
//! the button is pressed.

use jobferry_api::OriginRef;
use jobferry_core::{Kind, Labels, QUEUE_LABEL};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::admin::worker::Switch;
use crate::tenant::state::State;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub(crate) enum JobAction {
    Suspend,
    Resume,
    Rerun,
    Delete,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct JobSubject {
    pub namespace: String,
    pub origin: OriginRef,
}

impl JobSubject {
    pub(crate) fn name(&self) -> String {
        format!("{} {}/{}", self.origin.kind, self.namespace, self.origin.name)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct WorkerSubject {
    pub name: String,
    pub uid: String,
}

/// Kueue would undo what is done to a job in one of its queues.
pub(super) fn can_suspend(kind: &Kind, state: State, labels: &Labels) -> bool {
    !state.is_final() && kind.suspension(true).is_some() && !labels.contains_key(QUEUE_LABEL)
}

/// With no subject, it acts on the jobs that are selected.
pub(super) fn for_job(action: JobAction, subject: Option<&JobSubject>) -> Markup {
    let (label, consequence) = match action {
        JobAction::Suspend => (
            "Suspend",
            Some(
                "Running pods are stopped, and lose what they have not saved. Finished indexes stay finished.",
            ),
        ),
        JobAction::Resume => ("Resume", None),
        JobAction::Rerun => (
            "Run again",
            Some(
                "A new job with the same manifest and a new name starts from the beginning. This one stays as it is.",
            ),
        ),
        JobAction::Delete => (
            "Delete",
            Some("Running pods are stopped, and the logs are deleted too. This cannot be undone."),
        ),
    };
    html! {
        button #(format!("{action:?}")) .danger[action == JobAction::Delete] type="button"
            data-post=(format!("/actions/jobs/{action:?}")) data-confirm=[consequence]
            data-subject=[subject.map(|it| json!(it).to_string())] data-name=[subject.map(JobSubject::name)] { (label) }
    }
}

pub(super) fn checkbox(subject: &JobSubject, allowed: &[JobAction]) -> Markup {
    let allowed = Vec::from_iter(allowed.iter().map(|action| format!("{action:?}"))).join(" ");
    html! {
        input.select type="checkbox" value=(subject.origin.uid) aria-label={ "Select " (subject.name()) }
            data-subject=(json!(subject)) data-name=(subject.name()) data-allowed=(allowed);
    }
}

pub(super) fn for_worker(switch: Switch, subject: &WorkerSubject) -> Markup {
    let (label, consequence) = match switch {
        Switch::Cordon => ("Cordon", Some("It takes no new jobs. Those that it has carry on.")),
        Switch::Drain => (
            "Drain",
            Some(
                "It takes no new jobs, and those that it has are stopped and moved as other workers have room.",
            ),
        ),
        Switch::Uncordon => ("Uncordon", None),
    };
    html! {
        button #(format!("{label}-{}", subject.uid)) type="button" aria-label={ (label) " " (subject.name) }
            data-post=(format!("/actions/workers/{}", label.to_lowercase())) data-confirm=[consequence]
            data-subject=(json!(subject)) data-name=(subject.name) { (label) }
    }
}
