//! One installation's life on clusters with real containers, driven as a user would drive it.
//!
//! Usage: `e2e PATH_TO_JOBFERRY [clients|cost]`. With `clients` it runs workflow engines instead, and
//! with `cost` it measures the mirror pods. docs/testing.md lists the variables that it reads.

mod admission;
mod clients;
mod cluster;
mod cost;
mod exec;
mod installation;
mod intruders;
mod jobs;
mod logs;
mod mirrors;
mod only_a_view;
mod pod_origins;
mod preflight;
mod streams;
mod ui;

use std::{
    env, fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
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

/// The cause comes last, since a log may be cut to its end.
fn main() -> ExitCode {
    let Err(error) = set_up_and_run() else { return ExitCode::SUCCESS };
    eprintln!("{}\n{error:#}", error.backtrace());
    ExitCode::FAILURE
}

#[tokio::main(flavor = "current_thread")]
async fn set_up_and_run() -> Result<()> {
    let binary = env::args().nth(1).context("usage: e2e PATH_TO_JOBFERRY [clients|cost]")?;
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

    let result = suite.run(&local, env::args().nth(2).as_deref()).await;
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

    async fn run(&self, local: &[jobferry_testbed::Cluster], mode: Option<&str>) -> Result<()> {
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
        if let [manager, east, west] = local {
            preflight::prove_that_it_can_fail(&self.west).await?;
            futures::try_join!(
                manager.add_other_kinds(false),
                east.add_other_kinds(true),
                west.add_other_kinds(false)
            )?;
        }
        tests![
            installation::the_readmes_three_commands_run_a_job_on_a_worker,
            installation::it_is_restricted_and_has_no_more_access_than_it_needs,
            installation::a_second_worker_joins_for_one_namespace_and_all_checks_pass,
        ];
        match mode {
            Some("clients") => return clients::run_each_engine(self).await,
            Some("cost") => return cost::measure(self).await,
            Some(other) => anyhow::bail!("{other} is neither clients nor cost"),
            None => {}
        }
        if admission::can_mutate(self).await? {
            tests![
                admission::a_namespace_opts_in_by_its_label,
                admission::its_pods_follow_only_with_a_second_label
            ];
        } else {
            println!("SKIPPED: the manager does not serve MutatingAdmissionPolicy");
        }
        tests![
            jobs::a_failure_comes_back_with_its_exit_code,
            logs::each_flag_selects_what_it_says,
            logs::only_those_who_may_view_the_namespace_read_them,
            logs::following_goes_on_through_a_restart_a_replacement_and_a_drain,
            logs::all_slots_or_the_failed_ones_come_with_their_pods_names,
            ui::a_viewers_log_follows_a_replacement_and_a_move_and_stays_text,
            ui::a_plain_jobs_log_goes_on_into_its_next_pod,
            ui::a_log_of_100_mb_is_paged_searched_and_downloaded_without_a_freeze,
            mirrors::a_waiting_job_says_why_and_then_shows_its_pods_events_and_logs,
            mirrors::logs_survive_a_move,
            exec::it_reaches_a_slot_past_the_cap_with_stdin_a_terminal_and_the_exit_code,
            exec::a_worker_that_was_joined_earlier_stays_ready_and_says_to_join_it_again,
            streams::stock_clients_exec_attach_copy_and_forward,
            streams::they_are_bounded_survive_idleness_and_wait_for_a_slow_reader,
            pod_origins::kubectl_run_attaches_a_terminal_gives_the_exit_code_and_removes_the_pod,
            pod_origins::its_status_is_its_copys_and_logs_exec_debug_and_ports_reach_it,
            pod_origins::deleting_it_lets_its_container_finish_within_the_grace_period,
            intruders::the_nodes_port_wants_a_certificate_with_nodes_proxy,
            intruders::a_tenant_gets_only_into_the_pods_that_rbac_allows,
        ];
        if local.is_empty() {
            println!("SKIPPED: only the local clusters have JobSets and LeaderWorkerSets");
        } else {
            tests![mirrors::other_kinds_are_reached_alike_and_a_namesake_is_a_new_mirror];
        }
        tests![
            only_a_view::deleting_a_mirror_or_draining_or_deleting_the_node_stops_nothing,
            only_a_view::mirrors_and_jobs_outlast_a_controller_that_is_long_away,
            jobs::a_job_runs_on_while_the_leader_is_killed,
            installation::check_tells_whether_the_api_server_can_call_the_node,
            installation::turning_the_node_off_removes_it_and_its_rights,
            installation::an_upgrade_brings_new_crds_and_disturbs_no_job,
            installation::jobs_outlast_an_uninstall_and_the_plain_manifests_take_over,
            installation::it_can_be_removed_without_a_trace,
        ];
        Ok(())
    }
}
