//! `jobferry adopt`.

use anyhow::{Context, Result, ensure};
use jobferry_api::view::{Adoption, AdoptionList, AdoptionRequest, AdoptionState};

use crate::{
    cluster::{Access, Cluster},
    output::{self, Cell, Output, Table},
};

/// Few enough for a distant worker to take them before the request times out.
const COPIES_PER_REQUEST: usize = 500;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only list what would be done
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    output: Output,
}

pub(crate) async fn run(access: &Access, args: Args) -> Result<()> {
    let manager = access.manager().await?;
    let mut list: AdoptionList =
        manager.view("adoptions").await.context("cannot list the copies")?;
    list.items.retain(|it| access.namespace.as_ref().is_none_or(|only| *only == it.namespace));
    if !args.dry_run {
        list.items = adopt(&manager, list.items).await?;
    }
    args.output.show(&list, |is_wide| {
        let shown = list.items.iter().filter(|it| is_wide || it.state != AdoptionState::Foreign);
        Table::of(shown.map(row))
    })?;
    remarks(&list, args.dry_run).for_each(output::progress);
    let failed = count(&list, AdoptionState::Failed);
    ensure!(failed == 0, "{failed} could not be adopted. It is safe to run this again");
    Ok(())
}

async fn adopt(manager: &Cluster, items: Vec<Adoption>) -> Result<Vec<Adoption>> {
    let (due, left): (Vec<_>, Vec<_>) =
        items.into_iter().partition(|it| it.state == AdoptionState::Adoptable);
    let mut done = Vec::new();
    for batch in due.chunks(COPIES_PER_REQUEST) {
        let request =
            AdoptionRequest { copy_uids: batch.iter().map(|it| it.copy_uid.clone()).collect() };
        let answer = manager.post_view::<AdoptionList>("adoptions", &request).await;
        done.extend(
            answer.context("cannot adopt all the copies. It is safe to run this again")?.items,
        );
    }
    Ok([done, left].concat())
}

fn row(item: &Adoption) -> Vec<Cell> {
    vec![
        Cell::new("NAMESPACE", &item.namespace),
        Cell::new("KIND", &item.kind),
        Cell::new("NAME", &item.name),
        Cell::new("WORKER", &item.worker),
        Cell::new("FINISHED", item.finished),
        Cell::new("MANAGER", &item.manager_id),
        Cell::new("STATE", format!("{:?}", item.state)),
        Cell::new("MESSAGE", &item.message),
    ]
}

fn remarks(list: &AdoptionList, is_dry_run: bool) -> impl Iterator<Item = String> {
    let [adoptable, adopted, foreign] =
        [AdoptionState::Adoptable, AdoptionState::Adopted, AdoptionState::Foreign]
            .map(|it| count(list, it));
    let outcome = match is_dry_run {
        _ if adoptable + adopted == 0 => "Nothing to adopt.".into(),
        true => format!(
            "Would adopt {}. Run it again without --dry-run.",
            output::count(adoptable, "job")
        ),
        false => format!("Adopted {}.", output::count(adopted, "job")),
    };
    let others = (foreign > 0).then(|| {
        format!(
            "Left alone: {} of other managers, which -o wide lists.",
            output::count(foreign, "job")
        )
    });
    let unseen = list.unseen_workers.iter().map(|worker| {
        format!("warning: {worker} is not Ready, so its copies are not listed. Run this again once it is.")
    });
    [outcome].into_iter().chain(others).chain(unseen)
}

fn count(list: &AdoptionList, state: AdoptionState) -> usize {
    list.items.iter().filter(|it| it.state == state).count()
}
