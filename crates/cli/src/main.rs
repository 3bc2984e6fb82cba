//! The `jobferry` binary.

mod controller;
mod logging;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Runs Kubernetes jobs from a manager cluster on worker clusters
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the controller against a manager cluster
    Controller(controller::Args),
}

fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Controller(args) => controller::run(args),
    };
    result.map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
