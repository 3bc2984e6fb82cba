//! A DeviceClass, as far as its selectors can be followed without an interpreter for CEL.

use std::collections::BTreeMap;

use kube::ResourceExt;
use serde_json::Value;

use crate::util::{Object, json};

/// With a class's name, the resource that stands for its devices. Kubernetes has the same name.
const RESOURCE_PREFIX: &str = "deviceclass.resource.kubernetes.io/";

/// A device's driver under the empty name, and its attributes that are strings, as `domain/name`.
pub(super) type Attributes = BTreeMap<Box<str>, Box<str>>;

#[derive(Debug, PartialEq)]
pub(super) struct DeviceClass {
    pub(super) resource: Box<str>,
    /// The name by which pods may ask for such a device without a claim.
    pub(super) extended_resource: Option<Box<str>>,
    /// The values that a device must have. `None` if a selector says anything else.
    wanted: Option<Vec<(String, String)>>,
}

pub(super) fn resource(class: &str) -> Box<str> {
    format!("{RESOURCE_PREFIX}{class}").into()
}

impl DeviceClass {
    pub(super) fn trim(class: &Object) -> Self {
        let spec = &class.data["spec"];
        let expressions = json::items(&spec["selectors"])
            .iter()
            .map(|it| it["cel"]["expression"].as_str().unwrap_or_default());
        Self {
            resource: resource(&class.name_any()),
            extended_resource: spec["extendedResourceName"].as_str().map(Into::into),
            wanted: expressions
                .flat_map(|expression| expression.split("&&"))
                .map(comparison)
                .collect(),
        }
    }

    pub(super) fn is_understood(&self) -> bool {
        self.wanted.is_some()
    }

    pub(super) fn selects(&self, device: &Attributes) -> bool {
        let has = |(name, value): &(String, String)| {
            device.get(&**name).is_some_and(|own| **own == **value)
        };
        self.wanted.as_ref().is_some_and(|wanted| wanted.iter().all(has))
    }
}

/// `device.driver == "x"` or `device.attributes["domain"].name == "x"`, which is how drivers write their classes.
fn comparison(term: &str) -> Option<(String, String)> {
    let (subject, value) = term.split_once("==")?;
    let name = match subject.trim() {
        "device.driver" => String::new(),
        other => {
            let (domain, name) = other.strip_prefix("device.attributes[")?.split_once("].")?;
            let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            is_name.then_some(format!("{}/{name}", literal(domain)?))?
        }
    };
    Some((name, literal(value)?.into()))
}

fn literal(text: &str) -> Option<&str> {
    let inner = ['"', '\'']
        .into_iter()
        .find_map(|quote| text.trim().strip_prefix(quote)?.strip_suffix(quote))?;
    (!inner.contains(['"', '\'', '\\'])).then_some(inner)
}

/// An attribute that names no domain is in its driver's.
pub(super) fn attributes(driver: &str, device: &Value) -> Attributes {
    let strings =
        device["attributes"].as_object().into_iter().flatten().filter_map(|(name, value)| {
            let name = if name.contains('/') { name.clone() } else { format!("{driver}/{name}") };
            Some((name.into(), value["string"].as_str()?.into()))
        });
    strings.chain([("".into(), driver.into())]).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::parse;

    #[test]
    fn a_selector_is_followed_exactly_or_not_at_all() {
        let device = attributes(
            "gpu.example.com",
            &json!({ "attributes": { "type": { "string": "gpu" }, "other.io/model": { "string": "a100" } } }),
        );
        for (expression, selects) in [
            (r#"device.driver == "gpu.example.com""#, Some(true)),
            (
                "device.driver=='gpu.example.com' &&\n device.attributes['gpu.example.com'].type == 'gpu'",
                Some(true),
            ),
            ("device.attributes['other.io'].model == 'a100'", Some(true)),
            ("device.attributes['gpu.example.com'].type == 'mig'", Some(false)),
            ("device.driver == 'a' || device.driver == 'gpu.example.com'", None),
            ("!(device.driver == 'a' && device.driver == 'b')", None),
            ("device.driver != 'a'", None),
            ("device.attributes['other.io'].model.upperAscii() == 'A100'", None),
            ("device.driver == 'a' + 'b'", None),
        ] {
            let class = DeviceClass::trim(&parse(
                json!({ "metadata": {}, "spec": { "selectors": [{ "cel": { "expression": expression } }] } }),
            ));
            assert_eq!(
                class.is_understood().then(|| class.selects(&device)),
                selects,
                "{expression}"
            );
        }
    }
}
