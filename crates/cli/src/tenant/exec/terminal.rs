//! The user's terminal, while a remote command has it.

use std::io::stdin;

use futures::{SinkExt, channel::mpsc::Sender};
use kube::api::TerminalSize;
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr};
use tokio::signal::unix::{SignalKind, signal};

/// Every key goes to the command, until this is dropped.
pub(super) struct Raw(Termios);

impl Raw {
    pub(super) fn enter() -> std::io::Result<Self> {
        let before = tcgetattr(stdin())?;
        let mut raw = before.clone();
        raw.make_raw();
        tcsetattr(stdin(), OptionalActions::Now, &raw)?;
        Ok(Self(before))
    }
}

impl Drop for Raw {
    fn drop(&mut self) {
        let _ = tcsetattr(stdin(), OptionalActions::Now, &self.0);
    }
}

/// The size now, and after each change.
pub(super) async fn send_sizes(mut to: Sender<TerminalSize>) -> Option<()> {
    let mut changes = signal(SignalKind::window_change()).ok()?;
    loop {
        let size = tcgetwinsize(stdin()).ok()?;
        to.send(TerminalSize { width: size.ws_col, height: size.ws_row }).await.ok()?;
        changes.recv().await?;
    }
}
