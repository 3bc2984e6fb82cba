//! The tests take turns, since each joins the workers that it needs and has them leave again.

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::LazyLock,
};

use jobferry_testbed::{Api, Cluster, Controller, Fleet, node};
pub(crate) use jobferry_testbed::{items, text};
pub(crate) use serde_json::{Value, json};
use tokio::sync::{Mutex, MutexGuard};

pub(crate) use crate::objects::*;

pub(crate) const JOBFERRY: &str = env!("CARGO_BIN_EXE_jobferry");

struct Stage {
    fleet: Fleet,
    controller: parking_lot::Mutex<Option<Controller>>,
    api_port: u16,
    turn: Mutex<()>,
}

static STAGE: LazyLock<Stage> = LazyLock::new(|| {
    let start = || {
        let fleet = Fleet::start(&["east", "west"]).unwrap();
        let (controller, api_port) = tokio::runtime::Runtime::new().unwrap().block_on(async {
            for worker in &fleet.workers {
                worker.admin().unwrap().create(node("node", json!({}), "8", "32Gi")).await.unwrap();
            }
            fleet.start_serving_controller(JOBFERRY, &[]).await.unwrap()
        });
        Stage { fleet, controller: Some(controller).into(), api_port, turn: Mutex::default() }
    };
    std::thread::spawn(start).join().unwrap()
});

pub(crate) struct Turn {
    pub manager: &'static Cluster,
    pub east: &'static Cluster,
    pub west: &'static Cluster,
    /// An administrator's, in the test's namespace.
    pub api: Api,
    pub api_port: u16,
    pub namespace: &'static str,
    /// Of the namespace's `default` account, which may edit there and do nothing else.
    pub tenant_kubeconfig: PathBuf,
    _turn: MutexGuard<'static, ()>,
}

#[derive(Debug)]
pub(crate) struct Answer {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Turn {
    pub(crate) async fn take(namespace: &'static str) -> Self {
        let (turn, Fleet { manager, workers, .. }) = (STAGE.turn.lock().await, &STAGE.fleet);
        let api = manager.admin().unwrap().within(namespace);
        manager.kubectl(&["create", "namespace", namespace]).await.unwrap();
        let account = format!("--serviceaccount={namespace}:default");
        manager
            .kubectl(&[
                "create",
                "rolebinding",
                "edit",
                "-n",
                namespace,
                "--clusterrole=edit",
                &account,
            ])
            .await
            .unwrap();
        let token = eventually(async || manager.token(namespace, "default").await.ok()).await;
        let tenant_kubeconfig =
            manager.write_file(namespace, &manager.kubeconfig_for(manager.port, &token)).unwrap();
        let (east, west, api_port) = (&workers[0], &workers[1], STAGE.api_port);
        let turn =
            Self { manager, east, west, api, api_port, namespace, tenant_kubeconfig, _turn: turn };
        eventually(async || (turn.tenant("get jobs").code == 0).then_some(())).await;
        turn
    }

    pub(crate) fn command(&self, kubeconfig: &Path, line: &str) -> Command {
        let mut command = Command::new(JOBFERRY);
        command.args(["-n", self.namespace]).args(line.split(' ')).env("KUBECONFIG", kubeconfig);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn admin(&self, line: &str) -> Answer {
        answer(self.command(&self.manager.kubeconfig, line), "")
    }

    pub(crate) fn tenant(&self, line: &str) -> Answer {
        answer(self.command(&self.tenant_kubeconfig, line), "")
    }

    pub(crate) fn join_as(&self, name: &str, worker: &Cluster, flags: &str) -> Answer {
        self.admin(
            format!("join {name} --worker-kubeconfig {} {flags}", worker.kubeconfig.display())
                .trim_end(),
        )
    }

    pub(crate) fn join(&self, worker: &Cluster) {
        self.join_as(&worker.name, worker, &format!("--label region={}", worker.name)).ok();
    }

    /// The controller is stopped for as long as `meanwhile` takes.
    pub(crate) async fn without_controller<T>(&self, meanwhile: impl AsyncFnOnce() -> T) -> T {
        stop_controller().await;
        let outcome = meanwhile().await;
        self.start_controller(&[]).await;
        outcome
    }

    /// For `meanwhile`, the controller is one that serves the virtual Node, with these further flags.
    pub(crate) async fn with_node(&self, flags: &[&str], meanwhile: impl AsyncFnOnce()) {
        self.without_controller(async || {
            self.start_controller(&[&jobferry_testbed::WITH_NODE, flags].concat()).await;
            meanwhile().await;
            stop_controller().await;
        })
        .await;
    }

    /// The controller is stopped for `meanwhile`, and then has these flags.
    pub(crate) async fn restart(&self, flags: &[&str], meanwhile: impl AsyncFnOnce()) {
        stop_controller().await;
        meanwhile().await;
        self.start_controller(flags).await;
    }

    async fn start_controller(&self, flags: &[&str]) {
        let listen = format!("--api-listen=127.0.0.1:{}", self.api_port);
        let started = STAGE.fleet.start_controller(JOBFERRY, &[&[&*listen], flags].concat()).await;
        *STAGE.controller.lock() = Some(started.unwrap());
        let is_served = |answer: Answer| answer.code == 0 && !answer.err.contains("warning");
        eventually(async || is_served(self.admin("get clusters -A")).then_some(())).await;
    }

    /// Waits until the job's Dispatch has this reason.
    pub(crate) async fn submit(&self, job: Value, reason: &str) {
        let job = self.api.create(opted_in(job)).await.unwrap();
        self.until_reason(name(&job), reason).await;
    }

    pub(crate) async fn until_reason(&self, job: &str, reason: &str) {
        let is_it =
            |d: &Value| d["spec"]["origin"]["name"] == job && d["status"]["reason"] == reason;
        eventually(async || {
            self.api.list(DISPATCHES, "").await.ok()?.iter().any(is_it).then_some(())
        })
        .await;
    }
}

async fn stop_controller() {
    let mut stopped = STAGE.controller.lock().take().unwrap();
    stopped.terminate().await.unwrap();
}

impl Drop for Turn {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = STAGE.controller.lock().as_ref().map(Controller::log);
            eprintln!("{}\n{}", self.admin("get jobs -o wide").out, log.unwrap_or_default());
        }
        for what in [&["jobs", "-n", self.namespace][..], &["workerclusters,clusterpools"]] {
            let delete = [&["delete", "--all", "--timeout=60s"], what].concat();
            self.manager.kubectl_command(&delete).output().unwrap();
        }
    }
}

pub(crate) fn answer(mut command: Command, input: &str) -> Answer {
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(!out.contains('\x1b') && !err.contains('\x1b'), "a pipe got colour: {out}{err}");
    Answer { code: output.status.code().unwrap(), out, err }
}

impl Answer {
    #[track_caller]
    pub(crate) fn ok(self) -> String {
        assert_eq!(self.code, 0, "{self:#?}");
        self.out
    }

    #[track_caller]
    pub(crate) fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    #[track_caller]
    pub(crate) fn fails(self, code: i32, cause: &str) -> String {
        assert!(
            self.code == code && self.err.contains(cause),
            "not {code} for {cause:?}: {self:#?}"
        );
        self.out
    }
}

/// Whether a line of `table` has these words in this order, and perhaps others.
pub(crate) fn has_row(table: &str, words: &str) -> bool {
    table.lines().any(|line| {
        let mut cells = line.split_whitespace();
        words.split(' ').all(|word| cells.any(|cell| cell == word))
    })
}

pub(crate) fn opted_in(job: Value) -> Value {
    job.with_spec(json!({ "managedBy": "jobferry.dev/controller" }))
}

pub(crate) async fn eventually<T>(check: impl AsyncFnMut() -> Option<T>) -> T {
    jobferry_testbed::eventually("a condition", check).await.unwrap()
}
