//! A watch's events as text. They are read ahead, so that a thread that is busy takes many at once.

use encoding_rs::UTF_8;
use futures::TryStreamExt;
use http_body_util::BodyExt;
use kube::client::Body;
use tokio::{io::AsyncBufReadExt, runtime::Handle, sync::mpsc};
use tokio_util::{io::StreamReader, task::AbortOnDropHandle};

/// Reading pauses while so many lines wait.
const READ_AHEAD: usize = 32;

pub(super) struct Lines {
    read: mpsc::Receiver<String>,
    _reader: AbortOnDropHandle<()>,
}

impl Lines {
    pub(super) fn read_on(runtime: &Handle, body: Body) -> Self {
        let (sender, read) = mpsc::channel(READ_AHEAD);
        let reader = runtime.spawn(async move {
            let mut body =
                StreamReader::new(body.into_data_stream().map_err(std::io::Error::other));
            let mut line = Vec::new();
            // A connection that is cut may leave half a line.
            while body.read_until(b'\n', &mut line).await.is_ok() && line.ends_with(b"\n") {
                let _ = sender.send(UTF_8.decode_without_bom_handling(&line).0.into()).await;
                line.clear();
            }
        });
        Self { read, _reader: AbortOnDropHandle::new(reader) }
    }

    /// `None` once the watch has ended.
    pub(super) async fn next(&mut self) -> Option<String> {
        self.read.recv().await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn whole_lines_come_in_order_however_many_wait_and_half_a_line_does_not() {
        let sent = Vec::from_iter((0..READ_AHEAD * 3).map(|number| format!("é {number}\n")));
        let body = Body::from((sent.concat() + "half").into_bytes());
        let (mut lines, mut read) = (Lines::read_on(&Handle::current(), body), Vec::new());
        while let Some(line) = lines.next().await {
            read.push(line);
        }
        assert_eq!(read, sent);
    }
}
