//! JSON, time, selectors and quantities: what knows nothing of jobs.

mod conditions;
mod indexes;
pub(crate) mod json;
pub(crate) mod quantity;
pub(crate) mod selector;
pub(crate) mod time;

pub(crate) use self::conditions::{Condition, Conditions};
pub use self::indexes::Indexes;
pub use self::selector::InvalidTerm;

/// Any Kubernetes object, with all its fields, also those that our types do not know.
pub type Object = kube::core::DynamicObject;
pub(crate) type Patch = Vec<json_patch::PatchOperation>;
pub type Labels = std::collections::BTreeMap<String, String>;
