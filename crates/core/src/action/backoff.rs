//! When a step may be taken: coalescing, backoff, and never the same write twice in a row.

use std::time::Duration;

use foldhash::HashMap;
use jiff::Timestamp;
use serde::Serialize;

use super::failure::{Failure, FailureClass};
use super::request::{Request, Site, Target};
use super::step::{Purpose, Step};
use crate::util::{json, time};

/// A step that failed the last time it was tried.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct FailedWrite {
    pub purpose: Purpose,
    pub failure: Failure,
    #[serde(skip)]
    count: u32,
    #[serde(skip)]
    pub retry_at: Timestamp,
    #[serde(skip)]
    request: u64,
}

impl FailedWrite {
    /// A lone passing error is not worth a user's attention.
    pub(crate) fn is_worth_reporting(&self) -> bool {
        match self.failure.class {
            FailureClass::Stale => false,
            FailureClass::Passing => self.count >= 3,
            FailureClass::Permanent | FailureClass::NameTaken => true,
        }
    }
}

#[derive(Debug)]
enum StepStatus {
    WantedSince(Timestamp),
    Done { request: u64 },
    Failed(FailedWrite),
}

/// What tells one of an origin's steps from the others, whatever it sends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StepKey {
    purpose: Purpose,
    /// These two are fingerprints.
    site: u64,
    target: u64,
}

/// How each of one origin's steps has fared.
#[derive(Debug, Default)]
pub(crate) struct Backoff {
    steps: HashMap<StepKey, StepStatus>,
    /// A step that the decision under way wants, and when it will be due.
    postponed: Option<(StepKey, Timestamp)>,
}

pub(crate) const LONGEST_BACKOFF: Duration = Duration::from_secs(60);

impl StepKey {
    pub(crate) fn new(purpose: Purpose, site: &Site, target: &Target) -> Self {
        Self { purpose, site: json::fingerprint(site), target: json::fingerprint(target) }
    }

    fn of(step: &Step) -> Self {
        Self::new(step.purpose, &step.site, &step.target)
    }
}

impl Backoff {
    /// The steps that are due, and when the first of the others will be.
    pub(crate) fn admit(
        &mut self,
        mut steps: Vec<Step>,
        now: Timestamp,
    ) -> (Vec<Step>, Option<Timestamp>) {
        let (postponed, mut next) = self.postponed.take().unzip();
        let wanted = Vec::from_iter(steps.iter().map(StepKey::of).chain(postponed));
        let is_stopped =
            |target| wanted.iter().any(|it| (it.purpose, it.target) == (Purpose::StopCopy, target));
        self.steps.retain(|known, status| match status {
            // These outlast the step: they keep placement away from the worker.
            StepStatus::Failed(failed) if known.purpose.is_launch() => {
                now < time::after(failed.retry_at, LONGEST_BACKOFF)
            }
            // A refused edit is why the copy is being stopped, so it must be known until that is done.
            StepStatus::Failed(_) if is_stopped(known.target) => true,
            _ => wanted.contains(known),
        });
        if wanted.is_empty() {
            // Most origins are at rest most of the time.
            self.steps.shrink_to_fit();
        }
        steps.retain(|step| match self.due(step, now).map(|due| due.max(step.not_before)) {
            Some(due) if due > now => {
                next = next.into_iter().chain([due]).min();
                false
            }
            due => due.is_some(),
        });
        (steps, next)
    }

    /// Tells whether a step with this `delay` would only wait for its first try. It then need not be
    /// built, and counts as one of those that are admitted next.
    pub(crate) fn postpone(
        &mut self,
        key: StepKey,
        (delay, not_before): (Duration, Timestamp),
        now: Timestamp,
    ) -> bool {
        if let StepStatus::WantedSince(since) =
            self.steps.entry(key).or_insert(StepStatus::WantedSince(now))
        {
            let due = time::after(*since, delay).max(not_before);
            self.postponed = (due > now).then_some((key, due));
        }
        self.postponed.is_some()
    }

    fn due(&mut self, step: &Step, now: Timestamp) -> Option<Timestamp> {
        let status = self.steps.entry(StepKey::of(step)).or_insert(StepStatus::WantedSince(now));
        match status {
            StepStatus::WantedSince(since) => Some(time::after(*since, step.delay)),
            StepStatus::Failed(failed) => {
                let passing = failed.failure.class == FailureClass::Passing;
                let repeats = passing || failed.request == fingerprint(step);
                Some(if repeats { failed.retry_at } else { now })
            }
            // The write changed nothing that we can see, so another would not either.
            StepStatus::Done { request } if *request == fingerprint(step) => None,
            StepStatus::Done { .. } => {
                *status = StepStatus::WantedSince(now);
                Some(time::after(now, step.delay))
            }
        }
    }

    pub(crate) fn succeeded(&mut self, step: &Step, now: Timestamp) {
        if step.purpose == Purpose::ReleaseCopy {
            // The launch is over. A running job may get no further decision that would drop these.
            let site = json::fingerprint(&step.site);
            self.steps.retain(|known, _| !known.purpose.is_launch() || known.site != site);
        }
        if matches!(step.request, Request::Create(_)) {
            // The object may be deleted before it is ever seen, so a create may have to be repeated.
            let failure = Failure { class: FailureClass::Stale, message: String::new() };
            self.failed(step, failure, now);
        } else {
            self.steps.insert(StepKey::of(step), StepStatus::Done { request: fingerprint(step) });
        }
    }

    pub(crate) fn failed(&mut self, step: &Step, failure: Failure, now: Timestamp) {
        let count = match self.last_failure(step) {
            Some(last) if last.failure.class == failure.class => last.count.saturating_add(1),
            _ => 1,
        };
        let first = match failure.class {
            FailureClass::Passing => Duration::from_millis(200),
            FailureClass::Stale | FailureClass::NameTaken => Duration::from_secs(1),
            FailureClass::Permanent => Duration::from_secs(2),
        };
        let longest = match step.purpose {
            _ if step.is_urgent => Duration::from_secs(1),
            // Nothing tells when a disruption budget allows it. kubectl asks as often.
            Purpose::EvictOrigin => Duration::from_secs(5),
            _ => LONGEST_BACKOFF,
        };
        let delay = first.saturating_mul(2u32.saturating_pow(count - 1)).min(longest);
        let (purpose, retry_at, request) =
            (step.purpose, time::after(now, delay), fingerprint(step));
        let failed = FailedWrite { purpose, failure, count, retry_at, request };
        self.steps.insert(StepKey::of(step), StepStatus::Failed(failed));
    }

    pub(crate) fn last_failure(&self, step: &Step) -> Option<&FailedWrite> {
        match self.status(step)? {
            StepStatus::Failed(failed) => Some(failed),
            _ => None,
        }
    }

    pub(crate) fn has_tried(&self, step: &Step) -> bool {
        matches!(self.status(step), Some(StepStatus::Failed(_) | StepStatus::Done { .. }))
    }

    fn status(&self, step: &Step) -> Option<&StepStatus> {
        (!self.steps.is_empty()).then(|| self.steps.get(&StepKey::of(step)))?
    }

    /// Whether the last such step was refused, and would be again.
    pub(crate) fn is_refused(&self, purpose: Purpose, target: &Target) -> bool {
        self.steps.iter().any(|(known, status)| {
            matches!(status, StepStatus::Failed(failed) if failed.failure.class == FailureClass::Permanent)
                && (known.purpose, known.target) == (purpose, json::fingerprint(target))
        })
    }

    /// Why `worker` did not take the copy, while it is too soon to ask again.
    pub(crate) fn failed_launch(&self, worker: &str, now: Timestamp) -> Option<&FailedWrite> {
        self.steps.iter().find_map(|(known, status)| {
            let StepStatus::Failed(failed) = status else { return None };
            let holds = failed.failure.class != FailureClass::Stale && failed.retry_at > now;
            let is_there = || known.site == json::fingerprint(&Site::Worker(worker.into()));
            (known.purpose.is_launch() && holds && is_there()).then_some(failed)
        })
    }

    /// Lets refused steps be tried at once, because their cause may have been put right.
    pub(crate) fn retry_refused(&mut self) {
        self.steps.retain(|_, status| match status {
            StepStatus::Failed(failed) => failed.failure.class != FailureClass::Permanent,
            _ => true,
        });
    }
}

fn fingerprint(step: &Step) -> u64 {
    let request = match &step.request {
        // Its times move on, and that is no ground to create it again.
        _ if step.awaits_watch() => 0,
        Request::Create(body) | Request::Replace(body) | Request::CreateSubresource(_, body) => {
            json::fingerprint(body)
        }
        Request::Patch(ops) | Request::PatchStatus(ops) | Request::PatchSubresource(_, ops) => {
            json::fingerprint(&Vec::from_iter(ops.iter().map(json::operands)))
        }
        Request::Delete { uid, .. } => json::fingerprint(uid),
        Request::DeletePod { uid, grace_seconds } => json::fingerprint(&(uid, grace_seconds)),
    };
    json::fingerprint(&(request, &step.basis))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::at;

    fn step(uid: &str) -> Step {
        let target = Target::typed::<jobferry_api::Dispatch>(None, "x");
        let request = Request::Delete { uid: uid.into(), foreground: false };
        Step::new(Purpose::DeleteDispatch, Site::Manager, target, request)
    }

    fn failure(class: FailureClass) -> Failure {
        Failure { class, message: String::new() }
    }

    #[test]
    fn a_patient_step_is_due_counting_from_when_it_was_first_wanted() {
        let patient = |uid| Step { delay: Duration::from_secs(2), ..step(uid) };
        let mut backoff = Backoff::default();
        assert_eq!(backoff.admit(vec![patient("a")], at(0)), (vec![], Some(at(2))));
        assert_eq!(backoff.admit(vec![patient("b")], at(1)), (vec![], Some(at(2))));
        assert_eq!(backoff.admit(vec![patient("c")], at(2)), (vec![patient("c")], None));
    }

    #[test]
    fn a_step_that_is_postponed_unbuilt_is_due_when_the_built_one_would_be() {
        let patient = Step { delay: Duration::from_secs(2), ..step("a") };
        let (key, timing) = (StepKey::of(&patient), (patient.delay, patient.not_before));
        let mut backoff = Backoff::default();
        for second in [0, 1] {
            assert!(backoff.postpone(key, timing, at(second)));
            assert_eq!(backoff.admit(vec![], at(second)), (vec![], Some(at(2))));
        }
        assert!(!backoff.postpone(key, timing, at(2)));
        assert_eq!(backoff.admit(vec![patient.clone()], at(2)), (vec![patient], None));
    }

    #[test]
    fn a_write_that_succeeded_is_not_repeated() {
        let mut backoff = Backoff::default();
        backoff.succeeded(&step("a"), at(0));
        assert_eq!(backoff.admit(vec![step("a")], at(999)), (vec![], None));
        assert_eq!(backoff.admit(vec![step("b")], at(999)).0, [step("b")]);
    }

    #[test]
    fn a_release_forgets_the_launch_on_its_own_worker_only() {
        let on = |worker: &str, purpose| Step {
            purpose,
            site: Site::Worker(worker.into()),
            ..step("a")
        };
        let launches = ["east", "west"].map(|worker| on(worker, Purpose::CreateCopy));
        let mut backoff = Backoff::default();
        launches.iter().for_each(|it| backoff.failed(it, failure(FailureClass::Passing), at(0)));
        backoff.succeeded(&on("east", Purpose::ReleaseCopy), at(0));
        assert_eq!(launches.map(|it| backoff.has_tried(&it)), [false, true]);
    }

    #[test]
    fn backoff_doubles_up_to_a_minute() {
        let mut backoff = Backoff::default();
        for seconds in [2, 4, 8, 16, 32, 60, 60] {
            backoff.failed(&step("a"), failure(FailureClass::Permanent), at(0));
            assert_eq!(backoff.admit(vec![step("a")], at(0)), (vec![], Some(at(seconds))));
        }
    }

    #[test]
    fn a_different_request_skips_the_backoff_unless_the_server_was_away() {
        use FailureClass::*;
        for (class, due) in [(Stale, 1), (Permanent, 1), (Passing, 0)] {
            let mut backoff = Backoff::default();
            backoff.failed(&step("a"), failure(class), at(0));
            assert_eq!(backoff.admit(vec![step("b")], at(0)).0.len(), due, "{class:?}");
        }
    }
}
