//! Follows a slot from pod to pod. A stream may end for many reasons, so each time the controller
//! is asked what has become of the pod.

use std::{collections::HashMap, time::Duration};

use anyhow::Result;
use jobferry_api::view::{LogQuery, RunPod};

use super::cursor::Cursor;
use super::lines::each_line;
use crate::{
    failure::{self, Exit},
    tenant::job_pods::JobPods,
    tenant::slot::{self, Slot},
};

const PAUSE: Duration = Duration::from_millis(500);
/// In a row, for a pod that will print no more.
const MOST_REFUSALS: u32 = 3;

/// Where a followed log goes. What is said of the following may be said many times over.
pub(crate) trait Sink {
    fn line(&mut self, pod: &RunPod, line: &[u8]) -> Result<()>;
    fn progress(&mut self, sentence: String);
    fn trouble(&mut self, cause: String);
}

pub(crate) struct Follower {
    slot: Slot,
    query: LogQuery,
    /// By the pod's UID. `None` once there is nothing more to read of it.
    cursors: HashMap<Option<String>, Option<Cursor>>,
    is_first_look: bool,
}

impl Follower {
    pub(super) fn from_latest_pod(slot: Slot, query: LogQuery) -> Self {
        Self { slot, query, cursors: HashMap::new(), is_first_look: true }
    }

    pub(crate) fn from_first_pod(slot: Slot, query: LogQuery) -> Self {
        Self { is_first_look: false, ..Self::from_latest_pod(slot, query) }
    }

    /// Ends when the slot will write no more. After an error, another call goes on where this stopped.
    pub(crate) async fn run(&mut self, job: &JobPods, sink: &mut impl Sink) -> Result<()> {
        let (Self { slot, query, cursors, is_first_look }, mut refusals) = (self, 0);
        loop {
            let run = match job.now().await {
                Err(error) if !*is_first_look && Exit::of(&error) == Exit::Unavailable => {
                    sink.progress(format!("Reconnecting: {}", failure::describe(&error)));
                    tokio::time::sleep(PAUSE * 4).await;
                    continue;
                }
                run => run?,
            };
            let mut pods = if slot.is_starting(&run) { Vec::new() } else { slot.pods(&run) };
            if std::mem::take(is_first_look) {
                cursors.extend(
                    pods.iter().rev().skip(1).map(|earlier| (earlier.slot.uid.clone(), None)),
                );
                query.tail_lines.take_if(|_| pods.is_empty());
            }
            pods.retain(|pod| cursors.get(&pod.slot.uid).is_none_or(Option::is_some));
            let Some(pod) = pods.first() else {
                match (run.finished, cursors.is_empty()) {
                    (true, true) => return Err(Exit::NotFound.because(slot.why_no_pod(&run))),
                    (true, false) => return Ok(()),
                    (false, _) => sink.progress(format!("Waiting: {}", slot.why_no_pod(&run))),
                }
                tokio::time::sleep(PAUSE * 2).await;
                continue;
            };

            sink.progress(format!("Following {}.", slot::name(pod)));
            let cursor = cursors.entry(pod.slot.uid.clone()).or_default().get_or_insert_default();
            let has_ended = slot::has_ended(pod);
            // A pod on a dead node never ends, but is replaced.
            let is_replaced = pods.len() > 1 && pod.slot.index.is_some();
            let is_done = match read(job, pod, query, cursor, sink).await {
                Ok(()) => has_ended,
                Err(error) if Exit::of(&error) == Exit::Unavailable => {
                    // A quiet stream times out too, which is no trouble.
                    let is_refused = failure::status(&error).is_some();
                    refusals = if is_refused { refusals + 1 } else { 0 };
                    if is_refused {
                        sink.trouble(failure::describe(&error));
                        tokio::time::sleep(PAUSE * refusals.min(10)).await;
                    }
                    if refusals >= MOST_REFUSALS && has_ended && !is_replaced {
                        return Err(error);
                    }
                    is_replaced && (!is_refused || refusals >= MOST_REFUSALS)
                }
                // The container has not started, or the pod is on its way out.
                Err(error)
                    if failure::status(&error).is_some_and(|s| [400, 404].contains(&s.code)) =>
                {
                    has_ended || is_replaced
                }
                Err(error) => return Err(error),
            };
            if !is_done {
                tokio::time::sleep(PAUSE).await;
            } else if slot.may_go_on_after(pod) {
                cursors.insert(pod.slot.uid.clone(), None);
                refusals = 0;
            } else {
                return Ok(());
            }
        }
    }
}

/// Passes on what is new, until the stream ends. `--tail` is spent on the first stream.
async fn read(
    job: &JobPods,
    pod: &RunPod,
    query: &mut LogQuery,
    cursor: &mut Cursor,
    sink: &mut impl Sink,
) -> Result<()> {
    // The cursor needs each line's time, whether or not it is printed.
    let (shows_times, timed) =
        (query.timestamps, |query: &LogQuery| LogQuery { timestamps: true, ..query.clone() });
    if query.tail_lines == Some(0) {
        // The last line is read and not printed, to mark where the log ends now.
        let log = job.open_log(pod, &LogQuery { tail_lines: Some(1), ..timed(query) }).await?;
        query.tail_lines = None;
        each_line(log, |line| {
            cursor.take(line);
            Ok(())
        })
        .await?;
    }
    let since_time = cursor.resume().or(query.since_time.clone());
    let log = job.open_log(pod, &LogQuery { follow: true, since_time, ..timed(query) }).await?;
    query.tail_lines = None;
    each_line(log, |line| match cursor.take(line) {
        Some(text) => sink.line(pod, if shows_times { line } else { text }),
        None => Ok(()),
    })
    .await
}
