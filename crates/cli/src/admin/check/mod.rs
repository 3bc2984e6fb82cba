//! `check`. What needs the controller's own credentials is asked of the controller.

mod node;
mod settings;

use anyhow::{Context, Result, ensure};
use jobferry_api::{
    ClusterPool, WorkerCluster, keys,
    view::{API_SERVICE, Finding, Grade, List},
};
use k8s_openapi::{
    api::admissionregistration::v1::ValidatingAdmissionPolicyBinding,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    kube_aggregator::pkg::apis::apiregistration::v1::APIService,
};
use kube::{ResourceExt, api::ListParams};

use super::worker::readiness;
use crate::{
    cluster::{Access, Cluster},
    failure::{self, Exit},
    output::{self, BAD, Cell, GOOD, Output, Table, WAITING},
};

/// The first in which `managedBy` is on by default.
const OLDEST_MINOR: u32 = 32;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    output: Output,
}

pub(crate) async fn run(access: &Access, args: Args) -> Result<()> {
    let manager = access.manager().await?;
    let version = manager.client.apiserver_version().await.context("cannot reach the manager")?;
    let crds = crds(&manager).await.context("cannot read the CRDs")?;
    let is_installed = crds.result == Grade::Ok;
    let mut items = vec![kubernetes(None, &version.git_version), crds];
    if is_installed {
        items.extend(configuration(&manager).await.context("cannot read the configuration")?);
        items.extend(settings::check(&manager).await.context("cannot read the settings")?);
        items.extend(from_controller(&manager).await?);
        node::check(&manager, &mut items).await?;
    }
    items.sort_by(|a, b| a.worker.cmp(&b.worker));

    let findings = List { items };
    args.output.show(&findings, |_| render(&findings.items))?;
    let failed = findings.items.iter().filter(|finding| finding.result == Grade::Failed).count();
    ensure!(failed == 0, "{} failed", output::count(failed, "check"));
    Ok(())
}

fn kubernetes(worker: Option<&str>, version: &str) -> Finding {
    let minor = version.split('.').nth(1).and_then(|minor| minor.parse::<u32>().ok());
    let (result, message) = match minor >= Some(OLDEST_MINOR) {
        true => (Grade::Ok, version.into()),
        false => {
            (Grade::Failed, format!("{version} is too old. Upgrade to 1.{OLDEST_MINOR} or later."))
        }
    };
    Finding::new(worker, "Kubernetes", result, message)
}

async fn crds(manager: &Cluster) -> Result<Finding> {
    let mut missing = Vec::new();
    for name in jobferry_api::crds().iter().map(ResourceExt::name_any) {
        let installed = manager.all::<CustomResourceDefinition>().get_metadata_opt(&name).await?;
        missing.extend(installed.is_none().then_some(name));
    }
    Ok(match missing.is_empty() {
        true => Finding::new(None, "CRDs", Grade::Ok, "installed"),
        false => Finding::new(
            None,
            "CRDs",
            Grade::Failed,
            format!("{} are missing. Install the chart.", missing.join(", ")),
        ),
    })
}

async fn configuration(manager: &Cluster) -> Result<Vec<Finding>> {
    let expect = |check, holds: bool, ok: &str, warning: &str| match holds {
        true => Finding::new(None, check, Grade::Ok, ok),
        false => Finding::new(None, check, Grade::Warning, warning),
    };
    let policy = manager
        .all::<ValidatingAdmissionPolicyBinding>()
        .get_opt("jobferry-require-managed-by")
        .await?;
    let pool = manager.all::<ClusterPool>().get_metadata_opt(keys::DEFAULT_POOL).await?;
    let workers = manager.all::<WorkerCluster>().list(&ListParams::default()).await?.items;
    let mut findings = vec![
        expect(
            "admission",
            policy.is_some(),
            "a pool label needs managedBy",
            "A Job with a pool label and no managedBy would run in the manager.",
        ),
        expect(
            "default pool",
            pool.is_some(),
            "exists",
            "There is none, so every job must name its pool.",
        ),
        expect(
            "workers",
            !workers.is_empty(),
            &workers.len().to_string(),
            "There are none. Add one with `jobferry join`.",
        ),
    ];
    for worker in &workers {
        let (result, message) = match readiness(worker) {
            Some(ready) if manager.liveness.complaint().is_some() => (
                Grade::Warning,
                format!("Not known. It was {} when a controller last ran.", ready.reason),
            ),
            Some(ready) if ready.status == "True" => (Grade::Ok, ready.reason.clone()),
            Some(ready) => (Grade::Failed, format!("{}: {}", ready.reason, ready.message)),
            None => (Grade::Failed, "No controller that leads has seen it.".into()),
        };
        let (name, version) =
            (worker.name_any(), worker.status.as_ref().and_then(|s| s.kubernetes_version.as_ref()));
        findings.push(Finding::new(Some(&name), "ready", result, message));
        findings.extend(version.map(|version| kubernetes(Some(&name), version)));
    }
    Ok(findings)
}

async fn from_controller(manager: &Cluster) -> Result<Vec<Finding>> {
    if let Some(complaint) = manager.liveness.complaint() {
        let message =
            format!("{complaint} Look at its pods, and at `kubectl get apiservice {API_SERVICE}`.");
        return Ok(vec![Finding::new(None, "controller", Grade::Failed, message)]);
    }
    let mut findings = match manager.view::<List<Finding>>("findings").await {
        Ok(findings) => findings.items,
        Err(error)
            if Exit::of(&error) == Exit::Unavailable && failure::status(&error).is_none() =>
        {
            let message = format!(
                "Its API does not answer, so permissions, kinds and tokens are not checked. {}",
                why_silent(manager).await
            );
            vec![Finding::new(None, "controller", Grade::Failed, message)]
        }
        Err(error) => return Err(error.context("cannot ask the controller")),
    };
    let own = env!("CARGO_PKG_VERSION");
    for finding in findings
        .iter_mut()
        .filter(|f| f.check == "controller" && f.result == Grade::Ok && f.message != own)
    {
        (finding.result, finding.message) =
            (Grade::Warning, format!("It is {}, and this program is {own}.", finding.message));
    }
    Ok(findings)
}

/// From the manager's own verdict on the aggregated API.
async fn why_silent(manager: &Cluster) -> String {
    let service = manager.all::<APIService>().get_opt(API_SERVICE).await.ok().flatten();
    match service.and_then(|service| service.status?.conditions?.pop()) {
        Some(condition) if condition.reason.as_deref() == Some("FailedDiscoveryCheck") => format!(
            "The manager's API server cannot reach it, so no namespace can be deleted: {}. A firewall may be in the way, \
             as on private GKE, which lets only the ports 443 and 10250 through. Allow the port, or set the chart's api.port.",
            condition.message.unwrap_or_default()
        ),
        _ => format!("Look at its pods, and at `kubectl get apiservice {API_SERVICE}`."),
    }
}

fn render(findings: &[Finding]) -> String {
    Table::of(findings.iter().map(|finding| {
        let (result, style) = match finding.result {
            Grade::Ok => ("ok", GOOD),
            Grade::Warning => ("warning", WAITING),
            Grade::Failed => ("FAILED", BAD),
        };
        vec![
            Cell::new("CLUSTER", finding.worker.as_deref().unwrap_or("(manager)")),
            Cell::new("CHECK", &finding.check),
            Cell::new("RESULT", result).styled(style),
            Cell::new("DETAIL", &finding.message),
        ]
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_is_as_in_the_golden_file() {
        let findings = [
            kubernetes(None, "v1.34.3-eks-1a2b"),
            kubernetes(Some("east"), "v1.31.9"),
            Finding::new(
                Some("east"),
                "kinds",
                Grade::Warning,
                "The manager has JobSet, and this worker does not.",
            ),
        ];
        output::assert_golden("check.txt", &render(&findings));
    }
}
