//! Prints logs.

use anyhow::Result;
use futures::AsyncBufReadExt;
use jobferry_api::view::{LogQuery, RunPod};

use super::follow::{Follower, Sink};
use super::lines::{cut_off, each_line};
use crate::output::{self, Ticker};
use crate::tenant::{job_pods::JobPods, slot::Slot};

pub(super) struct Source {
    pub pods: JobPods,
    /// Whether each line gets its pod's name.
    pub is_prefixed: bool,
}

impl Source {
    /// Prints what a slot's pods write, until they write no more.
    pub(super) async fn follow(&self, slot: Slot, query: LogQuery) -> Result<()> {
        let mut terminal =
            Terminal { source: self, progress: Ticker::default(), trouble: Ticker::default() };
        Follower::from_latest_pod(slot, query).run(&self.pods, &mut terminal).await
    }

    pub(super) async fn print(&self, pod: &RunPod, query: &LogQuery) -> Result<()> {
        let mut log = self.pods.open_log(pod, query).await?;
        if self.is_prefixed {
            return each_line(log, |line| self.print_line(pod, line)).await;
        }
        loop {
            let chunk = log.fill_buf().await.map_err(cut_off)?;
            if chunk.is_empty() {
                return Ok(());
            }
            output::print_raw(chunk)?;
            let length = chunk.len();
            log.consume_unpin(length);
        }
    }

    /// A prefixed line always ends, or the next pod's would be joined to it.
    fn print_line(&self, pod: &RunPod, line: &[u8]) -> Result<()> {
        if !self.is_prefixed {
            return output::print_raw(line);
        }
        let prefix = format!("[{}] ", pod.slot.name.as_deref().unwrap_or_default());
        output::print_raw(
            &[prefix.as_bytes(), line.strip_suffix(b"\n").unwrap_or(line), b"\n"].concat(),
        )
    }
}

struct Terminal<'a> {
    source: &'a Source,
    progress: Ticker,
    trouble: Ticker,
}

impl Sink for Terminal<'_> {
    fn line(&mut self, pod: &RunPod, line: &[u8]) -> Result<()> {
        self.source.print_line(pod, line)
    }

    fn progress(&mut self, sentence: String) {
        self.progress.say(sentence);
    }

    fn trouble(&mut self, cause: String) {
        self.trouble.say(cause);
    }
}
