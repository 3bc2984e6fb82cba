use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::logging;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    options: jobferry_controller::Options,
    #[command(flatten)]
    logging: logging::Flags,
}

pub(crate) fn run(args: Args) -> Result<()> {
    args.logging.install();
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(async {
        let stop = CancellationToken::new();
        for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
            let (mut signals, stop) = (signal(kind)?, stop.clone());
            tokio::spawn(async move {
                signals.recv().await;
                stop.cancel();
            });
        }
        Ok(jobferry_controller::run(args.options, stop).await?)
    });
    // A hung credential plugin must not hold up the exit.
    runtime.shutdown_background();
    result
}
