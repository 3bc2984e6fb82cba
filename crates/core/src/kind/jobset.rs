//! The one thing about a JobSet that its description cannot say: the order of its jobs.

use serde_json::Value;

use crate::json;

/// How many jobs must complete, one after the other, before the replicated job at `position` runs.
pub(super) fn stage(jobset: &Value, position: usize) -> u32 {
    let jobs = json::items(&jobset["spec"]["replicatedJobs"]);
    let mut stages = Vec::new();
    for job in jobs.iter().take(position + 1) {
        let after = json::items(&job["dependsOn"]).iter().filter_map(|dependency| {
            let stage: u32 =
                *stages.get(jobs.iter().position(|job| job["name"] == dependency["name"])?)?;
            Some(stage + u32::from(dependency["status"] == "Complete"))
        });
        let stage = after.max().unwrap_or(0);
        stages.push(stage);
    }
    stages.pop().unwrap_or(0)
}
