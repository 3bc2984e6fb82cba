//! A manager and its workers, with jobferry's CRDs and roles installed.

use std::{
    net::{Ipv4Addr, SocketAddrV4},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, future::try_join_all};
use serde_json::json;
use tokio::runtime::Runtime;

use crate::{
    Cluster, Controller, assets, etcd, kubelet, operators,
    pki::Pki,
    processes::{Processes, free_ports},
};

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// What the clusters of a fleet share.
pub(crate) struct Ground {
    pub assets: PathBuf,
    pub processes: Processes,
    pub pki: Pki,
    pub etcd_url: String,
}

impl Ground {
    pub(crate) fn lay(hosts: &[String], [port, peer_port]: [u16; 2]) -> Result<Arc<Self>> {
        let (assets, processes) = (assets::find()?, Processes::new()?);
        let pki = Pki::create(&processes.directory, hosts)?;
        let etcd_url = etcd::start(&assets, &processes, [port, peer_port], None)?;
        Ok(Arc::new(Self { assets, processes, pki, etcd_url }))
    }
}

pub struct Fleet {
    /// Runs the simulated kubelets, whichever test's runtime comes or goes.
    runtime: Runtime,
    pub manager: Cluster,
    pub workers: Vec<Cluster>,
}

impl Fleet {
    /// Blocks until every cluster works, so it must not be called from async code.
    pub fn start(workers: &[&str]) -> Result<Self> {
        let fleet = Self::start_api_servers(workers)?;
        let workers = try_join_all(fleet.workers.iter().map(equip_worker));
        fleet
            .runtime
            .block_on(futures::future::try_join(equip_manager(&fleet.manager), workers))?;
        Ok(fleet)
    }

    /// With no controllers, and nothing installed.
    pub fn start_api_servers(workers: &[impl AsRef<str>]) -> Result<Self> {
        let ports = free_ports(3 + workers.len())?;
        let ground = Ground::lay(&[Ipv4Addr::LOCALHOST.to_string()], [ports[0], ports[1]])?;
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let names = ["manager"].into_iter().chain(workers.iter().map(AsRef::as_ref));
        let servers = futures::stream::iter(names.zip(&ports[2..])).map(|(name, port)| {
            Cluster::start_api_server(&ground, name, SocketAddrV4::new(Ipv4Addr::LOCALHOST, *port))
        });
        let mut workers: Vec<_> = runtime.block_on(servers.buffered(3).try_collect())?;
        Ok(Self { runtime, manager: workers.remove(0), workers })
    }

    /// The manager first.
    pub fn clusters(&self) -> impl Iterator<Item = &Cluster> {
        std::iter::once(&self.manager).chain(&self.workers)
    }

    /// Copies every program's log into `directory`, since the fleet's own goes with it.
    pub fn save_logs(&self, directory: &Path) -> Result<()> {
        for cluster in self.clusters() {
            for entry in std::fs::read_dir(cluster.kubeconfig.with_file_name(""))? {
                let file = entry?.path();
                if let Some(name) =
                    file.file_name().filter(|_| file.extension() == Some("log".as_ref()))
                {
                    std::fs::copy(
                        &file,
                        directory.join(format!("{}-{}", cluster.name, name.display())),
                    )?;
                }
            }
        }
        Ok(())
    }

    /// Creates the Secret and WorkerCluster by which the manager reaches `worker` on `port`.
    pub async fn join(&self, worker: &Cluster, port: u16) -> Result<()> {
        let (name, api) = (&worker.name, self.manager.admin()?.within("jobferry-system"));
        let kubeconfig =
            worker.kubeconfig_for(port, &worker.token("jobferry-system", "jobferry-worker").await?);
        api.create(json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": name }, "stringData": { "kubeconfig": kubeconfig } })).await?;
        api.create(json!({
            "apiVersion": "jobferry.dev/v1alpha1",
            "kind": "WorkerCluster",
            "metadata": { "name": name, "labels": { "region": name } },
            "spec": { "kubeconfigSecret": { "name": name } },
        }))
        .await?;
        Ok(())
    }

    /// Under the shipped role.
    pub async fn start_controller(&self, binary: &str, flags: &[&str]) -> Result<Controller> {
        let (manager, token) =
            (&self.manager, self.manager.token("jobferry-system", "jobferry").await?);
        Controller::start(binary, manager, &manager.kubeconfig_for(manager.port, &token), flags)
            .await
    }

    /// Also gives the port of its aggregated API, which the manager reaches by the name `localhost`.
    pub async fn start_serving_controller(
        &self,
        binary: &str,
        flags: &[&str],
    ) -> Result<(Controller, u16)> {
        let (manager, port) = (&self.manager, free_ports(1)?[0]);
        let service = json!({ "apiVersion": "v1", "kind": "Service", "metadata": { "name": "jobferry" }, "spec": { "type": "ExternalName", "externalName": "localhost" } });
        manager.admin()?.within("jobferry-system").create(service).await?;
        let shipped = std::fs::read_to_string(repository().join("config/manager/api.yaml"))?;
        let api = manager.write_file("api.yaml", &shipped.replace("8443", &port.to_string()))?;
        manager.kubectl(&["create", "-f", &api.to_string_lossy()]).await?;
        let listen = format!("--api-listen=127.0.0.1:{port}");
        let controller = self.start_controller(binary, &[&[&*listen], flags].concat()).await?;
        let serves = async || manager.kubectl(&["get", "workerviews"]).await.ok();
        crate::eventually("the aggregated API", serves).await.with_context(|| controller.log())?;
        Ok((controller, port))
    }
}

async fn equip_manager(manager: &Cluster) -> Result<()> {
    let manifests = [
        "namespace.yaml",
        "crd",
        "rbac/manager.yaml",
        "rbac/optional",
        "admission",
        "node/rbac.yaml",
        "node/policy.yaml",
    ];
    let manifests = manifests.map(|path| format!("config/{path}")).join(",");
    manager.kubectl(&["create", "-f", &manifests]).await?;
    finish_start(manager).await
}

async fn equip_worker(worker: &Cluster) -> Result<()> {
    worker.kubectl(&["create", "-f", "config/rbac/worker.yaml"]).await?;
    finish_start(worker).await?;
    operators::start(worker).await?;
    tokio::spawn(kubelet::run(worker.admin()?));
    Ok(())
}

async fn finish_start(cluster: &Cluster) -> Result<()> {
    // Before the garbage collector starts, which looks for new kinds only twice a minute.
    operators::install_schemas(cluster).await?;
    let api = cluster.admin()?;
    crate::eventually("the CRDs to be established", async || {
        let crds = api.list("apiextensions.k8s.io/v1/customresourcedefinitions", "").await.ok()?;
        crds.iter().all(|crd| operators::holds(crd, "Established")).then_some(())
    })
    .await?;
    cluster.start_controllers().await
}
