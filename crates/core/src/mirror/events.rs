//! The Events that come with mirrors. Each has a name of its own, so it is published only once.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event;
use serde_json::{Value, json};

use crate::action::{Backoff, Purpose, Request, Site, Step, Target};
use crate::model::{Job, PodEvent};
use crate::util::json;
use crate::wording;

/// Anyone on the worker who can write Events can write any number.
const MOST_PER_POD: usize = 20;

/// Puts a pod's Warning Events on the pod in the manager that shows it.
pub(super) fn repeat(
    about: &Target,
    uid: &str,
    events: Vec<PodEvent>,
    now: Timestamp,
) -> Vec<Step> {
    let step =
        |PodEvent { id, notice }| create(about, &json!([uid, id]), notice.event(about, uid, now));
    events.into_iter().take(MOST_PER_POD).map(step).collect()
}

/// Tells the origin if the manager refuses one of these `steps`.
pub(super) fn refusal(job: &Job, steps: &[Step], backoff: &Backoff) -> Option<Step> {
    let mut failures = steps.iter().filter_map(|step| backoff.last_failure(step));
    let notice = wording::mirror_refused(failures.find(|write| write.is_worth_reporting())?);
    let (about, uid) = (job.origin.target(), job.origin.uid());
    Some(create(&about, &json!(uid), notice.event(&about, uid, job.now)))
}

fn create(about: &Target, id: &Value, mut event: Value) -> Step {
    let stem = json::stem(&about.name);
    let name = format!("{stem}.{}", json::digest(id));
    event["metadata"] = json!({ "name": name });
    let target = Target::typed::<Event>(about.namespace.as_deref(), &name);
    Step::new(Purpose::CreateEvent, Site::Manager, target, Request::Create(event))
}
