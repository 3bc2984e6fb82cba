//! Reads objects without the field lists in `managedFields`, which are half of what a server sends.

use jobferry_core::{Labels, Object};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ManagedFieldsEntry, OwnerReference, Time};

use kube::core::{ObjectMeta, TypeMeta};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::error::{CallError, CallResult};
use super::identity::Identity;
use super::unparsable;

#[derive(Clone, Debug)]
pub(crate) struct SlimObject(pub Object);

/// An object's text. Each of our writes comes back twice, and only the first is worth parsing.
pub(crate) struct Unparsed(pub(super) String);

impl Unparsed {
    pub(crate) fn identity(&self) -> Option<Identity<'_>> {
        Identity::at(&["metadata"], &self.0)
    }

    pub(crate) fn parse(&self) -> CallResult<Object> {
        unparsable::parse(&self.0).map(|SlimObject(object)| object).map_err(CallError::Unreadable)
    }
}

#[derive(Default, Deserialize)]
struct SlimMetadata(#[serde(with = "Metadata")] ObjectMeta);

#[derive(Deserialize)]
#[serde(remote = "ObjectMeta", rename_all = "camelCase")]
struct Metadata {
    name: Option<String>,
    generate_name: Option<String>,
    namespace: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    generation: Option<i64>,
    creation_timestamp: Option<Time>,
    deletion_timestamp: Option<Time>,
    deletion_grace_period_seconds: Option<i64>,
    labels: Option<Labels>,
    annotations: Option<Labels>,
    finalizers: Option<Vec<String>>,
    owner_references: Option<Vec<OwnerReference>>,
    self_link: Option<String>,
    #[serde(default, deserialize_with = "writers")]
    managed_fields: Option<Vec<ManagedFieldsEntry>>,
}

#[derive(Deserialize)]
struct Writer {
    manager: Option<String>,
    subresource: Option<String>,
}

fn writers<'de, D: Deserializer<'de>>(
    list: D,
) -> Result<Option<Vec<ManagedFieldsEntry>>, D::Error> {
    let entry = |Writer { manager, subresource }| ManagedFieldsEntry {
        manager,
        subresource,
        ..Default::default()
    };
    Ok(Option::<Vec<_>>::deserialize(list)?.map(|all| all.into_iter().map(entry).collect()))
}

impl<'de> Deserialize<'de> for SlimObject {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Fields)
    }
}

struct Fields;

impl<'de> Visitor<'de> for Fields {
    type Value = SlimObject;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a Kubernetes object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<SlimObject, A::Error> {
        let (mut api_version, mut kind, mut metadata, mut data) =
            (None, None, SlimMetadata::default(), Map::new());
        while let Some(key) = fields.next_key::<String>()? {
            match key.as_str() {
                "apiVersion" => api_version = fields.next_value()?,
                "kind" => kind = fields.next_value()?,
                "metadata" => metadata = fields.next_value()?,
                _ => _ = data.insert(key, fields.next_value()?),
            }
        }
        let types = api_version.zip(kind).map(|(api_version, kind)| TypeMeta { api_version, kind });
        Ok(SlimObject(Object { types, metadata: metadata.0, data: Value::Object(data) }))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn all_but_the_field_lists_is_read() {
        let time = "2027-01-01T00:00:00Z";
        let mut object = json!({
            "apiVersion": "x/v1", "kind": "X", "spec": { "unknown": [1.5, null] }, "extra": true,
            "metadata": {
                "name": "a", "generateName": "b", "namespace": "c", "uid": "d", "resourceVersion": "1", "generation": 2,
                "creationTimestamp": time, "deletionTimestamp": time, "deletionGracePeriodSeconds": 3,
                "labels": { "e": "f" }, "annotations": { "g": "h" }, "finalizers": ["i"],
                "ownerReferences": [{ "apiVersion": "v1", "kind": "Y", "name": "j", "uid": "k" }],
                "managedFields": [{ "manager": "l", "subresource": "status", "fieldsV1": { "f:spec": {} } }],
            },
        });
        let SlimObject(read) = serde_json::from_str(&object.to_string()).unwrap();
        object["metadata"]["managedFields"] = json!([{ "manager": "l", "subresource": "status" }]);
        assert_eq!(json!(read), object);
    }
}
