//! The one thing about a JobSet that its description cannot say: the order of its jobs.

use std::collections::HashMap;

use serde_json::Value;

use crate::util::json;

/// For each replicated job, how many must complete, one after the other, before it runs.
pub(super) fn stages(jobset: &Value) -> Vec<u32> {
    let mut by_name = HashMap::new();
    let stages = json::items(&jobset["spec"]["replicatedJobs"]).iter().map(|job| {
        let after = json::items(&job["dependsOn"]).iter().filter_map(|dependency| {
            let stage: u32 = *by_name.get(&dependency["name"].as_str())?;
            Some(stage + u32::from(dependency["status"] == "Complete"))
        });
        let stage = after.max().unwrap_or(0);
        by_name.insert(job["name"].as_str(), stage);
        stage
    });
    stages.collect()
}
