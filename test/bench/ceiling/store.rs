//! One cluster's objects in memory, and its watches. Nothing is validated, admitted or persisted.

use std::collections::{BTreeMap, HashMap};

use axum::body::Bytes;
use jobferry_testbed::text;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::load::now;

pub(super) struct Store {
    name: String,
    version: u64,
    /// By plural.
    resources: HashMap<String, Resource>,
}

#[derive(Default)]
struct Resource {
    /// By namespace and name.
    objects: BTreeMap<(String, String), Value>,
    watches: Vec<(Option<String>, mpsc::UnboundedSender<Bytes>)>,
    /// The first object's `managedFields`. Every object is sent with them, for their bulk, until a
    /// write has emptied its own.
    managed_fields: String,
}

impl Store {
    pub(super) fn new(name: &str) -> Self {
        Self { name: name.into(), version: 1, resources: HashMap::new() }
    }

    pub(super) fn get(&self, plural: &str, namespace: &str, name: &str) -> Option<&Value> {
        self.resources.get(plural)?.objects.get(&(namespace.into(), name.into()))
    }

    /// Tells no watch.
    pub(super) fn take(&mut self, plural: &str, namespace: &str, name: &str) -> Option<Value> {
        self.resources.get_mut(plural)?.objects.remove(&(namespace.into(), name.into()))
    }

    /// Creates or replaces it, and gives its text.
    pub(super) fn put(&mut self, plural: &str, namespace: &str, mut object: Value) -> Bytes {
        self.version += 1;
        let (metadata, version) = (&mut object["metadata"], self.version);
        metadata["resourceVersion"] = version.to_string().into();
        if metadata["uid"].is_null() {
            metadata["uid"] = format!("{version:08x}-0000-4000-8000-{:0>12}", self.name).into();
            (metadata["creationTimestamp"], metadata["generation"]) = (now().into(), 1.into());
            if !namespace.is_empty() {
                metadata["namespace"] = namespace.into();
            }
        }
        let resource = self.resources.entry(plural.into()).or_default();
        if resource.managed_fields.is_empty() {
            let entry = json!([{ "manager": "jobferry", "operation": "Update", "fieldsV1": fields(&object) }]);
            resource.managed_fields = format!(r#""metadata":{{"managedFields":{entry},"#);
        }
        let (event, range) = resource.event(&object);
        let is_gone = |(only, watch): &(Option<String>, mpsc::UnboundedSender<Bytes>)| {
            only.as_ref().is_none_or(|it| it == namespace) && watch.send(event.clone()).is_err()
        };
        resource.watches.retain(|watch| !is_gone(watch));
        resource
            .objects
            .insert((namespace.into(), text(&object["metadata"]["name"]).into()), object);
        event.slice(range)
    }

    pub(super) fn list(&self, plural: Option<&str>, namespace: Option<&str>) -> Bytes {
        let resource = plural.and_then(|plural| self.resources.get(plural));
        let items = Vec::from_iter(resource.into_iter().flat_map(|it| it.within(namespace)));
        json!({ "metadata": { "resourceVersion": self.version.to_string() }, "items": items })
            .to_string()
            .into()
    }

    pub(super) fn watch(
        &mut self,
        plural: &str,
        namespace: Option<&str>,
        since: u64,
    ) -> mpsc::UnboundedReceiver<Bytes> {
        let (resource, (watch, events)) =
            (self.resources.entry(plural.into()).or_default(), mpsc::unbounded_channel());
        let is_news = |it: &&Value| {
            text(&it["metadata"]["resourceVersion"]).parse().is_ok_and(|it: u64| it > since)
        };
        resource
            .within(namespace)
            .filter(is_news)
            .for_each(|it| _ = watch.send(resource.event(it).0));
        resource.watches.push((namespace.map(Into::into), watch));
        events
    }
}

impl Resource {
    fn within(&self, namespace: Option<&str>) -> impl Iterator<Item = &Value> {
        self.objects
            .iter()
            .filter(move |(key, _)| namespace.is_none_or(|it| it == key.0))
            .map(|it| it.1)
    }

    /// With the place of the object in it.
    fn event(&self, object: &Value) -> (Bytes, std::ops::Range<usize>) {
        const START: &str = r#"{"type":"MODIFIED","object":"#;
        let text = serde_json::to_string(object).unwrap();
        let ((before, after), between) = match text.split_once(r#""managedFields":[{}],"#) {
            Some(parts) => (parts, ""),
            None => (text.split_once(r#""metadata":{"#).unwrap(), &*self.managed_fields),
        };
        let event = [START, before, between, after, "}\n"].concat();
        let end = event.len() - 2;
        (event.into(), START.len()..end)
    }
}

fn fields(value: &Value) -> Value {
    let fields_of = |(key, field): (&String, &Value)| (format!("f:{key}"), fields(field));
    match value {
        Value::Array(items) => {
            items.iter().enumerate().map(|(n, it)| (format!("k:{n}"), fields(it))).collect()
        }
        other => other.as_object().into_iter().flatten().map(fields_of).collect(),
    }
}
