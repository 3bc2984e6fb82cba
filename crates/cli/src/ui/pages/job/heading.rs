//! The top of a job's pages: its name, its state and its buttons.

use jobferry_core::{Origin, Target, rerun};
use kube::ResourceExt;
use maud::{Markup, html};

use crate::tenant::{kinds, state::State};
use crate::ui::live::{Job, JobId, Manager};
use crate::ui::pages::buttons::{self, JobAction, JobSubject};
use crate::ui::pages::{links, links::Here, widgets};

/// The job, or what to show in its place.
pub(crate) async fn find(manager: &Manager, id: &JobId) -> Result<Job, Markup> {
    let found = manager.job(id).await;
    let namesakes = links::jobs(Some(&id.namespace)).with("search", Some(&id.name));
    found.value.ok_or_else(|| widgets::missing("the job", found.trouble.as_ref()))?.ok_or_else(|| {
        widgets::empty("This job is gone", html! { "It has been deleted. " a href=(namesakes) { "Look for others named " (id.name) } "." })
    })
}

/// For the navigation, which must keep a tenant in the namespace that they may see.
pub(crate) async fn with_namespace(manager: &Manager, here: &Here, id: &JobId) -> Here {
    here.with("namespace", manager.scope(None).await.map(|_| &id.namespace))
}

pub(crate) async fn of(manager: &Manager, job: &Job, tab: &str) -> Markup {
    let (Job { id, dispatch, state }, status) = (job, job.status());
    let subject =
        JobSubject { namespace: id.namespace.clone(), origin: dispatch.spec.origin.clone() };
    html! {
        header #heading.heading {
            div {
                p.crumbs { a href=(links::jobs(Some(&id.namespace))) { (id.namespace) } " / " (subject.origin.kind) }
                h1 { (id.name) }
                p.facts {
                    (widgets::state(*state))
                    @if status.reason != state.name() { span { (status.reason) } }
                    @if let Some(worker) = state.worker(dispatch) { span { "on " b { (worker) } } }
                    span { "created " (widgets::age(dispatch.metadata.creation_timestamp.as_ref())) " ago" }
                }
            }
            div.buttons { @for action in allowed(manager, job).await { (buttons::for_job(action, Some(&subject))) } }
        }
        nav #tabs.tabs aria-label="This job" {
            @for (name, url) in [("Overview", links::job(id)), ("Logs", links::logs(id, None).to_string())] {
                a href=(url) aria-current=[(name == tab).then_some("page")] { (name) }
            }
        }
    }
}

async fn allowed(manager: &Manager, job: &Job) -> Vec<JobAction> {
    let resource = Target::origin_of(&job.dispatch).resource;
    let may = |verb| manager.may(verb, &resource, Some(&job.id.namespace));
    let (object, kinds, may_patch, may_create, may_delete) = tokio::join!(
        manager.origin(job),
        manager.kinds(),
        may("patch"),
        may("create"),
        may("delete")
    );
    let origin = kinds::of(&job.dispatch.spec.origin, &kinds)
        .zip(object.value)
        .map(|(kind, it)| Origin::parse(kind, it));
    let suspendable = origin
        .as_ref()
        .filter(|it| may_patch && buttons::can_suspend(&it.kind, job.state, it.object.labels()));
    let offers = [
        suspendable
            .map(|it| if it.is_suspended() { JobAction::Resume } else { JobAction::Suspend }),
        origin.as_ref().filter(|it| may_create && rerun(it).is_some()).map(|_| JobAction::Rerun),
        may_delete.then_some(JobAction::Delete),
    ];
    offers.into_iter().flatten().filter(|_| job.state != State::Deleted).collect()
}
