//! `cordon`, `uncordon` and `abandon`.

use anyhow::Result;
use serde_json::{Value, json};

use super::worker::{Handle, Switch};
use crate::{
    cluster::{Access, object_name},
    output,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The worker
    #[arg(value_parser = object_name)]
    name: String,
}

pub(crate) async fn cordon(access: &Access, args: Args) -> Result<()> {
    set(access, args, Switch::Cordon.spec(), "cordoned").await
}

pub(crate) async fn uncordon(access: &Access, args: Args) -> Result<()> {
    set(access, args, Switch::Uncordon.spec(), "uncordoned").await
}

pub(crate) async fn abandon(access: &Access, args: Args) -> Result<()> {
    set(access, args, json!({ "abandoned": true }), "abandoned").await?;
    output::progress(
        "Its jobs may now start elsewhere. Any that still runs there, out of reach, runs twice.",
    );
    Ok(())
}

async fn set(access: &Access, Args { name }: Args, spec: Value, state: &str) -> Result<()> {
    Handle::new(&access.manager().await?, &name).set(spec).await?;
    output::result(format!("workercluster/{name} {state}"))
}
