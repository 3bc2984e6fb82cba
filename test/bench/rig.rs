//! One system on fresh API servers, and the meters on it.

use std::time::Duration;

use anyhow::{Context, Result};
use jobferry_testbed::{Cluster, Controller, Fleet, Footprint, WITH_NODE, node};
use serde_json::json;

use crate::{
    ARGS, PATIENCE, bare,
    driver::Driver,
    link::Link,
    load::{self, Load},
    multikueue,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum System {
    /// The Job is created directly on a worker.
    Floor,
    /// A script makes jobferry's writes, and decides nothing.
    BareWrites,
    Jobferry,
    /// jobferry with mirror pods and a shared pool.
    Everything,
    /// The jobferry that `RELEASED_BINARY` names.
    Released,
    MultiKueue,
}

pub(crate) struct Setup {
    pub system: System,
    pub load: Load,
    pub workers: usize,
    /// Whether the controller reaches the workers through links that can delay and hang.
    pub has_links: bool,
}

pub(crate) const JOBFERRY: Setup =
    Setup { system: System::Jobferry, load: Load::Mixed, workers: 2, has_links: false };

pub(crate) struct Rig<'a> {
    pub fleet: &'a Fleet,
    system: System,
    pub driver: Driver,
    pub links: Vec<Link>,
    pub controller: Option<Controller>,
    /// The processes of any other system, the manager's first.
    others: Vec<u32>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Requests {
    pub writes: i64,
    pub reads: i64,
}

pub(crate) fn released_binary() -> Option<String> {
    std::env::var("RELEASED_BINARY").ok()
}

impl Setup {
    pub(crate) fn measure<T>(self, measure: impl AsyncFnOnce(&mut Rig) -> Result<T>) -> Result<T> {
        let names: Vec<_> = (0..self.workers).map(|number| format!("worker-{number}")).collect();
        let fleet = Fleet::start_api_servers(&names)?;
        crate::runtime()?.block_on(async {
            let namespaces = |cluster| (0..load::NAMESPACES).map(move |it| (cluster, load::namespace(it)));
            for (cluster, namespace) in fleet.clusters().flat_map(namespaces) {
                let api = Cluster::admin(cluster)?.within(&namespace);
                api.create(json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": namespace } })).await?;
                api.create(json!({ "apiVersion": "v1", "kind": "ServiceAccount", "metadata": { "name": "default" } })).await?;
            }
            let driver = Driver::start(&fleet, self.system, self.load)?;
            let mut rig = Rig { fleet: &fleet, system: self.system, driver, links: Vec::new(), controller: None, others: Vec::new() };
            let mut _script = None;
            match self.system {
                System::Floor => {}
                System::BareWrites => {
                    install_crds_and_roles(&fleet).await?;
                    rig.others.extend(_script.insert(bare::start(&fleet).await?).id());
                }
                System::Jobferry | System::Everything | System::Released => rig.install_jobferry(self.has_links).await?,
                System::MultiKueue => rig.others = multikueue::install(&fleet).await?,
            }
            // Opens the connections, and fills the servers' caches.
            rig.driver.burst(60).await.context("the warm-up failed")?;
            rig.settle().await?;
            measure(&mut rig).await
        })
    }
}

async fn install_crds_and_roles(Fleet { manager, workers, .. }: &Fleet) -> Result<()> {
    let manifests = "config/namespace.yaml,config/crd,config/rbac/manager.yaml";
    manager.kubectl(&["create", "-f", manifests]).await?;
    for worker in workers {
        worker.kubectl(&["create", "-f", "config/rbac/worker.yaml"]).await?;
    }
    manager.kubectl(&["wait", "--for=condition=Established", "crd", "--all"]).await.map(drop)
}

impl Rig<'_> {
    async fn install_jobferry(&mut self, has_links: bool) -> Result<()> {
        let Fleet { manager, workers, .. } = self.fleet;
        install_crds_and_roles(self.fleet).await?;
        for worker in workers {
            // Capacity is checked, and never runs out.
            let mut node = node("node", json!({}), "1M", "1Pi");
            node["status"]["allocatable"]["pods"] = "1M".into();
            worker.admin()?.create(node).await?;
            if has_links {
                self.links.push(Link::start(worker.port).await?);
            }
            self.fleet
                .join(worker, self.links.last().map_or(worker.port, |link| link.port))
                .await?;
        }
        let mut pool = json!({ "apiVersion": "jobferry.dev/v1alpha1", "kind": "ClusterPool", "metadata": { "name": "default" }, "spec": {} });
        if self.system == System::Everything {
            manager
                .kubectl(&["create", "-f", "config/node/rbac.yaml,config/node/policy.yaml"])
                .await?;
            pool["spec"]["sharing"] = json!({});
        }
        manager.admin()?.create(pool).await?;
        self.controller = Some(self.start_controller().await?);
        manager
            .kubectl(&["wait", "--for=condition=Ready", "workerclusters", "--all", "--timeout=2m"])
            .await
            .map(drop)
    }

    pub(crate) async fn start_controller(&self) -> Result<Controller> {
        let mut flags = vec!["--log-level=info", "--leader-elect=false"];
        flags.extend(WITH_NODE.iter().filter(|_| self.system == System::Everything));
        let binary = released_binary().filter(|_| self.system == System::Released);
        self.fleet.start_controller(binary.as_ref().unwrap_or(&ARGS[0]), &flags).await
    }

    /// The processor time of all controllers, and the memory of the one in the manager.
    pub(crate) fn footprint(&self) -> Result<Footprint> {
        let others = self.others.iter().map(|pid| Footprint::of(*pid));
        let all: Vec<_> = self
            .controller
            .iter()
            .map(Controller::footprint)
            .chain(others)
            .collect::<Result<_>>()?;
        Ok(Footprint {
            cpu: all.iter().map(|one| one.cpu).sum(),
            ..all.first().copied().unwrap_or_default()
        })
    }

    /// What the API servers have counted for Jobs, pods, ConfigMaps, Events and the systems' own kinds,
    /// less the driver's writes. Watches are not counted.
    pub(crate) async fn requests(&self) -> Result<Requests> {
        let subjects = [
            r#"group="batch""#,
            r#"group="jobferry.dev""#,
            r#"group="kueue.x-k8s.io""#,
            r#"resource="events""#,
            r#"resource="pods""#,
            r#"resource="configmaps""#,
        ];
        let mut requests = Requests { writes: -self.driver.writes(), reads: 0 };
        for cluster in self.fleet.clusters() {
            let metrics = cluster.admin()?.text("/metrics").await?;
            for (labels, count) in metrics
                .lines()
                .filter_map(|line| line.strip_prefix("apiserver_request_total")?.rsplit_once(' '))
            {
                let has = |verb| labels.contains(&format!("verb=\"{verb}\""));
                if subjects.iter().any(|subject| labels.contains(subject)) && !has("WATCH") {
                    *if has("GET") || has("LIST") {
                        &mut requests.reads
                    } else {
                        &mut requests.writes
                    } += count.parse::<f64>()? as i64;
                }
            }
        }
        Ok(requests)
    }

    /// Waits for two seconds in which the controllers have made no request and done next to nothing.
    pub(crate) async fn settle(&self) -> Result<Requests> {
        let look = async || anyhow::Ok((self.requests().await?, self.footprint()?.cpu));
        let rest = async {
            loop {
                let (before, cpu_before) = look().await?;
                tokio::time::sleep(Duration::from_secs(2)).await;
                let (after, cpu_after) = look().await?;
                if before == after && cpu_after - cpu_before < Duration::from_millis(200) {
                    return Ok(after);
                }
            }
        };
        tokio::time::timeout(PATIENCE, rest).await.context("the controllers never rested")?
    }
}
