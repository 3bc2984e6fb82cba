//! Finds a job's pod templates, and how many pods each makes.

use std::collections::BTreeSet;

use jobferry_api::SpecPath;
use serde_json::Value;

use super::{Kind, appwrapper, jobset};
use crate::util::json;

/// One pod template of one job, as a `T`.
#[derive(Debug)]
pub(crate) struct PodSet<T> {
    pub path: String,
    /// The value of the label that leads from a pod back to its template.
    pub id: String,
    pub template: T,
    /// Each count is `None` if the kind has no such field, or the job leaves it out.
    pub groups: Option<u32>,
    pub size: Option<u32>,
    pub indexes: Option<u32>,
    /// Whether the kind has a field for the number of groups, and for that of indexes.
    pub has_groups: bool,
    pub has_indexes: bool,
    /// Sets of a later stage run after those of the earlier ones have completed.
    pub stage: u32,
    /// Another set makes the first pod of each of its groups.
    pub is_led: bool,
}

impl<T> PodSet<T> {
    /// The number of pods that one group runs at once.
    pub(crate) fn at_once(&self) -> u32 {
        self.size.unwrap_or(1).min(self.indexes.unwrap_or(u32::MAX))
    }

    /// The number of pods that the set runs at once.
    pub(crate) fn width(&self) -> u32 {
        self.groups.unwrap_or(1).saturating_mul(self.at_once().saturating_sub(self.is_led.into()))
    }
}

impl Kind {
    pub(crate) fn pod_sets<'a, T>(
        &self,
        job: &'a Value,
        read: impl Fn(&'a Value) -> T,
    ) -> Vec<PodSet<T>> {
        let stages = if self.resource.kind == "JobSet" { jobset::stages(job) } else { Vec::new() };
        let (mut sets, mut follows_leader) = (Vec::with_capacity(1), false);
        for paths in &self.spec.pod_sets {
            for (template, keys) in matches(job, &paths.template) {
                let field = |path: &Option<SpecPath>| json::at(job, &bind(path.as_ref()?, &keys));
                let count = |path| field(path)?.as_u64()?.try_into().ok();
                let groups = match field(&paths.suspend) {
                    Some(Value::Bool(true)) => Some(0),
                    _ => (count(&paths.groups).max(count(&paths.min_groups)))
                        .map(|groups: u32| groups.min(count(&paths.max_groups).unwrap_or(groups))),
                };
                let stage = keys.first().and_then(|key| stages.get(key.parse::<usize>().ok()?));
                let path = bind(&paths.template, &keys);
                sets.extend(self.is_template(template).then(|| PodSet {
                    id: pod_set_id(&path),
                    path,
                    template: read(template),
                    groups,
                    size: count(&paths.size),
                    indexes: count(&paths.indexes),
                    has_groups: paths.groups.is_some(),
                    has_indexes: paths.indexes.is_some(),
                    stage: stage.copied().unwrap_or(0),
                    is_led: std::mem::replace(&mut follows_leader, paths.leads),
                }));
            }
        }
        if self.wraps_other_kinds() {
            self.add_declared(job, read, &mut sets);
        }
        sets
    }

    /// Where any kind can stand, only its containers tell a pod template from another object.
    fn is_template(&self, value: &Value) -> bool {
        value.is_object() && (!self.wraps_other_kinds() || value["spec"]["containers"].is_array())
    }

    fn add_declared<'a, T>(
        &self,
        job: &'a Value,
        read: impl Fn(&'a Value) -> T,
        sets: &mut Vec<PodSet<T>>,
    ) {
        for (path, size) in appwrapper::declared_pod_sets(job) {
            let is_new = sets.iter().all(|set| set.path != path);
            let template = json::at(job, &path).filter(|it| is_new && self.is_template(it));
            sets.extend(template.map(|template| PodSet {
                id: pod_set_id(&path),
                path,
                template: read(template),
                groups: None,
                size,
                indexes: None,
                has_groups: false,
                has_indexes: false,
                stage: 0,
                is_led: false,
            }));
        }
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
        for PodSet { id, path, .. } in self.pod_sets(job, drop) {
            if let Some(template) = json::at_mut(job, &path) {
                edit(template, id);
            }
        }
    }
}

pub(super) fn pod_set_id(path: &str) -> String {
    json::digest(&path)
}

/// Each value at `pattern`, with the keys that its wildcards stood for.
fn matches<'a>(root: &'a Value, pattern: &str) -> Vec<(&'a Value, Vec<String>)> {
    let Some((head, tail)) = pattern.split_once("/*") else {
        return json::at(root, pattern).map(|value| (value, Vec::new())).into_iter().collect();
    };
    let parent = json::at(root, head).unwrap_or(&Value::Null);
    let items = json::items(parent).iter().enumerate().map(|(n, item)| (n.to_string(), item));
    let fields = parent.as_object().into_iter().flatten().map(|(key, it)| (key.clone(), it));
    let below = items.chain(fields).flat_map(|(key, child)| {
        let found = matches(child, tail).into_iter();
        found.map(move |(value, keys)| (value, [vec![key.clone()], keys].concat()))
    });
    below.collect()
}

fn bind(pattern: &str, keys: &[String]) -> String {
    keys.iter().fold(pattern.into(), |path, key| path.replacen("/*", &json::child("", key), 1))
}
