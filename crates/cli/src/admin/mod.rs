//! The commands that change or test the fleet.

pub(crate) mod adopt;
pub(crate) mod check;
pub(crate) mod drain;
pub(crate) mod import;
pub(crate) mod join;
pub(crate) mod leave;
mod manifests;
pub(crate) mod remove_node;
pub(crate) mod switch;
pub(crate) mod worker;

use jobferry_api::roles::SYSTEM_NAMESPACE;

#[derive(clap::Args)]
struct Home {
    /// The namespace that jobferry is installed in
    #[arg(long, value_name = "NAMESPACE", default_value = SYSTEM_NAMESPACE, value_parser = crate::cluster::object_name)]
    controller_namespace: String,
}
