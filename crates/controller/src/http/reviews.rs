//! Each worker's verdict on a job, also on one that has yet to be created.

use std::{sync::Arc, time::Duration};

use axum::Json;
use axum::extract::rejection::JsonRejection;
use axum::extract::{Path, State};
use jobferry_api::view::{JobReview, ReviewRequest};
use jobferry_core::{Inventory, Object, Origin, Presence, Snapshot, Target};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{views, views::Refusal, views::Views};
use crate::reconcile::snapshots;

/// A job may be the first to refer to a sort of object, whose caches then have to be filled.
const PATIENCE: Duration = Duration::from_secs(6);

pub(super) async fn of_run(
    State(views): State<Views>,
    Path((namespace, uid)): Path<(String, String)>,
) -> Result<Json<Value>, Refusal> {
    review(&views, || views.snapshot(&namespace, &uid)).await
}

pub(super) async fn of_new_job(
    State(views): State<Views>,
    Path(namespace): Path<String>,
    request: Result<Json<ReviewRequest>, JsonRejection>,
) -> Result<Json<Value>, Refusal> {
    let Json(ReviewRequest { job, companions }) =
        request.map_err(|e| Refusal::bad_request(e.body_text()))?;
    let kinds = views.manager.kinds.borrow().clone();
    let kind = kinds.iter().find(|kind| {
        job["apiVersion"] == *kind.resource.api_version && job["kind"] == *kind.resource.kind
    });
    let kind = kind.ok_or_else(|| Refusal::not_found("jobferry runs no jobs of this kind"))?;
    let mut job: Object =
        serde_json::from_value(job).map_err(|e| Refusal::bad_request(e.to_string()))?;

    let uid = format!("review-{}", fastrand::u64(..));
    (job.metadata.namespace, job.metadata.uid) = (Some(namespace), Some(uid.clone()));
    job.metadata.deletion_timestamp = None;
    let origin = Origin::new(kind, job);
    let inventory =
        Arc::new(WithCompanions { manager: views.manager.dependencies.clone(), companions });
    review(&views, || {
        let mut snapshot = snapshots::cached(&views.manager, &views.fleet(), &views.queue, &uid);
        snapshots::set_origin(&mut snapshot, &views.manager, origin.clone());
        Ok(Snapshot { inventory: inventory.clone(), ..snapshot })
    })
    .await
}

async fn review(
    views: &Views,
    look: impl Fn() -> Result<Snapshot, Refusal>,
) -> Result<Json<Value>, Refusal> {
    let began = Instant::now();
    loop {
        let snapshot = look()?;
        let review = |origin: &Origin| {
            views.scheduler.update(|scheduler| {
                scheduler.introduce(origin.pool(), origin.namespace());
                jobferry_core::review(&snapshot, origin, scheduler)
            })
        };
        let (review, is_sure) =
            snapshot.origin.as_ref().map_or((JobReview::default(), true), review);
        // Its own task then subscribes anew, or forgets those of a job that does not exist.
        views.queue.wake(&snapshot.origin_uid);
        if is_sure || began.elapsed() > PATIENCE {
            return Ok(views::answer("JobReview", review));
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

/// The manager as it will be once the job's file has been applied.
#[derive(Debug)]
struct WithCompanions {
    manager: Arc<dyn Inventory>,
    companions: Vec<(String, String)>,
}

impl WithCompanions {
    fn or_coming(&self, target: &Target, found: Presence) -> Presence {
        let is_coming =
            self.companions.contains(&(target.resource.kind.clone(), target.name.clone()));
        match found {
            Presence::Absent if is_coming => Presence::Present(Arc::new(
                Object::new(&target.name, &target.resource).data(json!({})),
            )),
            found => found,
        }
    }
}

impl Inventory for WithCompanions {
    fn find(&self, target: &Target, origin_uid: &str) -> Presence {
        self.or_coming(target, self.manager.find(target, origin_uid))
    }

    fn read(&self, target: &Target, origin_uid: &str) -> Presence {
        self.or_coming(target, self.manager.read(target, origin_uid))
    }
}
