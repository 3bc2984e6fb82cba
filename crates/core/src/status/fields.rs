//! Sets the parts of a status.

use serde_json::Value;

use crate::util::json;

/// Null removes the field.
pub(super) fn set(status: &mut Value, field: &str, value: Value) {
    if let Some(fields) = status.as_object_mut() {
        match value {
            Value::Null => fields.remove(field),
            value => fields.insert(field.into(), value),
        };
    }
}

/// In place of the one of its type, if there is one.
pub(super) fn set_condition(status: &mut Value, condition: Value) {
    let mut conditions = json::items(&status["conditions"]).to_vec();
    match conditions.iter_mut().find(|known| known["type"] == condition["type"]) {
        Some(known) => *known = condition,
        None => conditions.push(condition),
    }
    set(status, "conditions", conditions.into());
}
