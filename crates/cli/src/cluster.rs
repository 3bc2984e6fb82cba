//! The connection to a cluster, as the user.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use jobferry_api::view::GROUP_VERSION;
use jobferry_controller::{load_kubeconfig, with_keep_alive};
use kube::{Api, Client, Config, Resource, core::NamespaceResourceScope};
use serde::{Serialize, de::DeserializeOwned};

use crate::{liveness::Liveness, output};

/// How long a server may be silent.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Access {
    /// The manager's kubeconfig [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context for the manager [default: its current context]
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The namespace of the jobs [default: the context's]
    #[arg(short, long, global = true, value_parser = object_name)]
    pub namespace: Option<String>,
    /// The user to act as in the manager
    #[arg(long = "as", global = true, value_name = "USER", value_parser = user_name)]
    pub impersonate: Option<String>,
}

/// Names go into URLs, so nothing else must pass for one.
pub(crate) fn object_name(text: &str) -> Result<String, &'static str> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_valid = text.len() <= 253
        && text.split('.').all(|part| {
            part.starts_with(is_plain)
                && part.ends_with(is_plain)
                && part.chars().all(|c| is_plain(c) || c == '-')
        });
    is_valid
        .then(|| text.into())
        .ok_or("a name has lowercase letters and digits, with '-' or '.' between them")
}

fn user_name(text: &str) -> Result<String, &'static str> {
    http::HeaderValue::from_str(text).map(|_| text.into()).map_err(|_| "it has a control character")
}

#[derive(Clone)]
pub(crate) struct Cluster {
    pub client: Client,
    pub config: Config,
    pub namespace: String,
    /// Asked only of the manager.
    pub liveness: Liveness,
}

impl Access {
    pub(crate) async fn manager(&self) -> Result<Cluster> {
        let mut config = load(self.kubeconfig.as_deref(), self.context.clone()).await.context(
            "cannot load the manager's kubeconfig, which --kubeconfig and --context name",
        )?;
        config.auth_info.impersonate = self.impersonate.clone().or(config.auth_info.impersonate);
        config.default_namespace = self.namespace.clone().unwrap_or(config.default_namespace);
        let mut manager = Cluster::new(config)?;
        manager.liveness = Liveness::of(&manager.client).await;
        if let Some(complaint) = manager.liveness.complaint() {
            output::progress(format!(
                "warning: {complaint} No job is placed, and what is said of jobs and workers is out of date."
            ));
        }
        Ok(manager)
    }

    /// Without a file of its own, it is a context of the manager's kubeconfig.
    pub(crate) async fn worker(
        &self,
        file: Option<&Path>,
        context: Option<String>,
    ) -> Result<Cluster> {
        let config = load(file.or(self.kubeconfig.as_deref()), context).await;
        Cluster::new(config.context("cannot load the worker's kubeconfig, which --worker-kubeconfig and --worker-context name")?)
    }
}

async fn load(file: Option<&Path>, context: Option<String>) -> Result<Config> {
    load_kubeconfig(file, context).await.map_err(|cause| anyhow!(cause))
}

impl Cluster {
    pub(crate) fn new(mut config: Config) -> Result<Self> {
        (config.default_retry, config.read_timeout) = (false, Some(PATIENCE));
        config.connect_timeout = Some(PATIENCE / 3);
        let client =
            Client::try_from(config.clone()).context("cannot use the kubeconfig's credentials")?;
        let namespace = config.default_namespace.clone();
        Ok(Self { client, namespace, config, liveness: Liveness::Unknown })
    }

    pub(crate) fn with_namespace(&self, namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..self.clone() }
    }

    /// For a connection that may be silent for as long as the user likes.
    pub(crate) fn patient_client(&self) -> Result<Client> {
        let mut config = self.config.clone();
        config.read_timeout = None;
        Ok(with_keep_alive(config)?)
    }

    pub(crate) fn all<K: Resource<DynamicType = ()>>(&self) -> Api<K> {
        Api::all(self.client.clone())
    }

    pub(crate) fn within<K>(&self, namespace: &str) -> Api<K>
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
    {
        Api::namespaced(self.client.clone(), namespace)
    }

    /// Reads `path` of the controller's aggregated API.
    pub(crate) async fn view<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.ask(http::Request::get(view_url(path)).body(Vec::new())?).await
    }

    /// Lists a resource of the aggregated API, for the namespace or `everywhere`.
    pub(crate) async fn views<T: DeserializeOwned>(
        &self,
        resource: &str,
        everywhere: bool,
    ) -> Result<T> {
        match everywhere {
            true => self.view(resource).await,
            false => self.view(&format!("namespaces/{}/{resource}", self.namespace)).await,
        }
    }

    pub(crate) async fn post_view<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T> {
        let request =
            http::Request::post(view_url(path)).header("content-type", "application/json");
        self.ask(request.body(serde_json::to_vec(body)?)?).await
    }

    async fn ask<T: DeserializeOwned>(&self, request: http::Request<Vec<u8>>) -> Result<T> {
        self.client.request(request).await.map_err(crate::failure::of_view)
    }
}

pub(crate) fn view_url(path: &str) -> String {
    format!("/apis/{GROUP_VERSION}/{path}")
}
