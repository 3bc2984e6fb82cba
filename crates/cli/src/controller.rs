//! `jobferry controller`.

use anyhow::{Result, ensure};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::{cluster::Access, logging};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    options: jobferry_controller::Options,
    #[command(flatten)]
    logging: logging::Flags,
}

pub(crate) async fn run(access: &Access, args: Args) -> Result<()> {
    ensure!(access.impersonate.is_none(), "the controller cannot act as another user; remove --as");
    args.logging.install();
    let stop = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signals, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move {
            signals.recv().await;
            stop.cancel();
        });
    }
    Ok(jobferry_controller::run(args.options, stop).await?)
}
