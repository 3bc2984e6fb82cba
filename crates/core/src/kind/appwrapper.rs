//! The one thing about an AppWrapper that its description cannot say: a component of any kind may
//! declare where its pod templates are.

use serde_json::Value;

use crate::util::json;

/// The path of each declared template, with its number of pods.
pub(super) fn declared_pod_sets(wrapper: &Value) -> impl Iterator<Item = (String, Option<u32>)> {
    let components = json::items(&wrapper["spec"]["components"]).iter().enumerate();
    components.flat_map(|(number, component)| {
        json::items(&component["podSets"]).iter().filter_map(move |set| {
            // Such as `template.spec.roles[0].pod`.
            let keys = set["path"].as_str()?.split(['.', '[', ']']).filter(|key| !key.is_empty());
            let path =
                keys.fold(format!("/spec/components/{number}"), |it, key| json::child(&it, key));
            Some((path, json::parse(&set["replicas"])))
        })
    })
}
