//! Follows a slot from pod to pod. A stream may end for many reasons, so each time the controller
//! is asked what has become of the pod.

use std::{collections::HashMap, time::Duration};

use anyhow::Result;
use futures::AsyncBufReadExt;
use jobferry_api::view::{LogQuery, RunPod};

use super::{Source, cursor::Cursor, cut_off, slot, slot::Slot};
use crate::{
    failure::{self, Exit},
    output::{self, Ticker},
};

const PAUSE: Duration = Duration::from_millis(500);
/// In a row, for a pod that will print no more.
const MOST_REFUSALS: u32 = 3;

/// By the pod's UID. `None` once there is nothing more to print of it.
type Cursors = HashMap<Option<String>, Option<Cursor>>;

pub(super) async fn run(source: &Source, mut slot: Slot, mut query: LogQuery) -> Result<()> {
    (query.follow, query.timestamps) = (true, true);
    let (mut cursors, mut ticker, mut is_first_look) = (Cursors::new(), Ticker::default(), true);
    let (mut trouble, mut refusals) = (Ticker::default(), 0);
    loop {
        let run = match source.run().await {
            Err(error) if !is_first_look && Exit::of(&error) == Exit::Unavailable => {
                ticker.say(format!("Reconnecting: {}", failure::describe(&error)));
                tokio::time::sleep(PAUSE * 4).await;
                continue;
            }
            run => run?,
        };
        let mut pods = slot.pods(&run);
        if std::mem::take(&mut is_first_look) {
            cursors
                .extend(pods.iter().rev().skip(1).map(|earlier| (earlier.slot.uid.clone(), None)));
            query.tail_lines.take_if(|_| pods.is_empty());
        }
        pods.retain(|pod| cursors.get(&pod.slot.uid).is_none_or(Option::is_some));
        let Some(pod) = pods.first() else {
            match (run.finished, cursors.is_empty()) {
                (true, true) => return Err(Exit::NotFound.because(slot.why_no_log(&run))),
                (true, false) => return Ok(()),
                (false, _) => ticker.say(format!("Waiting: {}", slot.why_no_log(&run))),
            }
            tokio::time::sleep(PAUSE * 2).await;
            continue;
        };

        ticker.say(format!("Following {}.", slot::name(pod)));
        let cursor = cursors.entry(pod.slot.uid.clone()).or_default().get_or_insert_default();
        let has_ended = matches!(pod.slot.phase.as_deref(), Some("Succeeded" | "Failed"));
        // A pod on a dead node never ends, but is replaced.
        let is_replaced = pods.len() > 1 && pod.slot.index.is_some();
        let is_done = match print(source, pod, &mut query, cursor).await {
            Ok(()) => has_ended,
            Err(error) if Exit::of(&error) == Exit::Unavailable => {
                // A quiet stream times out too, which is no trouble.
                let is_refused = failure::status(&error).is_some();
                refusals = if is_refused { refusals + 1 } else { 0 };
                if is_refused {
                    trouble.say(failure::describe(&error));
                    tokio::time::sleep(PAUSE * refusals.min(10)).await;
                }
                if refusals >= MOST_REFUSALS && has_ended && !is_replaced {
                    return Err(error);
                }
                is_replaced && (!is_refused || refusals >= MOST_REFUSALS)
            }
            // The container has not started, or the pod is on its way out.
            Err(error) if failure::status(&error).is_some_and(|s| [400, 404].contains(&s.code)) => {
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

/// Prints what is new, until the stream ends. `--tail` is spent on the first stream.
async fn print(
    source: &Source,
    pod: &RunPod,
    query: &mut LogQuery,
    cursor: &mut Cursor,
) -> Result<()> {
    if query.tail_lines == Some(0) {
        // The last line is read and not printed, to mark where the log ends now.
        let log = source
            .open(pod, &LogQuery { follow: false, tail_lines: Some(1), ..query.clone() })
            .await?;
        query.tail_lines = None;
        read(log, cursor, |_| Ok(())).await?;
    }
    let log = source.open(pod, &LogQuery { since_time: cursor.resume(), ..query.clone() }).await?;
    query.tail_lines = None;
    read(log, cursor, output::print_raw).await
}

async fn read(
    mut log: impl AsyncBufReadExt + Unpin,
    cursor: &mut Cursor,
    print: fn(&[u8]) -> Result<()>,
) -> Result<()> {
    let mut line = Vec::new();
    while log.read_until(b'\n', &mut line).await.map_err(cut_off)? > 0 {
        cursor.take(&line).map_or(Ok(()), print)?;
        line.clear();
    }
    Ok(())
}
