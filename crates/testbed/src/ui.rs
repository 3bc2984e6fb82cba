//! `jobferry ui`, as the real binary.

use std::process::Stdio;

use anyhow::{Context, Result};
use tokio::io::{AsyncBufReadExt, BufReader};

/// Dropping it kills the process.
pub struct Ui {
    /// As it was printed, with the secret.
    pub url: String,
    /// Such as `http://127.0.0.1:41234`.
    pub origin: String,
    _child: tokio::process::Child,
}

impl Ui {
    /// `command` is all of `jobferry ui`, with its arguments.
    pub async fn start(command: impl Into<tokio::process::Command>) -> Result<Self> {
        let mut child = command
            .into()
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()?;
        let mut lines = BufReader::new(child.stdout.take().context("no stdout")?).lines();
        let url = lines.next_line().await?.context("jobferry ui has printed no URL")?;
        Ok(Self {
            origin: url::Url::parse(&url)?.origin().ascii_serialization(),
            url,
            _child: child,
        })
    }
}
