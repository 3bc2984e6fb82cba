//! Reads one pod's log, and prints it.

use anyhow::{Context, Result};
use futures::{AsyncBufRead, AsyncBufReadExt};
use jobferry_api::view::{LogQuery, RunPod};

use crate::{
    failure::{self, Exit},
    output,
    tenant::{job_pods::JobPods, slot},
};

pub(super) struct Source {
    pub pods: JobPods,
    /// Whether each line gets its pod's name.
    pub is_prefixed: bool,
}

impl Source {
    pub(super) async fn open(
        &self,
        pod: &RunPod,
        query: &LogQuery,
    ) -> Result<impl AsyncBufRead + Unpin + use<>> {
        let query = LogQuery { pod: pod.slot.uid.clone().unwrap_or_default(), ..query.clone() };
        let url = format!("{}?{}", self.pods.url("log"), serde_urlencoded::to_string(query)?);
        let log = self
            .pods
            .manager
            .client
            .request_stream(http::Request::get(url).body(Vec::new())?)
            .await;
        Ok(Box::pin(
            log.map_err(failure::of_view)
                .with_context(|| format!("cannot read the log of {}", slot::name(pod)))?,
        ))
    }

    pub(super) async fn print(&self, pod: &RunPod, query: &LogQuery) -> Result<()> {
        let mut log = self.open(pod, query).await?;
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
    pub(super) fn print_line(&self, pod: &RunPod, line: &[u8]) -> Result<()> {
        if !self.is_prefixed {
            return output::print_raw(line);
        }
        let prefix = format!("[{}] ", pod.slot.name.as_deref().unwrap_or_default());
        output::print_raw(
            &[prefix.as_bytes(), line.strip_suffix(b"\n").unwrap_or(line), b"\n"].concat(),
        )
    }
}

pub(super) async fn each_line(
    mut log: impl AsyncBufRead + Unpin,
    mut take: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let mut line = Vec::new();
    while log.read_until(b'\n', &mut line).await.map_err(cut_off)? > 0 {
        take(&line)?;
        line.clear();
    }
    Ok(())
}

fn cut_off(error: std::io::Error) -> anyhow::Error {
    Exit::Unavailable.because(format!("the log was cut off: {error}"))
}
