//! Patches one edited field of a copy, and leaves alone what the worker has added inside it.

use std::collections::BTreeSet;

use serde_json::Value;

use super::applied;
use crate::util::{Patch, json};

/// One field in its four forms.
#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    /// Its digests, as it was last sent.
    pub sent: Option<&'a Value>,
    /// In the origin.
    pub written: Option<&'a Value>,
    /// With the worker's overrides and our labels.
    pub wanted: &'a Value,
    /// In the copy, with the worker's defaults.
    pub held: Option<&'a Value>,
}

impl Field<'_> {
    /// Goes as deep as the four forms allow, so that what the worker has added stays.
    pub(super) fn patch(self, path: &str, patch: &mut Patch) {
        use Value::{Array, Object};
        match (self.sent, self.written, self.held) {
            (Some(sent), Some(written), _) if applied::is_unchanged(sent, written) => {}
            (Some(Object(sent)), Some(Object(written)), Some(Object(held))) => {
                for key in sent.keys().chain(written.keys()).collect::<BTreeSet<_>>() {
                    let (sent, written, held) = (sent.get(key), written.get(key), held.get(key));
                    let path = json::child(path, key);
                    match self.wanted.get(key) {
                        Some(wanted) => Field { sent, written, wanted, held }.patch(&path, patch),
                        None => patch.extend(held.map(|_| json::remove(&path))),
                    }
                }
            }
            (Some(Array(sent)), Some(Array(written)), Some(Array(held)))
                if let Some(places) = places(sent, written, json::items(self.wanted), held) =>
            {
                for (number, place) in places.into_iter().enumerate() {
                    let (sent, written) = (sent.get(number), written.get(number));
                    Field { sent, written, wanted: &self.wanted[number], held: held.get(place) }
                        .patch(&format!("{path}/{place}"), patch);
                }
            }
            _ => patch.push(json::add(path, self.wanted.clone())),
        }
    }
}

/// Where each item of a list is in the copy, if the list has kept its items. A webhook may have put
/// others among them.
fn places(sent: &[Value], own: &[Value], wanted: &[Value], held: &[Value]) -> Option<Vec<usize>> {
    if sent.len() != own.len() || wanted.len() != own.len() {
        return None;
    }
    let place = |(number, (sent, item)): (usize, (&Value, &Value))| match item.get("name") {
        Some(name) if applied::is_unchanged(&sent["name"], name) => {
            held.iter().position(|held| held["name"] == *name)
        }
        Some(_) => None,
        None => (held.len() == own.len()).then_some(number),
    };
    sent.iter().zip(own).enumerate().map(place).collect()
}
