//! What a WorkerCluster changes in the copies that it gets.

use jobferry_api::{Overrides, Registry};
use serde_json::{Value, json};

use crate::kind::Kind;
use crate::util::json;

pub(super) fn apply(overrides: &Overrides, kind: &Kind, copy: &mut Value) {
    add_labels(overrides, copy);
    kind.edit_templates(copy, |template, _| apply_to_template(overrides, template));
}

pub(super) fn apply_to_template(overrides: &Overrides, template: &mut Value) {
    add_labels(overrides, template);
    add_scheduling(overrides, template);
    for (list, image) in
        [("initContainers", "/image"), ("containers", "/image"), ("volumes", "/image/reference")]
    {
        let items =
            json::at_mut(template, &json::child("/spec", list)).and_then(Value::as_array_mut);
        items.into_iter().flatten().for_each(|item| relocate_image(overrides, item, image));
    }
}

pub(super) fn relocate_image(overrides: &Overrides, holder: &mut Value, path: &str) {
    let image = json::at(holder, path).and_then(Value::as_str);
    if let Some(moved) = image.and_then(|image| relocate(&overrides.registries, image)) {
        json::set(holder, path, moved.into());
    }
}

fn add_scheduling(overrides: &Overrides, template: &mut Value) {
    for (key, value) in &overrides.node_selector {
        json::set(template, &json::child("/spec/nodeSelector", key), value.as_str().into());
    }
    let mut all = json::items(&template["spec"]["tolerations"]).to_vec();
    for toleration in overrides.tolerations.iter().map(|toleration| json!(toleration)) {
        if !all.contains(&toleration) {
            all.push(toleration);
            json::set(template, "/spec/tolerations", all.clone().into());
        }
    }
}

fn add_labels(overrides: &Overrides, holder: &mut Value) {
    for (key, value) in &overrides.labels {
        json::set(holder, &json::label_path(key), value.as_str().into());
    }
}

/// Replaces the longest prefix that ends at a `/`, or at the image's tag or digest.
fn relocate(registries: &[Registry], image: &str) -> Option<String> {
    let full = fully_qualified(image);
    let matches = registries.iter().filter_map(|registry| {
        let from = registry.from.trim_end_matches('/');
        let rest = full.strip_prefix(from)?;
        let names_image = from.contains('/') && (rest.is_empty() || rest.starts_with([':', '@']));
        (rest.starts_with('/') || names_image).then_some((registry, rest))
    });
    let (registry, rest) = matches.min_by_key(|(_, rest)| rest.len())?;
    Some(format!("{}{rest}", registry.to.trim_end_matches('/')))
}

/// As a container runtime reads it: `busybox` is `docker.io/library/busybox`.
fn fully_qualified(image: &str) -> String {
    let is_host = |first: &str| first.contains(['.', ':']) || first == "localhost";
    let (host, path) =
        image.split_once('/').filter(|(first, _)| is_host(first)).unwrap_or(("docker.io", image));
    let library = if host == "docker.io" && !path.contains('/') { "library/" } else { "" };
    format!("{host}/{library}{path}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_path_segments_are_replaced_and_tag_and_digest_survive() {
        let registries = [
            ("docker.io", "hub.example"),
            ("ghcr.io/acme/", "mirror/acme/"),
            ("ghcr.io", "gh.example"),
            ("localhost", "x"),
        ];
        let registries = registries.map(|(from, to)| Registry { from: from.into(), to: to.into() });
        for (image, expected) in [
            ("busybox:1.37", Some("hub.example/library/busybox:1.37")),
            ("vllm/vllm-openai", Some("hub.example/vllm/vllm-openai")),
            ("ghcr.io/acme/train:v1@sha256:ab", Some("mirror/acme/train:v1@sha256:ab")),
            ("ghcr.io/acmeister/train", Some("gh.example/acmeister/train")),
            ("ghcr.io.evil.example/train", None),
            ("localhost:5000/train", None),
        ] {
            assert_eq!(relocate(&registries, image).as_deref(), expected);
        }
    }
}
