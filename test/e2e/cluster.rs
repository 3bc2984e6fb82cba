//! A cluster that is known only by its kubeconfig, and the programs that users run against it.

use std::{
    path::PathBuf,
    process::{Output, Stdio},
};

use anyhow::{Context, Result, ensure};
use jobferry_testbed::eventually;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

pub(crate) struct Cluster {
    pub name: &'static str,
    pub kubeconfig: PathBuf,
    /// Where commands run. It has the kubeconfigs, and what is needed of the repository.
    pub directory: PathBuf,
}

impl Cluster {
    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", &format!("PATH=$PWD/bin:$PATH; exec {line}")]).kill_on_drop(true);
        command.env("KUBECONFIG", &self.kubeconfig).current_dir(&self.directory);
        command.env("KUBECACHEDIR", self.directory.join("cache"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) async fn output(&self, line: &str, input: &str) -> Result<Output> {
        let mut child = self.command(line).spawn()?;
        child.stdin.take().context("no stdin")?.write_all(input.as_bytes()).await?;
        Ok(child.wait_with_output().await?)
    }

    /// The stdout of a command that must succeed.
    pub(crate) async fn run(&self, line: &str) -> Result<String> {
        self.feed(line, "").await
    }

    pub(crate) async fn feed(&self, line: &str, input: &str) -> Result<String> {
        let Output { status, stdout, stderr } = self.output(line, input).await?;
        let (stdout, stderr) = (String::from_utf8(stdout)?, String::from_utf8(stderr)?);
        ensure!(status.success(), "{}$ {line}\n{stdout}{stderr}", self.name);
        Ok(stdout)
    }

    /// The stderr of a command that must fail.
    pub(crate) async fn refusal(&self, line: &str) -> Result<String> {
        let output = self.output(line, "").await?;
        ensure!(!output.status.success(), "{}$ {line}\nshould have failed", self.name);
        Ok(String::from_utf8(output.stderr)?)
    }

    /// Each line must print what stands beside it.
    pub(crate) async fn expect(&self, cases: &[(String, &str)]) -> Result<()> {
        for (line, expected) in cases {
            let printed = self.run(line).await?;
            ensure!(printed == *expected, "{line} gave {printed:?}");
        }
        Ok(())
    }

    /// Each line must fail, and say what stands beside it.
    pub(crate) async fn expect_refusals(&self, cases: &[(String, &str)]) -> Result<()> {
        for (line, cause) in cases {
            let error = self.refusal(line).await?;
            ensure!(error.contains(cause), "{line} gave {error}");
        }
        Ok(())
    }

    /// Forwards a local port to `target`, such as `pod/NAME :80`, for as long as the process lives.
    pub(crate) async fn forward(&self, target: &str) -> Result<(Child, u16)> {
        let mut child = self.command(&format!("kubectl port-forward {target}")).spawn()?;
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().context("no stdout")?).read_line(&mut line).await?;
        let port = line.split([':', ' ']).find_map(|word| word.parse().ok());
        Ok((child, port.with_context(|| format!("port-forward said {line:?}"))?))
    }

    /// For where a process for each call would be too slow, or too many.
    pub(crate) fn client(&self) -> Result<kube::Client> {
        let mut config =
            kube::Config::try_from(kube::config::Kubeconfig::read_from(&self.kubeconfig)?)?;
        config.default_retry = false;
        Ok(config.try_into()?)
    }

    pub(crate) async fn create(&self, object: &Value) -> Result<()> {
        self.feed("kubectl create -f -", &object.to_string()).await.map(drop)
    }

    pub(crate) async fn get(&self, what: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.run(&format!("kubectl get -o json {what}")).await?)?)
    }

    pub(crate) async fn list(&self, what: &str) -> Result<Vec<Value>> {
        Ok(serde_json::from_value(self.get(what).await?["items"].take())?)
    }

    pub(crate) async fn wait(&self, condition: &str, what: &str) -> Result<()> {
        self.run(&format!("kubectl wait --timeout=90s --for='{condition}' {what}")).await.map(drop)
    }

    pub(crate) async fn until(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Result<Value> {
        let awaited = format!("{what} on {} to be as expected", self.name);
        eventually(&awaited, async || self.get(what).await.ok().filter(&holds)).await
    }

    pub(crate) async fn dump(&self) {
        for line in [
            "kubectl get jobs,pods,events -A -o wide",
            "kubectl get dispatches,workerclusters -A -o wide",
            "kubectl logs -n jobferry-system -l app.kubernetes.io/name=jobferry --tail 40 --prefix",
        ] {
            if let Ok(text) = self.run(line).await {
                eprintln!("--- {}$ {line}\n{text}", self.name);
            }
        }
    }
}
