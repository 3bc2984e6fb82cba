//! `logs --all` and `logs --failed`.

use std::{collections::HashSet, time::Duration};

use anyhow::Result;
use futures::{StreamExt, stream::FuturesUnordered};
use jobferry_api::view::{JobRun, LogQuery, RunPod};

use super::source::Source;
use crate::{
    failure::{self, Exit},
    output,
    tenant::slot::{self, Slot},
};

/// Half of the streams that a namespace may have open.
const MOST_FOLLOWED: usize = 64;
const LOOK_FOR_NEW_SLOTS: Duration = Duration::from_secs(1);

pub(super) async fn print_all(source: &Source, within: &Slot, query: &LogQuery) -> Result<()> {
    let run =
        source.pods.once_started(|run| run.starting && with_logs(run, within).is_empty()).await?;
    let (mut pods, mut slots) = (with_logs(&run, within), HashSet::new());
    pods.reverse();
    pods.retain(|pod| slots.insert(Slot::of(pod)));
    pods.reverse();
    if pods.is_empty() {
        return Err(Exit::NotFound.because(within.why_no_pod(&run)));
    }
    print_each(source, &pods, query).await
}

pub(super) async fn print_failed(source: &Source, within: &Slot, query: &LogQuery) -> Result<()> {
    let run = source.pods.now().await?;
    let mut pods = with_logs(&run, within);
    pods.retain(|RunPod { slot, .. }| {
        slot.phase.as_deref() == Some("Failed") || slot.exit_code.is_some_and(|code| code != 0)
    });
    if pods.is_empty() {
        output::progress("None of the job's pods that are still there has failed.");
    }
    print_each(source, &pods, query).await
}

/// Follows each slot from when it has a pod, until the job has finished.
pub(super) async fn follow_all(source: &Source, within: &Slot, mut query: LogQuery) -> Result<()> {
    let (mut followed, mut followers) = (HashSet::new(), FuturesUnordered::new());
    let (mut run, mut ticker) = (source.pods.now().await?, output::Ticker::default());
    loop {
        let slots = with_logs(&run, within).into_iter().map(Slot::of);
        let new = slots.filter(|slot| followed.insert(slot.clone()));
        let new = new.take(MOST_FOLLOWED - followers.len());
        followers.extend(new.map(|slot| source.follow(slot, query.clone())));
        if followers.len() == MOST_FOLLOWED {
            ticker.say(format!(
                "At most {MOST_FOLLOWED} slots are followed at once. Others come as these end."
            ));
        }
        query.tail_lines = None;
        if run.finished && followers.is_empty() {
            return if followed.is_empty() {
                Err(Exit::NotFound.because(within.why_no_pod(&run)))
            } else {
                Ok(())
            };
        }
        let next = async {
            tokio::time::sleep(LOOK_FOR_NEW_SLOTS).await;
            source.pods.now().await
        };
        tokio::pin!(next);
        let next = loop {
            tokio::select! {
                Some(ended) = followers.next() => ended?,
                next = &mut next => break next,
            }
        };
        match next {
            Err(error) if Exit::of(&error) == Exit::Unavailable => {}
            next => run = next?,
        }
    }
}

/// By slot, and then oldest first.
fn with_logs<'a>(run: &'a JobRun, within: &Slot) -> Vec<&'a RunPod> {
    let mut pods: Vec<_> = run.pods.iter().filter(|pod| pod.begun && within.admits(pod)).collect();
    pods.sort_by_key(|pod| slot::order(&pod.slot));
    pods
}

/// One log that cannot be read keeps none of the others from being printed.
async fn print_each(source: &Source, pods: &[&RunPod], query: &LogQuery) -> Result<()> {
    let mut unread = Vec::new();
    for pod in pods {
        match source.print(pod, query).await {
            Err(error) if error.is::<std::io::Error>() => return Err(error),
            Err(error) => {
                output::progress(format!("warning: {}", failure::describe(&error)));
                unread.push(Exit::of(&error));
            }
            Ok(()) => {}
        }
    }
    let message = || format!("{} could not be read", output::count(unread.len(), "log"));
    unread.first().map_or(Ok(()), |exit| Err(exit.because(message())))
}
