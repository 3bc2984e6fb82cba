//! Small operations on raw objects. Paths are JSON pointers.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::LazyLock;

use json_patch::{AddOperation, PatchOperation, RemoveOperation, TestOperation};
use jsonptr::{Pointer, PointerBuf};
use kube::core::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Object;

const MANAGED_FIELDS: &str = "/metadata/managedFields";

pub(crate) fn uid(object: &Object) -> &str {
    object.metadata.uid.as_deref().unwrap_or_default()
}

pub(crate) fn name(object: &Object) -> &str {
    object.metadata.name.as_deref().unwrap_or_default()
}

pub(crate) fn namespace(object: &Object) -> &str {
    object.metadata.namespace.as_deref().unwrap_or_default()
}

pub(crate) fn address(object: &Object) -> String {
    format!("{}/{}", namespace(object), name(object))
}

pub(crate) fn version(object: &Object) -> &str {
    object.metadata.resource_version.as_deref().unwrap_or_default()
}

pub(crate) fn label<'a>(object: &'a Object, key: &str) -> Option<&'a str> {
    Some(object.metadata.labels.as_ref()?.get(key)?)
}

pub(crate) fn annotation<'a>(object: &'a Object, key: &str) -> Option<&'a str> {
    Some(object.metadata.annotations.as_ref()?.get(key)?)
}

/// The default, if `value` has another form.
pub(crate) fn parse<'a, T: Default + Deserialize<'a>>(value: &'a Value) -> T {
    T::deserialize(value).unwrap_or_default()
}

/// The elements of an array; none for anything else.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The condition of this type in `status`, if it is true.
pub(crate) fn condition<'a>(status: &'a Value, kind: &str) -> Option<&'a Value> {
    items(&status["conditions"]).iter().find(|c| c["type"] == kind && c["status"] == "True")
}

/// Unlike `Value::pointer`, it allocates nothing.
pub(crate) fn at<'a>(root: &'a Value, path: &str) -> Option<&'a Value> {
    Pointer::parse(path).ok()?.resolve(root).ok()
}

pub(crate) fn at_mut<'a>(root: &'a mut Value, path: &str) -> Option<&'a mut Value> {
    Pointer::parse(path).ok()?.resolve_mut(root).ok()
}

/// Sets a field, creating the objects on the way to it.
pub(crate) fn set(root: &mut Value, path: &str, value: Value) {
    if let Ok(path) = Pointer::parse(path) {
        // Only a path through an array can fail, and then there is no such field to set.
        let _ = path.assign(root, value);
    }
}

pub(crate) fn unset(root: &mut Value, path: &str) {
    if let Ok(path) = Pointer::parse(path) {
        path.delete(root);
    }
}

/// The path to `key` below `parent`, escaped.
pub(crate) fn child(parent: &str, key: &str) -> String {
    format!("{parent}/{}", jsonptr::Token::new(key).encoded())
}

pub(crate) fn label_path(key: &str) -> String {
    child("/metadata/labels", key)
}

pub(crate) fn annotation_path(key: &str) -> String {
    child("/metadata/annotations", key)
}

/// A path as people write it, such as `spec.template`.
pub(crate) fn dotted(path: &str) -> String {
    pointer(path).tokens().map(|token| token.decoded().into_owned()).collect::<Vec<_>>().join(".")
}

pub(crate) fn add(path: &str, value: impl Into<Value>) -> PatchOperation {
    PatchOperation::Add(AddOperation { path: pointer(path), value: value.into() })
}

/// Makes a patch fail with a conflict if the object has changed since it was `seen`.
pub(crate) fn unchanged_since(seen: &ObjectMeta) -> PatchOperation {
    add("/metadata/resourceVersion", seen.resource_version.as_deref().unwrap_or_default())
}

/// Empties `managedFields`, after which an API server no longer keeps them up for the object.
pub(crate) fn untrack_fields() -> PatchOperation {
    add(MANAGED_FIELDS, serde_json::json!([{}]))
}

/// Likewise, for an object that is sent whole.
pub(crate) fn untrack_fields_of(object: &mut Value) {
    set(object, MANAGED_FIELDS, serde_json::json!([{}]));
}

pub(crate) fn remove(path: &str) -> PatchOperation {
    PatchOperation::Remove(RemoveOperation { path: pointer(path) })
}

pub(crate) fn test(path: &str, value: impl Into<Value>) -> PatchOperation {
    PatchOperation::Test(TestOperation { path: pointer(path), value: value.into() })
}

/// All that tells one of our operations from another.
pub(crate) fn operands(operation: &PatchOperation) -> impl Hash {
    let value = match operation {
        PatchOperation::Add(AddOperation { value, .. })
        | PatchOperation::Test(TestOperation { value, .. }) => Some(value),
        _ => None,
    };
    (std::mem::discriminant(operation), operation.path().as_str(), value)
}

fn pointer(path: &str) -> PointerBuf {
    PointerBuf::parse(path).unwrap_or_default()
}

pub(crate) fn shorten(mut text: String, bytes: usize) -> String {
    if text.len() > bytes {
        text.truncate(text.floor_char_boundary(bytes));
        text.push('…');
    }
    text
}

/// As much of an object's name as leaves room for a suffix.
pub(crate) fn stem(name: &str) -> &str {
    name[..name.floor_char_boundary(200)].trim_end_matches(['.', '-'])
}

/// As `to_string`, in half the time.
pub(crate) fn text(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// Digests are stored on copies, so this function must give the same answer in every release.
pub(crate) fn digest(value: &impl Serialize) -> String {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(text(value).as_bytes());
    format!("{:x}", hasher.finish())
}

/// A fingerprint that is only compared within one process. The random seed keeps a tenant from
/// making up a job with another's.
pub(crate) fn fingerprint(value: &impl Hash) -> u64 {
    static SEED: LazyLock<foldhash::quality::RandomState> = LazyLock::new(Default::default);
    SEED.hash_one(value)
}

#[cfg(test)]
mod tests {
    #[test]
    fn digests_do_not_depend_on_key_order_or_on_the_release() {
        let value: serde_json::Value = serde_json::from_str(r#"{"b": 1, "a": [true]}"#).unwrap();
        assert_eq!(super::digest(&value), "19e8627cb75560f");
    }
}
