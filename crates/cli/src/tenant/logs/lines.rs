//! Reads a log line by line.

use anyhow::Result;
use futures::{AsyncBufRead, AsyncBufReadExt};

use crate::failure::Exit;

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

pub(super) fn cut_off(error: std::io::Error) -> anyhow::Error {
    Exit::Unavailable.because(format!("the log was cut off: {error}"))
}
