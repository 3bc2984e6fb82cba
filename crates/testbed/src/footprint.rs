//! The memory and CPU time that a process has used.

use std::{fs, time::Duration};

use anyhow::{Context, Result};

/// What a process has used so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Footprint {
    pub cpu: Duration,
    pub resident_kib: u64,
    pub peak_kib: u64,
}

/// Linux reports times in these, whatever its own tick is.
const TICK: Duration = Duration::from_millis(10);

impl Footprint {
    pub fn of(pid: u32) -> Result<Self> {
        let (status, stat) = (
            fs::read_to_string(format!("/proc/{pid}/status"))?,
            fs::read_to_string(format!("/proc/{pid}/stat"))?,
        );
        let kib = |field| status.split_once(field)?.1.split_whitespace().next()?.parse().ok();
        let (_, fields) = stat.rsplit_once(") ").context("the process has no name")?;
        let user_and_system = fields.split(' ').skip(11).take(2).map(str::parse::<u32>);
        Ok(Self {
            cpu: TICK * user_and_system.sum::<Result<u32, _>>()?,
            resident_kib: kib("VmRSS:").context("the process has ended")?,
            peak_kib: kib("VmHWM:").context("the process has ended")?,
        })
    }
}
