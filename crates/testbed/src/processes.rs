//! Child processes that cannot outlive this one.

use std::{
    fs,
    net::TcpListener,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use anyhow::{Context, Result, ensure};

/// A process group and its scratch directory. The group's leader is a shell that waits for its
/// input to close, and then removes the directory and kills the group. The input closes however
/// this process ends, so no destructor or signal handler has to run.
pub(crate) struct Processes {
    leader: Child,
    pub directory: PathBuf,
}

impl Processes {
    pub(crate) fn new() -> Result<Self> {
        let directory = tempfile::Builder::new().prefix("jobferry-").tempdir()?.keep();
        let leader = Command::new("sh")
            .args(["-c", r#"read -r _; rm -rf "$0"; kill -9 0"#])
            .arg(&directory)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        Ok(Self { leader, directory })
    }

    /// Starts `command` in the group, appending its output to `log`.
    pub(crate) fn spawn(&self, command: &mut Command, log: &Path) -> Result<Child> {
        let log = fs::File::options().create(true).append(true).open(log)?;
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let child = command.process_group(self.leader.id().try_into()?).spawn();
        child.with_context(|| format!("cannot start {}", command.get_program().display()))
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        // Waiting closes the leader's input first.
        let _ = self.leader.wait();
    }
}

/// Ports that were all free a moment ago.
pub(crate) fn free_ports(count: usize) -> Result<Vec<u16>> {
    // Below those that Linux gives to outgoing connections, which could take one meanwhile.
    let candidates = std::iter::repeat_with(|| fastrand::u16(10_000..32_768)).take(100 * count);
    let listeners = candidates.filter_map(|port| TcpListener::bind(("127.0.0.1", port)).ok());
    let listeners: Vec<_> = listeners.take(count).collect();
    ensure!(listeners.len() == count, "cannot find {count} free ports on loopback");
    listeners.iter().map(|listener| Ok(listener.local_addr()?.port())).collect()
}

pub(crate) fn tail(log: &Path, lines: usize) -> String {
    let text = fs::read_to_string(log).unwrap_or_default();
    let all: Vec<_> = text.lines().collect();
    all[all.len().saturating_sub(lines)..].join("\n")
}

#[cfg(test)]
mod tests {
    use std::{io::BufRead, os::unix::process::ExitStatusExt};

    use rustix::process::{Pid, Signal, kill_process};

    use super::*;

    #[test]
    fn dropping_the_group_ends_its_processes_and_removes_its_directory() {
        let processes = Processes::new().unwrap();
        let log = processes.directory.join("log");
        let mut child = processes.spawn(Command::new("sleep").arg("600"), &log).unwrap();
        drop(processes);
        assert_eq!(child.wait().unwrap().signal(), Some(9));
        assert!(!log.exists());
    }

    /// Runs itself again as the owner of a group, and ends that owner without warning.
    #[tokio::test]
    async fn processes_end_with_their_owner_on_ctrl_c_and_on_kill() {
        if std::env::var_os("BE_THE_OWNER").is_some() {
            let processes = Processes::new().unwrap();
            let log = processes.directory.join("log");
            let mut child = processes.spawn(Command::new("sleep").arg("600"), &log).unwrap();
            println!("child={}", child.id());
            child.wait().unwrap();
            return;
        }
        for signal in [Signal::INT, Signal::KILL] {
            // A shell starts its background jobs with Ctrl-C ignored, and children inherit that.
            let mut owner = Command::new("env")
                .args(["--default-signal=INT", "BE_THE_OWNER=1"])
                .arg(std::env::current_exe().unwrap())
                .args(["--nocapture", "processes_end_with_their_owner"])
                .stdout(Stdio::piped())
                .spawn()
                .unwrap();
            let mut lines = std::io::BufReader::new(owner.stdout.take().unwrap()).lines();
            let pid =
                lines.find_map(|line| Some(line.ok()?.split_once("child=")?.1.to_owned())).unwrap();
            let is_alive =
                || fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|line| !line.is_empty());
            crate::eventually("the child to run", async || is_alive().then_some(())).await.unwrap();
            kill_process(Pid::from_child(&owner), signal).unwrap();
            owner.wait().unwrap();
            crate::eventually("the child to end", async || (!is_alive()).then_some(()))
                .await
                .unwrap();
        }
    }
}
