//! Runs an operator's own program, with its webhooks, where `NAME_BINARY` and `NAME_CRDS` give one.

use std::{env, fs, net::TcpStream, path::PathBuf, process::Command};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::{Cluster, Hook, eventually, processes::free_ports};

pub(crate) struct Program {
    /// In lower case. The variables have it in upper case.
    pub name: &'static str,
    pub config_version: &'static str,
}

pub(crate) const JOBSET: Program =
    Program { name: "jobset", config_version: "config.jobset.x-k8s.io/v1alpha1" };
pub(crate) const LWS: Program =
    Program { name: "lws", config_version: "config.lws.x-k8s.io/v1alpha1" };
pub(crate) const KUEUE: Program =
    Program { name: "kueue", config_version: "config.kueue.x-k8s.io/v1beta2" };

/// One that has been started.
pub(crate) struct Process {
    name: &'static str,
    pub id: u32,
    port: u16,
}

impl Program {
    pub(crate) fn binary(&self) -> Option<PathBuf> {
        env::var_os(format!("{}_BINARY", self.name.to_uppercase())).map(Into::into)
    }

    /// They take the place of the stand-in's.
    pub(crate) async fn install_crds(&self, cluster: &Cluster) -> Result<()> {
        if self.binary().is_some() {
            let name = self.name.to_uppercase();
            let crds = env::var(format!("{name}_CRDS")).with_context(|| {
                format!("{name}_BINARY needs {name}_CRDS, the directory of its CRDs")
            })?;
            cluster.kubectl(&["apply", "--server-side", "--force-conflicts", "-f", &crds]).await?;
        }
        Ok(())
    }

    /// `None` if it runs already. `settings` are merged into its configuration.
    pub(crate) fn start(&self, cluster: &Cluster, settings: &Value) -> Result<Option<Process>> {
        let Self { name, config_version } = self;
        let binary = self.binary().with_context(|| format!("no {name} program is given"))?;
        let directory = cluster.kubeconfig.with_file_name(name);
        if fs::create_dir(&directory).is_err() {
            return Ok(None);
        }
        for (ours, theirs) in [("serving.crt", "tls.crt"), ("serving.key", "tls.key")] {
            fs::copy(cluster.ground.processes.directory.join(ours), directory.join(theirs))?;
        }
        let port = free_ports(1)?[0];
        let mut config = json!({
            "apiVersion": config_version,
            "kind": "Configuration",
            "health": { "healthProbeBindAddress": "0" },
            "metrics": { "bindAddress": "0" },
            "webhook": { "host": "127.0.0.1", "port": port, "certDir": directory },
            "leaderElection": { "leaderElect": false },
            "internalCertManagement": { "enable": false },
        });
        json_patch::merge(&mut config, settings);
        let config = cluster.write_file(format!("{name}/config.json"), &config.to_string())?;
        let mut command = Command::new(binary);
        command.arg("--config").arg(config).env("KUBECONFIG", &cluster.kubeconfig);
        let child =
            cluster.ground.processes.spawn(&mut command, &directory.with_extension("log"))?;
        Ok(Some(Process { name, id: child.id(), port }))
    }
}

impl Process {
    /// `kind` ends the paths, as `batch-v1-job` does. Updates are validated, and mutated if `hook` says so.
    pub(crate) async fn register(&self, cluster: &Cluster, kind: &str, hook: Hook) -> Result<()> {
        let listens = async || TcpStream::connect(("127.0.0.1", self.port)).ok();
        eventually(self.name, listens).await.with_context(|| cluster.log_tail(self.name))?;
        hook.register(cluster, "Mutating", self.port, &format!("mutate-{kind}")).await?;
        let hook = Hook { operations: &["CREATE", "UPDATE"], ..hook };
        hook.register(cluster, "Validating", self.port, &format!("validate-{kind}")).await
    }

    /// For the pods that have `label`.
    pub(crate) async fn register_for_pods(
        &self,
        cluster: &Cluster,
        label: &str,
        mut settings: Value,
    ) -> Result<()> {
        settings["objectSelector"] =
            json!({ "matchExpressions": [{ "key": label, "operator": "Exists" }] });
        let hook = Hook {
            name: format!("{}-pods", self.name),
            resource: "v1/pods",
            operations: &["CREATE"],
            settings,
        };
        hook.register(cluster, "Mutating", self.port, "mutate--v1-pod").await
    }
}
