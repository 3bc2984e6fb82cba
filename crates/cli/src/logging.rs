//! The form and the level of the controller's log.

use std::io::IsTerminal;

use tracing::Level;
use tracing_subscriber::{filter::Targets, prelude::*};

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// The least severe level that is logged: error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: Level,
    /// How log lines are written to stderr
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Flags {
    pub(crate) fn install(&self) {
        let lines =
            tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
        let lines = match self.log_format {
            Format::Text => lines.with_ansi(std::io::stderr().is_terminal()).boxed(),
            Format::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
        };
        // Libraries stay silent at every level, because kube logs bodies that may hold Secrets.
        let only_ours = Targets::new().with_target("jobferry", self.log_level);
        tracing_subscriber::registry().with(lines).with(only_ours).init();
    }
}
