//! The manager is restored in the midst of a history: from an etcd snapshot, or from a backup of its
//! objects into a new cluster. What the workers hold must neither be stopped nor run again.

use jobferry_core::{Copy, NotAdopted, Origin, Purpose, Step, Unclaimed};
use serde_json::{Value, json};

use crate::{
    controller::{self, Controller},
    history::History,
    job::Job,
    pod::is_deleting,
    validation::is_finished,
    world,
};

impl History {
    pub(crate) fn restore(&mut self, events: usize) {
        // The last job may be submitted after the snapshot.
        let last = self.world.jobs.len() - 1;
        let late = self.random.bool().then(|| self.world.jobs[last].origin.current.clone());
        if late.is_some() {
            self.world.jobs[last].origin.put(Value::Null);
            self.controllers = vec![Controller::start(&self.world, [false; 2])];
        }
        (0..self.random.usize(..=events)).for_each(|_| self.happen());
        let objects = |job: &Job| [job.origin.current.clone(), job.dispatch.current.clone()];
        let snapshot = Vec::from_iter(self.world.jobs.iter().map(objects));
        let checkpoints = self.world.checkpoints.clone();
        late.iter().for_each(|origin| self.world.jobs[last].origin.put(origin.clone()));
        (0..events).for_each(|_| self.happen());

        let (before, is_new_cluster) =
            (Vec::from_iter(self.world.jobs.iter().map(objects)), self.random.bool());
        self.remark(0, if is_new_cluster { "a restore of objects" } else { "a restore of etcd" });
        for (job, objects) in self.world.jobs.iter_mut().zip(snapshot) {
            job.restore(objects, is_new_cluster);
        }
        self.world.restores += 1;
        (self.world.checkpoints, self.world.is_draining) = (checkpoints, [false; 2]);
        if is_new_cluster {
            self.world.installation = world::installation("restored");
            self.discard_other_jobs();
        }
        self.late.clear();
        self.controllers = vec![Controller::start(&self.world, [false; 2])];
        self.go_on();
        for (o, [origin, _]) in before.iter().enumerate() {
            self.sort_out(o, origin);
        }
        self.controllers = vec![Controller::start(&self.world, [false; 2])];
    }

    fn go_on(&mut self) {
        for _ in 0..8 {
            self.take_rounds(true);
            (0..2).for_each(|w| self.sync(w));
            self.tick();
        }
    }

    fn adoption(&self, o: usize, w: usize) -> Option<Result<Step, NotAdopted>> {
        let job = &self.world.jobs[o];
        let (copy, namesakes) =
            (&job.copy_on(w)?, &Vec::from_iter((0..2).filter_map(|w| job.copy_on(w))));
        let origin = job.origin.history[job.origin.latest()].clone();
        let origin = origin.map(|object| Origin::parse(&job.kind, object));
        let dispatch = job.dispatch.history[job.dispatch.latest()].as_deref();
        let successor = origin.as_ref().map(|origin| (origin, dispatch));
        let worker = &self.controllers[0].workers[w];
        Unclaimed { copy, worker, dispatch: None, successor, namesakes }
            .adoption(&self.world.installation, &self.world.checkpoints)
    }

    /// To a new origin, a copy that is being deleted or has other templates is not its job's, and may
    /// run beside it.
    fn discard_other_jobs(&mut self) {
        for (o, w) in (0..self.world.jobs.len()).flat_map(|o| [(o, 0), (o, 1)]) {
            if matches!(self.adoption(o, w), None | Some(Err(NotAdopted::OtherTemplates))) {
                self.world.jobs[o].discard_copy(w);
            }
        }
    }

    /// What an administrator does: adopts what can be, deletes the rest, and makes lost edits again.
    fn sort_out(&mut self, o: usize, before: &Value) {
        for w in 0..2 {
            let job = &self.world.jobs[o];
            let Some(copy) = job.copy_on(w) else { continue };
            if copy.is_of(&self.world.installation) && !job.origin.current.is_null() {
                continue;
            }
            if let Some(Ok(mut step)) = self.adoption(o, w) {
                self.world.stamp(&mut step);
                self.apply(o, &step, "adopt").unwrap();
                let sight = if copy.has_ended() { "adopted finished" } else { "adopted running" };
                self.world.jobs[o].sights.insert(sight.into());
            } else {
                self.remark(o, "a copy is deleted by hand");
                self.world.jobs[o].discard_copy(w);
            }
        }
        let job = &mut self.world.jobs[o];
        if job.origin.current["spec"] != before["spec"] && !before.is_null() && !job.kind.is_pod() {
            let waits = job.dispatch.current["status"]["reason"] == "PredecessorFound";
            job.sights.extend(waits.then(|| "a lost edit".into()));
            job.origin.merge(&json!({ "spec": before["spec"] }));
        }
        if job.held_on.is_none() {
            let annotations = json!({ "jobferry.dev/ignore-predecessor": "true" });
            job.origin.merge(&json!({ "metadata": { "annotations": annotations } }));
        }
    }
}

impl Job {
    fn restore(&mut self, [mut origin, mut dispatch]: [Value; 2], is_new_cluster: bool) {
        self.held_on = (0..2).find(|w| self.holds_work_on(*w));
        let latest =
            |dispatch: &Value| dispatch["status"]["attempts"].as_array().map_or(0, Vec::len);
        if self.held_on.is_some()
            && !is_new_cluster
            && (1..latest(&self.dispatch.current)).contains(&latest(&dispatch))
        {
            self.sights.insert("a later attempt found".into());
        }
        if is_new_cluster && !origin.is_null() {
            self.uid += "-restored";
            let metadata = json!({ "uid": self.uid, "deletionTimestamp": null, "deletionGracePeriodSeconds": null });
            json_patch::merge(&mut origin["metadata"], &metadata);
            origin["metadata"]["generation"] = 1.into();
            origin["status"] =
                if self.kind.is_pod() { json!({ "phase": "Pending" }) } else { json!({}) };
        }
        if is_new_cluster {
            dispatch = Value::Null;
        }
        // The workers hold no record of the rest, so it may run again.
        if self.held_on.is_none() {
            self.workers.iter_mut().for_each(|worker| worker.pods_started = 0);
            self.is_disturbed = true;
        }
        self.origin.restore(origin);
        self.dispatch.restore(dispatch);
        self.ended.clear();
        self.was_restored = true;
    }

    /// Whether the job's latest attempt runs or has ended there, as its origin wants, with no rival.
    fn holds_work_on(&self, w: usize) -> bool {
        let (copy, origin) = (&self.workers[w].copy.current, &self.origin.current);
        let attempt =
            self.dispatch.current["status"]["attempts"].as_array().and_then(|all| all.last());
        let is_latest = attempt.is_some_and(|it| {
            let is_current = it["outcome"].is_null()
                || it["outcome"] == "Succeeded"
                || it["outcome"] == "Failed";
            it["copyUID"] == copy["metadata"]["uid"] && is_current
        });
        let is_wanted =
            !origin.is_null() && !is_deleting(origin) && origin["spec"]["suspend"] != true;
        let released_for = &copy["metadata"]["annotations"]["jobferry.dev/generation"];
        is_latest
            && is_wanted
            && (self.kind.is_pod()
                || released_for.as_str() == Some(&origin["metadata"]["generation"].to_string()))
            && copy["metadata"]["annotations"]["jobferry.dev/state"] == "Released"
            && !is_deleting(copy)
            && self.workers[1 - w].copy.current.is_null()
    }

    pub(crate) fn check_held(&self, w: usize, purpose: Purpose) {
        let Some(held_on) = self.held_on else { return };
        assert!(purpose != Purpose::ReleaseCopy, "a restore has made a job run again");
        let is_delivered = is_finished(&self.origin.current["status"]);
        assert!(
            w != held_on
                || is_delivered
                || !matches!(purpose, Purpose::StopCopy | Purpose::DeleteCopy),
            "a restore has stopped a job, or lost its result"
        );
    }

    fn copy_on(&self, w: usize) -> Option<Copy> {
        let store = &self.workers[w].copy;
        Some(controller::copy(self, w, store.history[store.latest()].clone()?))
    }

    fn discard_copy(&mut self, w: usize) {
        if self.held_on.take_if(|held_on| *held_on == w).is_some() {
            let is_lost = self.origin.current.is_null();
            self.sights.extend(is_lost.then(|| "a lost origin's copy kept".into()));
            (self.workers[w].pods_started, self.is_disturbed) = (0, true);
        }
        self.workers[w].pods.clear();
        self.workers[w].copy.put(Value::Null);
    }
}
