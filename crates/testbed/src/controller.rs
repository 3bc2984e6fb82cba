//! The controller under test, as the real binary.

use std::{
    fs,
    path::PathBuf,
    process::{Child, Command, ExitStatus},
    sync::atomic::{AtomicU32, Ordering},
};

use anyhow::{Result, anyhow};
use rustix::process::{Pid, Signal, kill_process};

use crate::{Cluster, Footprint, eventually};

/// The flags with which it serves the virtual Node.
pub const WITH_NODE: [&str; 2] = ["--node-listen=127.0.0.1:0", "--node-address=127.0.0.1"];

/// Dropping it kills the process, as a crash would.
pub struct Controller {
    child: Child,
    log: PathBuf,
    address: String,
}

impl Controller {
    /// Starts `binary` with the manager's `kubeconfig`, and waits until it is at work.
    pub async fn start(
        binary: &str,
        manager: &Cluster,
        kubeconfig: &str,
        args: &[&str],
    ) -> Result<Self> {
        static STARTED: AtomicU32 = AtomicU32::new(0);
        let name = format!("controller-{}", STARTED.fetch_add(1, Ordering::Relaxed));
        let log = manager.write_file(format!("{name}.log"), "")?;
        let mut command = Command::new(binary);
        command
            .args(["controller", "--listen=127.0.0.1:0", "--log-format=json"])
            .args(
                (!args.iter().any(|arg| arg.starts_with("--log-level")))
                    .then_some("--log-level=debug"),
            )
            .arg("--kubeconfig")
            .arg(manager.write_file(name, kubeconfig)?)
            .args(args)
            .env_remove("HTTPS_PROXY")
            .env_remove("https_proxy");
        let child = manager.ground.processes.spawn(&mut command, &log)?;

        let mut controller = Self { child, log, address: String::new() };
        let address = eventually("the controller to start", async || {
            let has_ended = !matches!(controller.child.try_wait(), Ok(None));
            let address = controller.logged("running").and(controller.logged("starting"));
            (has_ended || address.is_some()).then(|| Some(address?["address"].as_str()?.to_owned()))
        });
        let address = address.await.ok().flatten();
        controller.address = address
            .ok_or_else(|| anyhow!("the controller did not start:\n{}", controller.log()))?;
        Ok(controller)
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    fn logged(&self, message: &str) -> Option<serde_json::Value> {
        let log = self.log();
        let mut lines =
            log.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
        lines.find(|line| line["message"] == message)
    }

    /// The body of a successful answer from `--listen`.
    pub async fn get(&self, path: &str) -> Result<String> {
        let url = format!("http://{}{path}", self.address);
        tokio::task::spawn_blocking(move || {
            Ok(ureq::get(url).call()?.body_mut().read_to_string()?)
        })
        .await?
    }

    pub fn footprint(&self) -> Result<Footprint> {
        Footprint::of(self.child.id())
    }

    pub async fn terminate(&mut self) -> Result<ExitStatus> {
        kill_process(Pid::from_child(&self.child), Signal::TERM)?;
        eventually("the controller to stop", async || self.child.try_wait().ok()?).await
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
