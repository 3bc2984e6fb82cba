//! Follows a slot's log into a buffer, as `jobferry logs --follow` does into a terminal.

use std::sync::Arc;

use anyhow::Result;
use jobferry_api::view::{LogQuery, RunPod};
use tokio::sync::watch::{Receiver, Sender};

use super::views::{KEPT_FOR, SELDOM};
use super::{Job, Latest, LogBuffer, Manager, feeds};
use crate::tenant::logs::follow::{Follower, Sink};
use crate::tenant::slot::{self, Slot};

/// Each takes memory, and one of the streams that its namespace may have open.
const MOST_LOGS: usize = 6;

impl Manager {
    /// From the slot's first pod that is still there. With no container, of the default one.
    pub(crate) async fn log(
        &self,
        job: &Job,
        slot: &Slot,
        container: Option<&str>,
    ) -> Receiver<Latest<LogBuffer>> {
        let feed =
            self.feeds.get(format!("{} {slot} {container:?}", job.id.uid), KEPT_FOR, |out| {
                let query =
                    LogQuery { container: container.map(Into::into), ..LogQuery::default() };
                let (mut follower, pods) =
                    (Follower::from_first_pod(slot.clone(), query), self.pods(job));
                let mut sink =
                    IntoBuffer { out, pod_uid: None, progress: String::new(), is_troubled: false };
                async move {
                    while let Err(error) = follower.run(&pods, &mut sink).await {
                        feeds::report(&sink.out, &error).await;
                    }
                    sink.change(|log| log.activity = None);
                }
            });
        self.feeds.keep_at_most::<LogBuffer>(MOST_LOGS);
        feed.ready().await
    }

    /// The default one comes first.
    pub(crate) async fn containers(&self, job: &Job, pod: &RunPod) -> Arc<Vec<String>> {
        let (pods, pod) = (self.pods(job), pod.clone());
        let containers = self.feeds.poll(format!("{:?}", pod.slot.uid), SELDOM, move || {
            let (pods, pod) = (pods.clone(), pod.clone());
            async move { pods.containers(&pod).await }
        });
        containers.await.value.unwrap_or_default()
    }
}

struct IntoBuffer {
    out: Sender<Latest<LogBuffer>>,
    /// Of the last line.
    pod_uid: Option<String>,
    /// Each new try says it again, which must not hide why the last one failed.
    progress: String,
    is_troubled: bool,
}

impl IntoBuffer {
    fn change(&self, change: impl FnOnce(&mut LogBuffer)) {
        self.out.send_modify(|latest| {
            latest.trouble = None;
            change(latest.value.get_or_insert_default());
        });
    }
}

impl Sink for IntoBuffer {
    fn line(&mut self, pod: &RunPod, line: &[u8]) -> Result<()> {
        if self.pod_uid != pod.slot.uid {
            self.pod_uid.clone_from(&pod.slot.uid);
            self.change(|log| {
                log.push_heading(format!("From {}, attempt {}", slot::name(pod), pod.attempt))
            });
        }
        self.change(|log| log.push_output(line));
        if std::mem::take(&mut self.is_troubled) {
            self.change(|log| log.activity = Some(self.progress.clone()));
        }
        Ok(())
    }

    fn progress(&mut self, sentence: String) {
        if sentence != self.progress {
            self.progress.clone_from(&sentence);
            self.change(|log| log.activity = Some(sentence));
        }
    }

    fn trouble(&mut self, cause: String) {
        self.is_troubled = true;
        self.change(|log| log.activity = Some(format!("Trying again: {cause}")));
    }
}
