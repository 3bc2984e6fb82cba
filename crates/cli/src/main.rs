//! The `jobferry` binary.

mod admin;
mod cluster;
mod controller;
mod failure;
mod liveness;
mod logging;
mod manual;
mod output;
mod tenant;
mod ui;

use std::{path::Path, process::ExitCode};

use admin::{adopt, check, drain, import, join, leave, remove_node, switch};
use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use tenant::{clusters, exec, explain, jobs, logs, teams};

/// JSON is many small allocations, on which the system's allocator spends a third of the controller's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs Kubernetes jobs from a manager cluster on worker clusters
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(flatten)]
    access: cluster::Access,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List jobs, workers or teams
    #[command(subcommand)]
    Get(Listing),
    /// Tell where a job is and why, or where it would go
    Explain(explain::Args),
    /// Print the log of a job's pod, from whichever worker has it
    Logs(logs::Args),
    /// Run a command in a job's pod, on whichever worker has it
    Exec(exec::Args),
    /// Show the fleet and its jobs in a browser, with your own credentials
    Ui(ui::Args),
    /// Make a cluster a worker. It is safe to repeat
    Join(join::Args),
    /// Remove a worker
    Leave(leave::Args),
    /// Let a worker take no new jobs
    Cordon(switch::Args),
    /// Undo cordon, drain and abandon
    Uncordon(switch::Args),
    /// Move a worker's jobs away as others have room for them
    Drain(drain::Args),
    /// Vouch that nothing runs on a lost worker, so that its jobs start elsewhere
    Abandon(switch::Args),
    /// After a restore, give the workers' copies to the restored jobs, in every namespace or one
    Adopt(adopt::Args),
    /// Test the installation and each worker
    Check(check::Args),
    /// Remove the virtual Node and its mirror pods, once no controller serves it
    RemoveNode,
    /// Print jobferry's objects for another system's configuration
    #[command(subcommand)]
    Import(Source),
    /// Print the completion script for a shell
    Completion { shell: clap_complete::Shell },
    /// Run the controller against a manager cluster
    Controller(controller::Args),
    #[command(hide = true)]
    Manual,
}

#[derive(Subcommand)]
enum Listing {
    /// The jobs, with where each runs or why it waits
    #[command(alias = "job")]
    Jobs(jobs::Args),
    /// The workers that are open to the namespace, and how full they are
    #[command(aliases = ["cluster", "workers", "worker"])]
    Clusters(clusters::Args),
    /// The teams that share the namespace's pools, with their shares, usage and queues
    #[command(alias = "team")]
    Teams(teams::Args),
}

#[derive(Subcommand)]
enum Source {
    /// WorkerClusters and pools for the manager's MultiKueueClusters and MultiKueueConfigs
    Multikueue(import::Args),
}

fn main() -> ExitCode {
    let program = std::env::args_os().next().unwrap_or_default();
    let is_plugin = Path::new(&program).file_stem() == Some("kubectl-jobferry".as_ref());
    let command = Cli::command().bin_name(if is_plugin { "kubectl jobferry" } else { "jobferry" });
    let cli = Cli::from_arg_matches(&command.get_matches()).unwrap_or_else(|error| error.exit());
    run(cli).map_or_else(failure::report, |()| ExitCode::SUCCESS)
}

fn run(Cli { access, command }: Cli) -> Result<()> {
    let threads = match command {
        // Decisions have a thread of their own, and leave too little work for more than these.
        Command::Controller(_) => (std::thread::available_parallelism()?.get() - 1).clamp(1, 3),
        // The web page must answer while a long list is being read.
        Command::Ui(_) => 2,
        _ => 1,
    };
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
    let result = runtime.block_on(async {
        match command {
            Command::Get(Listing::Jobs(args)) => jobs::run(&access, args).await,
            Command::Get(Listing::Clusters(args)) => clusters::run(&access, args).await,
            Command::Get(Listing::Teams(args)) => teams::run(&access, args).await,
            Command::Explain(args) => explain::run(&access, args).await,
            Command::Logs(args) => logs::run(&access, args).await,
            Command::Exec(args) => exec::run(&access, args).await,
            Command::Ui(args) => ui::run(&access, args).await,
            Command::Join(args) => join::run(&access, args).await,
            Command::Leave(args) => leave::run(&access, args).await,
            Command::Cordon(args) => switch::cordon(&access, args).await,
            Command::Uncordon(args) => switch::uncordon(&access, args).await,
            Command::Drain(args) => drain::run(&access, args).await,
            Command::Abandon(args) => switch::abandon(&access, args).await,
            Command::Adopt(args) => adopt::run(&access, args).await,
            Command::Check(args) => check::run(&access, args).await,
            Command::RemoveNode => remove_node::run(&access).await,
            Command::Import(Source::Multikueue(args)) => import::run(&access, args).await,
            Command::Completion { shell } => manual::completion(shell, Cli::command()),
            Command::Controller(args) => controller::run(&access, args).await,
            Command::Manual => manual::reference(Cli::command()),
        }
    });
    // A hung credential plugin must not hold up the exit.
    runtime.shutdown_background();
    result
}
