//! One user's `jobferry ui`, with a browser on it.

use std::path::{Path, PathBuf};

pub(crate) use anyhow::Result;
pub(crate) use jobferry_testbed::{Browser, Ui};

pub(crate) use crate::harness::*;

pub(crate) const NAMES: &str = "td.name";

pub(crate) struct Visit {
    pub ui: Ui,
    browser: Browser,
}

impl std::ops::Deref for Visit {
    type Target = Browser;

    fn deref(&self) -> &Browser {
        &self.browser
    }
}

impl Visit {
    /// With `-n` for the test's namespace.
    pub(crate) async fn start(t: &Turn, kubeconfig: &Path) -> Result<Self> {
        Self::of(Ui::start(t.command(kubeconfig, "ui --no-browser")).await?).await
    }

    pub(crate) async fn of(ui: Ui) -> Result<Self> {
        let browser = Browser::start().await?;
        browser.open(&ui.url).await?;
        Ok(Self { ui, browser })
    }

    pub(crate) fn stop_command(self) -> Browser {
        self.browser
    }

    pub(crate) async fn go(&self, path: &str) -> Result<()> {
        self.open(&format!("{}{path}", self.ui.origin)).await
    }

    pub(crate) async fn go_to_job(&self, t: &Turn, resource: &str, name: &str) -> Result<()> {
        let job = t.api.get(resource, name).await?.unwrap();
        self.go(&format!("/jobs/{}/{name}/{}", t.namespace, uid(&job))).await
    }

    pub(crate) async fn select(&self, name: &str) -> Result<()> {
        self.click(&format!("input.select[data-name$='/{name}']")).await
    }

    /// Presses a button that asks first, and says yes.
    pub(crate) async fn confirm(&self, button: &str, question: &str) -> Result<()> {
        self.click(button).await?;
        self.until("#confirm", question).await?;
        self.click("#proceed").await
    }
}

/// The kubeconfig of a new account that has this ClusterRole in the test's namespace.
pub(crate) async fn account(t: &Turn, role: &str) -> Result<PathBuf> {
    let Turn { manager, namespace, .. } = t;
    manager.kubectl(&["create", "serviceaccount", role, "-n", namespace]).await?;
    let (subject, bound) =
        (format!("--serviceaccount={namespace}:{role}"), format!("--clusterrole={role}"));
    manager.kubectl(&["create", "rolebinding", role, "-n", namespace, &bound, &subject]).await?;
    manager.write_file(
        format!("{namespace}-{role}"),
        &manager.kubeconfig_for(manager.port, &manager.token(namespace, role).await?),
    )
}

/// Ends the running pod of an index on the worker.
pub(crate) async fn exit_index(t: &Turn, job: &str, wanted: u32, code: i32) -> Result<()> {
    let api = t.east.admin()?.within(t.namespace);
    let pod = eventually(async || {
        let pods = api.list(PODS, &format!("job-name={job}")).await.ok()?;
        pods.into_iter().find(|pod| index(pod) == wanted && pod["status"]["phase"] == "Running")
    });
    jobferry_testbed::exit_pod(&api, &pod.await, code).await
}
