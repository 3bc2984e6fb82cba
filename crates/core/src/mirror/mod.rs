//! Mirror pods: stubs in the manager that show a job's pods, so that tools find them there.
//!
//! A mirror is only a view. No step here goes to a worker, and no other decision reads a mirror.

mod cap;
mod events;
mod node;
mod pairing;
mod placeholder;
mod state;
mod status;
mod stub;
#[cfg(test)]
mod tests;

use std::{collections::HashSet, sync::Arc, time::Duration};

pub use self::node::VirtualNode;
use self::pairing::{Subject, View};
pub use self::state::MirrorState;
use crate::action::Step;
use crate::model::{Job, Manager, Mirror, Pod, PodEvent};
use crate::pods::recorded;

/// The garbage collector usually deletes the mirrors of a deleted origin first.
const WAIT_FOR_GARBAGE_COLLECTOR: Duration = Duration::from_secs(2);

/// All the writes that the job's mirrors call for, due or not.
pub(crate) fn steps(
    job: &Job,
    manager: &Manager,
    mirrors: &[Arc<Mirror>],
    events: impl Fn(&Pod) -> Vec<PodEvent>,
    state: &mut MirrorState,
) -> Vec<Step> {
    if job.fleet.has_unproved_pods {
        return Vec::new();
    }
    let (most, pods) = (manager.mirror_pods(), recorded::all(job));
    if job.origin.kind.is_pod() {
        // It shows its pod itself, and lacks only the Events.
        let events = pods.iter().flat_map(|recorded| events(recorded.pod)).collect();
        let mut steps = events::repeat(&job.origin.target, job.origin.uid(), events, job.now);
        state.drop_published(&mut steps);
        return steps;
    }
    let own = mirrors.iter().map(|it| &**it).filter(|it| *it.namespace == *job.origin.namespace());
    let own: Vec<_> = own.collect();
    let mut views = pairing::pair(job, manager, &pods, &own, most);
    state.remember_ended(job, &views);
    views.retain(|view| view.mirror.is_some() || !state.has_shown_end_of(view));
    cap::apply(&mut views, most);

    let shown: HashSet<_> = views.iter().filter_map(|view| Some(&view.mirror?.uid)).collect();
    let surplus = mirrors.iter().filter(|mirror| !shown.contains(&mirror.uid));
    let mut steps: Vec<_> = surplus.map(|mirror| mirror.delete(0)).collect();
    // A new one waits until its name is free, and there is a place under the cap.
    let is_free = |view: &&View| own.iter().all(|mirror| *mirror.name != view.name);
    let missing = views.iter().filter(|view| view.mirror.is_none()).filter(is_free);
    let missing =
        missing.take(most.saturating_sub(own.iter().filter(|it| !it.is_deleting).count()));
    steps.extend(missing.filter_map(|view| stub::create(job.origin, view)));

    for (view, mirror) in views.iter().filter_map(|view| Some((view, view.mirror?))) {
        steps.extend(follow(job, &view.subject, mirror));
        if let Subject::Pod(shown) = view.subject {
            steps.extend(events::repeat(&mirror.target(), &mirror.uid, events(shown.pod), job.now));
        }
    }
    steps.extend(events::refusal(job, &steps, &state.backoff));
    state.drop_published(&mut steps);
    steps
}

/// Someone else's pod is left alone, except that no kubelet would finish its deletion.
pub(crate) fn without_origin(pods: &[Arc<Mirror>]) -> Vec<Step> {
    let steps = pods.iter().filter_map(|pod| match (pod.is_deleting, pod.origin_uid()) {
        (true, _) => Some(pod.delete(0)),
        (false, Some(_)) => Some(Step { delay: WAIT_FOR_GARBAGE_COLLECTOR, ..pod.delete(0) }),
        (false, None) => None,
    });
    steps.collect()
}

/// A mirror is Terminating while its pod is. One that someone else has deleted goes at once, so that
/// it can be made again.
fn follow(job: &Job, subject: &Subject, mirror: &Mirror) -> Option<Step> {
    let leaving = subject.pod().filter(|pod| pod.is_deleting);
    match (leaving, mirror.is_deleting) {
        (Some(pod), false) => Some(mirror.delete(pod.grace_seconds.unwrap_or(0).max(1))),
        (None, true) => Some(mirror.delete(0)),
        _ => status::update(job, subject, mirror),
    }
}
