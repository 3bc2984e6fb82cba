//! Try a job: where pasted YAML would go, before it is submitted.

use axum::extract::State;
use jobferry_api::{Reason, view};
use kube::core::{ApiResource, GroupVersion};
use maud::{Markup, html};

use super::{advice, frame::Frame, job::verdicts, links::Here, widgets};
use crate::tenant::explain::forecast::{Answer, Forecast};
use crate::tenant::standing;
use crate::ui::live::Manager;

const EXAMPLE: &str = "\
apiVersion: batch/v1
kind: Job
metadata:
  generateName: hello-
spec:
  managedBy: jobferry.dev/controller
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sh, -c, echo hello; sleep 5]
          resources:
            requests: {cpu: 1}
";

pub(crate) async fn page(State(manager): State<Manager>, here: Here) -> Markup {
    let frame = Frame { manager: &manager, here: &here, section: "Try a job" };
    let namespace = frame.namespace().map(|it| it.unwrap_or(&manager.cluster.namespace));
    let content = html! {
        header.heading {
            h1 { "Try a job" }
            form #filters.filters data-filters {
                label { "Namespace"
                    input name="namespace" value=[here.get("namespace")] placeholder=(manager.cluster.namespace) autocomplete="off" spellcheck="false";
                }
            }
        }
        div #trial.columns {
            form #pasted.panel {
                label { "YAML or JSON, with any ConfigMaps or other objects that the job needs"
                    textarea name="manifest" rows="20" spellcheck="false" required { (EXAMPLE) }
                }
                @match namespace {
                    Err(complaint) => (complaint),
                    Ok(namespace) => {
                        input type="hidden" name="namespace" value=(namespace);
                        @if may_review(&manager, namespace).await {
                            div.buttons { button #check.primary data-send="/actions/check" { "Check" } }
                        } @else {
                            p.note { "You may not try jobs in the namespace " (namespace) ". That takes the role " code { "edit" } "." }
                        }
                    }
                }
            }
            div #answer aria-live="polite" data-kept {
                (widgets::empty("Where would it go?", html! { "Check asks each worker, and creates nothing." }))
            }
        }
    };
    frame.around("Try a job", content).await
}

async fn may_review(manager: &Manager, namespace: &str) -> bool {
    let Ok(group) = view::GROUP_VERSION.parse::<GroupVersion>() else { return false };
    manager
        .may("create", &ApiResource::from_gvk(&group.with_kind("JobReview")), Some(namespace))
        .await
}

pub(crate) fn forecasts(answers: &[Answer]) -> Markup {
    let can_submit =
        answers.iter().all(|it| !matches!(it, Answer::Job(job) if !job.would_be_ours()));
    html! {
        @for answer in answers {
            @match answer {
                Answer::Job(job) => (forecast(job)),
                Answer::NoJob(why) => p.note { (why) " Submit creates it in the manager, as it is." },
            }
        }
        @if can_submit { div.buttons { button #submit.primary form="pasted" data-send="/actions/submit" { "Submit" } } }
    }
}

fn forecast(job: &Forecast) -> Markup {
    let Forecast { kind, namespace, name, review } = job;
    let reason = review.reason.as_deref().unwrap_or_default();
    html! {
        section.panel {
            p.crumbs { (namespace) " / " (kind) }
            h2 { (name) }
            p.lead {
                @match &review.worker {
                    Some(worker) => (widgets::badge("done", &format!("Would run on {worker}"))),
                    None if job.needs_a_change() => (widgets::badge("failed", &format!("Would not run: {reason}"))),
                    None => (widgets::badge("pending", &format!("Would wait: {reason}"))),
                }
            }
            @if let Some(refusal) = &review.refusal { p.trouble { (refusal) } }
            @if !review.verdicts.is_empty() { (verdicts(review)) }
            @if let Some(standing) = &review.standing { p.note { (standing::sentences(standing)) } }
            @if let Some(advice) = Reason::parse(reason).and_then(advice::about) { p.advice { strong { "What to do: " } (advice) } }
        }
    }
}
