//! The controller's flags.

use std::{net::SocketAddr, path::PathBuf};

use jobferry_api::roles::SYSTEM_NAMESPACE;

use crate::workers::{Feature, Provider};

#[derive(clap::Args, Debug)]
pub struct Options {
    /// The manager's kubeconfig [default: $KUBECONFIG, ~/.kube/config, or the pod's ServiceAccount]
    #[arg(long, value_name = "FILE")]
    pub(crate) kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context for the manager [default: its current context]
    #[arg(long, value_name = "NAME")]
    pub(crate) context: Option<String>,
    /// The namespace that holds the workers' kubeconfig Secrets
    #[arg(long, default_value = SYSTEM_NAMESPACE)]
    pub(crate) namespace: String,
    /// The address for /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDRESS", default_value = "0.0.0.0:8080")]
    pub(crate) listen: SocketAddr,
    /// The address for the aggregated API, which serves logs and verdicts [default: none]
    #[arg(long, value_name = "ADDRESS")]
    pub(crate) api_listen: Option<SocketAddr>,
    #[command(flatten)]
    pub(crate) node: NodeOptions,
    /// Write only while holding the Lease "jobferry", so that more replicas can stand by
    #[arg(long, value_name = "BOOL", default_value = "true", default_missing_value = "true", num_args = 0..=1, action = clap::ArgAction::Set)]
    pub(crate) leader_elect: bool,
    /// Marks this manager's copies on workers [default: the UID of its kube-system namespace]
    #[arg(long, value_name = "ID", value_parser = label_value)]
    pub(crate) manager_id: Option<String>,
    /// What workers' kubeconfigs may use besides inline credentials
    #[arg(long, value_name = "FEATURE", value_delimiter = ',')]
    pub(crate) allow_kubeconfig: Vec<Feature>,
    /// A credential plugin for the ClusterProfiles that offer its name, as JSON with a name and an
    /// execConfig. May be repeated, the preferred one first
    #[arg(long, value_name = "JSON", value_parser = Provider::parse)]
    pub(crate) cluster_profile_provider: Vec<Provider>,
}

#[derive(clap::Args, Debug)]
pub(crate) struct NodeOptions {
    /// Appear in the manager as the Node "jobferry", show jobs' pods on it, and serve their logs and
    /// streams on this address [default: none]
    #[arg(long, value_name = "ADDRESS", requires = "node_address")]
    pub node_listen: Option<SocketAddr>,
    /// The IP address or name at which the manager's API server reaches --node-listen
    #[arg(long, value_name = "HOST", requires = "node_listen")]
    pub node_address: Option<String>,
    /// The type under which the Node lists that address
    #[arg(long, value_name = "TYPE", default_value = "ExternalIP", value_parser = ["ExternalIP", "InternalIP", "ExternalDNS", "InternalDNS", "Hostname"])]
    pub node_address_type: String,
    /// Who signs the Node's certificate, where the API server verifies kubelets [default: it is self-signed]
    #[arg(long, value_name = "NAME", requires = "node_listen")]
    pub node_signer: Option<String>,
}

fn label_value(text: &str) -> Result<String, &'static str> {
    jobferry_core::is_label_name(text)
        .then(|| text.into())
        .ok_or("it must be a label value: up to 63 letters, digits, '-', '_' or '.'")
}
