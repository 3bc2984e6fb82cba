//! The faults. Those of the manager and those of the workers come independently of each other.

use std::{cell::RefCell, collections::BTreeMap, time::Duration};

use anyhow::Result;
use fastrand::Rng;
use jobferry_testbed::{Controller, Fleet, Proxy, WITH_NODE, eventually};
use serde_json::json;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

type Counts = BTreeMap<&'static str, usize>;

pub(crate) struct Chaos<'a> {
    fleet: &'a Fleet,
    binary: &'a str,
    proxies: &'a [Proxy],
    seed: u64,
    controllers: RefCell<Vec<Controller>>,
    tally: RefCell<Counts>,
    stop: CancellationToken,
}

impl<'a> Chaos<'a> {
    /// With a leader and a standby.
    pub(crate) async fn start(
        fleet: &'a Fleet,
        binary: &'a str,
        proxies: &'a [Proxy],
        seed: u64,
    ) -> Result<Self> {
        let controllers = vec![
            fleet.start_controller(binary, &WITH_NODE).await?,
            fleet.start_controller(binary, &WITH_NODE).await?,
        ]
        .into();
        Ok(Self {
            fleet,
            binary,
            proxies,
            seed,
            controllers,
            tally: RefCell::default(),
            stop: CancellationToken::new(),
        })
    }

    /// Faults go on for as long as `work` does, and until each sort has had its turn.
    pub(crate) async fn during<T>(&self, work: impl Future<Output = T>) -> Result<(T, Counts)> {
        let work = async {
            let result = work.await;
            self.stop.cancel();
            Ok(result)
        };
        let (result, ..) =
            tokio::try_join!(work, self.trouble_the_manager(), self.trouble_the_workers())?;
        Ok((result, self.tally.take()))
    }

    async fn trouble_the_manager(&self) -> Result<()> {
        let mut random = Rng::with_seed(self.seed);
        for turn in (0..).take_while(|turn| *turn < 2 || !self.stop.is_cancelled()) {
            sleep(Duration::from_secs(random.u64(3..20))).await;
            if turn % 8 == 1 {
                self.count("API server restarts");
                self.fleet.manager.restart_api_server().await?;
            } else {
                self.count("controller kills");
                drop(self.controllers.borrow_mut().swap_remove(random.usize(..2)));
                let fresh = self.fleet.start_controller(self.binary, &WITH_NODE).await?;
                self.controllers.borrow_mut().push(fresh);
            }
        }
        Ok(())
    }

    async fn trouble_the_workers(&self) -> Result<()> {
        let mut random = Rng::with_seed(!self.seed);
        for turn in (0..).take_while(|turn| *turn < 2 || !self.stop.is_cancelled()) {
            sleep(Duration::from_secs(random.u64(3..12))).await;
            let victim = random.usize(..self.proxies.len());
            if turn % 2 == 0 {
                self.count("drains");
                self.set_draining(victim, true).await?;
                sleep(Duration::from_secs(random.u64(3..10))).await;
                self.set_draining(victim, false).await?;
            } else {
                self.count("partitions");
                let _partition = self.proxies[victim].partition();
                sleep(Duration::from_secs(random.u64(3..40))).await;
            }
        }
        Ok(())
    }

    async fn set_draining(&self, worker: usize, draining: bool) -> Result<()> {
        let (api, name) = (self.fleet.manager.admin()?, &self.fleet.workers[worker].name);
        let patch = async || {
            api.patch(
                "jobferry.dev/v1alpha1/workerclusters",
                name,
                json!({ "spec": { "draining": draining } }),
            )
            .await
        };
        eventually("the manager", async || patch().await.ok().map(drop)).await
    }

    fn count(&self, fault: &'static str) {
        *self.tally.borrow_mut().entry(fault).or_default() += 1;
    }
}
