//! Finds a job's pod templates, and how many pods each makes.

use std::collections::BTreeSet;

use jobferry_api::{PodSetPaths, SpecPath};
use serde_json::Value;

use super::{Kind, jobset};
use crate::json;

/// One pod template of one job.
pub(crate) struct PodSet<'a> {
    pub path: String,
    pub template: &'a Value,
    pub paths: &'a PodSetPaths,
    /// Each count is `None` if the kind has no such field, or the job leaves it out.
    pub groups: Option<u32>,
    pub size: Option<u32>,
    pub indexes: Option<u32>,
    /// Sets of a later stage run after those of the earlier ones have completed.
    pub stage: u32,
    /// Another set makes the first pod of each of its groups.
    is_led: bool,
}

impl PodSet<'_> {
    /// The number of pods that one group runs at once.
    pub(crate) fn at_once(&self) -> u32 {
        self.size.unwrap_or(1).min(self.indexes.unwrap_or(u32::MAX))
    }

    /// The number of pods that the set runs at once.
    pub(crate) fn width(&self) -> u32 {
        self.groups.unwrap_or(1).saturating_mul(self.at_once().saturating_sub(self.is_led.into()))
    }

    pub(crate) fn has_containers(&self) -> bool {
        json::items(&self.template["spec"]["containers"])
            .iter()
            .any(|container| container["image"].is_string())
    }

    /// The value of the label that leads from a pod back to its template.
    pub(crate) fn id(&self) -> String {
        json::digest(&self.path.as_str().into())
    }
}

impl Kind {
    pub(crate) fn pod_sets<'a>(&'a self, job: &'a Value) -> Vec<PodSet<'a>> {
        let stages = if self.resource.kind == "JobSet" { jobset::stages(job) } else { Vec::new() };
        let stages = &stages;
        let sets = self.spec.pod_sets.iter().flat_map(|paths| {
            matches(job, &paths.template).into_iter().map(move |(template, keys)| {
                let field = |path: &Option<SpecPath>| json::at(job, &bind(path.as_ref()?, &keys));
                let count = |path| field(path)?.as_u64()?.try_into().ok();
                let groups = match field(&paths.suspend) {
                    Some(Value::Bool(true)) => Some(0),
                    _ => (count(&paths.groups).max(count(&paths.min_groups)))
                        .map(|groups: u32| groups.min(count(&paths.max_groups).unwrap_or(groups))),
                };
                let stage = keys.first().and_then(|key| stages.get(key.parse::<usize>().ok()?));
                PodSet {
                    path: bind(&paths.template, &keys),
                    template,
                    paths,
                    groups,
                    size: count(&paths.size),
                    indexes: count(&paths.indexes),
                    stage: stage.copied().unwrap_or(0),
                    is_led: false,
                }
            })
        });
        let mut follows_leader = false;
        let present = sets.filter(|set| set.template.is_object());
        present
            .map(|set| PodSet {
                is_led: std::mem::replace(&mut follows_leader, set.paths.leads),
                ..set
            })
            .collect()
    }

    /// The paths of the numbers that say how many pods `job` runs.
    pub(crate) fn count_paths(&self, job: &Value) -> BTreeSet<String> {
        let patterns = self.spec.pod_sets.iter().flat_map(|set| {
            [&set.groups, &set.min_groups, &set.max_groups, &set.size, &set.indexes]
        });
        let paths = patterns.chain([&self.spec.replicas]).flatten().flat_map(|pattern| {
            matches(job, pattern).into_iter().map(|(_, keys)| bind(pattern, &keys))
        });
        paths.collect()
    }

    /// Calls `edit` with each pod template of `job`, and its id.
    pub(crate) fn edit_templates(&self, job: &mut Value, mut edit: impl FnMut(&mut Value, String)) {
        let sets: Vec<_> = self.pod_sets(job).into_iter().map(|set| (set.id(), set.path)).collect();
        for (id, path) in sets {
            if let Some(template) = job.pointer_mut(&path) {
                edit(template, id);
            }
        }
    }
}

/// Each value at `pattern`, with the keys that its wildcards stood for.
fn matches<'a>(root: &'a Value, pattern: &str) -> Vec<(&'a Value, Vec<String>)> {
    let Some((head, tail)) = pattern.split_once("/*") else {
        return json::at(root, pattern).map(|value| (value, Vec::new())).into_iter().collect();
    };
    let children: Vec<_> = match json::at(root, head) {
        Some(Value::Array(items)) => {
            items.iter().enumerate().map(|(n, item)| (n.to_string(), item)).collect()
        }
        Some(Value::Object(fields)) => {
            fields.iter().map(|(key, field)| (key.clone(), field)).collect()
        }
        _ => Vec::new(),
    };
    let below = children.into_iter().flat_map(|(key, child)| {
        matches(child, tail)
            .into_iter()
            .map(move |(value, keys)| (value, [vec![key.clone()], keys].concat()))
    });
    below.collect()
}

fn bind(pattern: &str, keys: &[String]) -> String {
    keys.iter().fold(pattern.into(), |path, key| path.replacen("/*", &json::child("", key), 1))
}
