//! One installation's life on clusters with real containers, driven as a user would drive it.
//!
//! Usage: `e2e PATH_TO_JOBFERRY`. docs/testing.md lists the variables that it reads.

mod admission;
mod cluster;
mod installation;
mod jobs;
mod logs;
mod preflight;

use std::{
    env, fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
    time::Instant,
};

use anyhow::{Context, Result};
use cluster::Cluster;
use jobferry_testbed::{repository, start_with_real_nodes};

pub(crate) struct Suite {
    manager: Cluster,
    east: Cluster,
    west: Cluster,
    /// The repository of the controller's image. Its tag is the chart's `appVersion`.
    controller_image: String,
    job_image: String,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let binary = env::args().nth(1).context("usage: e2e PATH_TO_JOBFERRY")?;
    let variable =
        |name| env::var(name).with_context(|| format!("set {name}; see docs/testing.md"));
    let job_image = variable("E2E_JOB_IMAGE")?;
    let local = match env::var_os("E2E_LOCAL_IMAGES") {
        Some(archives) => {
            let archives: Vec<_> = env::split_paths(&archives).collect();
            start_with_real_nodes(&["manager", "east", "west"], &job_image, &archives).await?
        }
        None => Vec::new(),
    };
    let kubeconfigs: Vec<_> = match local.is_empty() {
        true => env::split_paths(&variable("E2E_KUBECONFIGS")?).collect(),
        false => local.iter().map(|cluster| cluster.kubeconfig.clone()).collect(),
    };
    let [manager, east, west] = &kubeconfigs[..] else {
        anyhow::bail!("E2E_KUBECONFIGS must name a manager and two workers");
    };

    let directory = tempfile::tempdir()?;
    let programs = [Some(binary.into()), local.first().map(|cluster| cluster.kubectl_path())];
    furnish(directory.path(), programs.into_iter().flatten())?;
    let cluster = |name, kubeconfig: &PathBuf| {
        let (kubeconfig, directory) =
            (std::path::absolute(kubeconfig)?, directory.path().to_owned());
        symlink(&kubeconfig, directory.join(format!("{name}.kubeconfig")))?;
        anyhow::Ok(Cluster { name, kubeconfig, directory })
    };
    let suite = Suite {
        manager: cluster("manager", manager)?,
        east: cluster("east", east)?,
        west: cluster("west", west)?,
        controller_image: variable("E2E_CONTROLLER_IMAGE")?,
        job_image,
    };

    let result = suite.run(!local.is_empty()).await;
    if result.is_err() {
        for cluster in suite.clusters() {
            cluster.dump().await;
        }
        local.iter().for_each(|cluster| {
            eprintln!("--- {}'s node\n{}", cluster.name, cluster.log_tail("node"))
        });
    }
    result
}

/// Gives the directory its own copy of the manifests, which some tests edit, and the programs.
fn furnish(directory: &Path, programs: impl Iterator<Item = PathBuf>) -> Result<()> {
    let mut copy = Command::new("cp");
    copy.args(["-RL", "config", "deploy"]).arg(directory).current_dir(repository());
    anyhow::ensure!(copy.status()?.success(), "cannot copy the manifests");
    fs::create_dir(directory.join("bin"))?;
    for program in programs {
        let link = directory.join("bin").join(program.file_name().context("no program")?);
        symlink(std::path::absolute(&program)?, link)?;
    }
    Ok(())
}

impl Suite {
    fn clusters(&self) -> [&Cluster; 3] {
        [&self.manager, &self.east, &self.west]
    }

    async fn run(&self, is_local: bool) -> Result<()> {
        for cluster in self.clusters() {
            preflight::check(cluster).await?;
        }
        macro_rules! tests {
            ($($test:path),+ $(,)?) => {$(
                let (name, began) = (stringify!($test), Instant::now());
                $test(self).await.with_context(|| format!("{name} failed"))?;
                println!("test {name} ... ok ({} s)", began.elapsed().as_secs());
            )+};
        }
        if is_local {
            preflight::prove_that_it_can_fail(&self.west).await?;
        }
        tests![
            installation::the_readmes_three_commands_run_a_job_on_a_worker,
            installation::it_is_restricted_and_has_no_more_access_than_it_needs,
            installation::a_second_worker_joins_for_one_namespace_and_all_checks_pass,
        ];
        if admission::can_mutate(self).await? {
            tests![admission::a_namespace_opts_in_by_its_label];
        } else {
            println!("SKIPPED: the manager does not serve MutatingAdmissionPolicy");
        }
        tests![
            jobs::a_failure_comes_back_with_its_exit_code,
            logs::each_flag_selects_what_it_says,
            logs::only_those_who_may_view_the_namespace_read_them,
            logs::following_goes_on_through_a_restart_a_replacement_and_a_drain,
            jobs::a_job_runs_on_while_the_leader_is_killed,
            installation::an_upgrade_brings_new_crds_and_disturbs_no_job,
            installation::jobs_outlast_an_uninstall_and_the_plain_manifests_take_over,
            installation::it_can_be_removed_without_a_trace,
        ];
        Ok(())
    }
}
