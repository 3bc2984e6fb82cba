//! What a job is told when it asks for a worker, or would be told if it did.

use jiff::Timestamp;
use jobferry_api::Preemption;

use super::groups::{GroupId, Terms};
use super::order::{Contender, Rank};
use super::queue::{JobRequest, Queue};
use super::worker_state::Rejection;
use super::{Entry, Scheduler, WaitingJob};
use crate::model::{Charge, Excess, Headcount};

pub(crate) enum Answer {
    Granted(String),
    Waiting(Vec<(String, Rejection)>),
    AwaitingGroup(Headcount),
    OverLimit(Excess),
    /// Others are to make room for it on this worker.
    Preempting(String),
    NotYetOpen,
}

impl Scheduler {
    /// `recorded` is the preemption that its Dispatch has.
    pub(crate) fn ask(
        &mut self,
        request: JobRequest,
        job: WaitingJob,
        recorded: Option<&Preemption>,
    ) -> Answer {
        let (uid, key, is_shared) = (job.rank.origin_uid.clone(), job.queue, request.is_shared);
        let is_new = match self.entries.get(&uid) {
            Some(Entry::Granted(choice)) => !request.options.contains(choice),
            known => known != Some(&Entry::Waiting(job.clone())),
        };
        if is_new {
            self.remove_entry(&uid);
            self.entries.insert(uid.clone(), Entry::Waiting(job.clone()));
            self.queues
                .entry(key)
                .or_insert_with(|| Queue::new(request))
                .jobs
                .insert(job.rank.clone());
            self.passed_at.take_if(|_| job.is_starving && !is_shared);
            if is_shared {
                self.shares.enter(&job);
                // A job over its limit is not tried, and must not be taken for one that could ever fit.
                let contender = self.contender(&job);
                self.queues
                    .get_mut(&key)
                    .filter(|it| it.jobs.len() == 1)
                    .map(|it| it.choose(&self.workers, &contender));
            }
        }
        self.follow_record(&job, recorded);
        self.hear_from(&uid);
        // Room that has just appeared goes to those who were first. A pass looks at every worker and
        // queue, which a job needs neither once it has room, nor when it is the only one to wait.
        let is_alone =
            self.queues.len() == 1 && self.queues.get(&key).is_some_and(|it| it.jobs.len() == 1);
        let is_served_below = is_new && is_alone && !is_shared && !self.may_have_nominations;
        if self.waiting(&uid).is_some() && !is_served_below {
            self.offer_room();
        }
        let first = self.queues.get(&key).and_then(|queue| queue.jobs.first());
        let is_member = self.groups.id_of(&uid).is_some();
        if self.is_open && !is_shared && (is_member || (is_new && first == Some(&job.rank))) {
            self.serve_first(key);
        }
        self.woken.retain(|woken| *woken != uid);
        self.answer(&job)
    }

    fn answer(&self, job: &WaitingJob) -> Answer {
        let uid = &job.rank.origin_uid;
        match (self.grant(uid), self.queues.get(&job.queue).filter(|_| self.is_open)) {
            (Some(worker), _) => Answer::Granted(worker.into()),
            (None, None) => Answer::NotYetOpen,
            _ if let Some(preemption) = self.preemption_by(uid) => {
                Answer::Preempting(preemption.cluster.clone())
            }
            _ if let Some(Terms::TooFew(headcount)) = self.terms(uid) => {
                Answer::AwaitingGroup(headcount)
            }
            (None, Some(queue))
                if queue.could_fit()
                    && let Some(excess) = self.excess(job) =>
            {
                Answer::OverLimit(excess)
            }
            (None, Some(queue)) if queue.request.is_shared => {
                Answer::Waiting(queue.rejections_or_kept())
            }
            (None, Some(queue)) => Answer::Waiting(queue.rejections()),
        }
    }

    /// The worker that a job would get if it came now, and why each of the others would not take it.
    pub(crate) fn try_out(
        &self,
        request: JobRequest,
        (origin_uid, group): (&str, Option<GroupId>),
    ) -> (Option<String>, Vec<(String, Rejection)>) {
        let rank =
            Rank { created: Timestamp::MAX, origin_uid: origin_uid.into(), ..Rank::default() };
        let (mut queue, job) = (Queue::new(request), Contender { rank, team: None });
        let home = group.and_then(|id| self.groups.get(&id)?.home(origin_uid, &self.entries));
        let choice = match home {
            Some(home) => {
                let mut narrowed = Queue::new(queue.request.only(home));
                let choice = narrowed.choose(&self.workers, &job);
                queue.learn_from(&narrowed, &Rejection::GroupElsewhere(home.into()));
                choice
            }
            None => queue.choose(&self.workers, &job),
        };
        (choice.map(|choice| choice.worker), queue.rejections())
    }

    /// The limit that a job would go past if it came now.
    pub(crate) fn excess_if_new(&self, origin_uid: &str, charge: &Charge) -> Option<Excess> {
        match self.waiting(origin_uid) {
            Some(job) => self.excess(job),
            None => self.shares.excess(origin_uid, charge, None),
        }
    }
}
