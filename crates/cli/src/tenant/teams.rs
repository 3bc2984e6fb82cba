//! `get teams`.

use anyhow::{Context, Result};
use jobferry_api::view::{List, TeamView};

use super::standing::amounts;
use crate::{
    cluster::Access,
    failure::Exit,
    output::{self, Cell, Output, Table, percent},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only this team
    name: Option<String>,
    /// List the teams of every pool, whichever namespaces it is open to
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    #[command(flatten)]
    output: Output,
}

pub(crate) async fn run(access: &Access, args: Args) -> Result<()> {
    let manager = access.manager().await?;
    let mut teams: List<TeamView> =
        manager.views("teamviews", args.all_namespaces).await.context("cannot list the teams")?;
    teams.items.retain(|team| args.name.as_ref().is_none_or(|name| *name == team.name));
    match (&args.name, teams.items.is_empty()) {
        (Some(name), true) => {
            return Err(Exit::NotFound.because(format!("there is no team {name}")));
        }
        (None, true) if args.all_namespaces => {
            output::progress("No teams found. A pool has them once it has spec.sharing, and jobs.")
        }
        (None, true) => output::progress(format!(
            "No teams found in the shared pools that are open to the namespace {}.",
            manager.namespace
        )),
        _ => {}
    }
    args.output.show(&teams, |_| Table::of(teams.items.iter().map(row)))
}

fn row(team: &TeamView) -> Vec<Cell> {
    let held = |resource| format!("{} of {resource}", percent(team.share * f64::from(team.weight)));
    vec![
        Cell::new("POOL", &team.pool),
        Cell::new("TEAM", &team.name),
        Cell::new("WEIGHT", team.weight),
        Cell::new("SHARE", percent(team.share)),
        Cell::maybe("HOLDS", team.dominant_resource.as_ref().map(held)),
        Cell::new("ENTITLED", percent(team.entitlement)),
        Cell::new("USAGE", amounts(&team.usage)),
        Cell::new("LIMIT", amounts(&team.limit)),
        Cell::new("RUNNING", team.running),
        Cell::new("WAITING", team.waiting),
    ]
}
