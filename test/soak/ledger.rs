//! What the origins' statuses have said, and since when.

use std::{collections::HashMap, time::Instant};

use futures::StreamExt;
use jobferry_testbed::{Api, Run};
use k8s_openapi::api::batch::v1::Job;
use tokio::sync::watch;

#[derive(Default)]
struct Seen {
    /// By origin UID and index.
    recorded: HashMap<(String, u64), Instant>,
    /// Whether each finished origin is Complete.
    finished: HashMap<String, bool>,
}

pub(crate) struct Ledger(watch::Receiver<Seen>);

impl Ledger {
    pub(crate) fn watch(api: &Api) -> Self {
        let (seen, receiver) = watch::channel(Seen::default());
        tokio::spawn(api.watch::<Job>().for_each(move |job| {
            let (uid, status) =
                (job.metadata.uid.unwrap_or_default(), job.status.unwrap_or_default());
            seen.send_modify(|seen| {
                for index in status
                    .completed_indexes
                    .iter()
                    .flat_map(|list| list.split(','))
                    .flat_map(str::parse)
                {
                    seen.recorded.entry((uid.clone(), index)).or_insert_with(Instant::now);
                }
                let mut kinds =
                    status.conditions.iter().flatten().map(|condition| condition.type_.as_str());
                seen.finished.extend(
                    kinds
                        .find(|kind| ["Complete", "Failed"].contains(kind))
                        .map(|kind| (uid, kind == "Complete")),
                );
            });
            async {}
        }));
        Self(receiver)
    }

    /// Waits on the number of finished origins.
    pub(crate) async fn until(&self, holds: impl Fn(usize) -> bool) {
        let _ = self.0.clone().wait_for(|seen| holds(seen.finished.len())).await;
    }

    pub(crate) fn completed(&self) -> usize {
        self.0.borrow().finished.values().filter(|is_complete| **is_complete).count()
    }

    pub(crate) fn was_recorded_before(&self, run: &Run) -> bool {
        let job_uid = if run.is_of_pod { &run.job_uid } else { &run.origin_uid };
        let recorded = run
            .index
            .and_then(|index| self.0.borrow().recorded.get(&(job_uid.clone(), index)).copied());
        recorded.is_some_and(|recorded| recorded < run.started)
    }
}
