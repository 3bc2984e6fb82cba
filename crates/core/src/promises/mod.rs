//! The promises of `docs/guarantees.md`, one decision at a time. Each test fails if the rule that it
//! names is taken out.

mod access;
mod cost;
mod identity;
mod one_copy;
mod pod_origins;
mod reasons;
mod results;
mod shares;
mod status;

use serde_json::{Value, json};

use crate::testing::*;

fn jobset() -> World {
    let roles = json!([{ "name": "main", "template": { "spec": { "template": asking(1) } } }]);
    World::of("JobSet", json!({ "managedBy": "jobferry.dev/controller", "replicatedJobs": roles }))
}

fn leader_worker_set() -> World {
    let group = json!({ "workerTemplate": asking(1) });
    World::of("LeaderWorkerSet", json!({ "replicas": 1, "leaderWorkerTemplate": group }))
}

fn with_pod_spec(spec: Value) -> World {
    World::job().origin(json!({ "spec": { "template": { "spec": spec } } }))
}

fn with_claim() -> World {
    with_pod_spec(json!({ "volumes": [{ "persistentVolumeClaim": { "claimName": "data" } }] }))
}

fn complete() -> Value {
    let conditions = conditions(&["SuccessCriteriaMet", "Complete"]);
    json!({ "status": { "startTime": time(0), "succeeded": 1, "conditions": conditions } })
}

impl World {
    /// How the last attempt has ended, once the Dispatch has had its time.
    fn outcome(&mut self) -> Value {
        let mut attempts = self.settled_record()["attempts"].take();
        attempts.as_array_mut().unwrap().pop().unwrap()["outcome"].take()
    }

    fn without_dispatch(mut self) -> Self {
        self.snapshot.dispatch = None;
        self
    }
}
