//! Tells which version of which object a text has, and reads no further than that.

use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, Visitor};

#[derive(Debug, PartialEq)]
pub(crate) struct Identity<'a> {
    pub uid: &'a str,
    pub resource_version: &'a str,
}

impl<'a> Identity<'a> {
    /// From the metadata that these `keys` lead to.
    pub(crate) fn at(keys: &[&str], text: &'a str) -> Option<Self> {
        let mut found = None;
        // An error is the only way to leave the parser early.
        let _ = Search { keys, found: &mut found }
            .deserialize(&mut serde_json::Deserializer::from_str(text));
        found
    }
}

struct Search<'a, 'text> {
    keys: &'a [&'a str],
    found: &'a mut Option<Identity<'text>>,
}

impl<'text> DeserializeSeed<'text> for Search<'_, 'text> {
    type Value = ();

    fn deserialize<D: serde::Deserializer<'text>>(self, text: D) -> Result<(), D::Error> {
        text.deserialize_map(self)
    }
}

impl<'text> Visitor<'text> for Search<'_, 'text> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a Kubernetes object")
    }

    fn visit_map<A: MapAccess<'text>>(self, mut fields: A) -> Result<(), A::Error> {
        let (mut uid, mut version) = (None, None);
        while let Some(key) = fields.next_key::<&str>()? {
            match (self.keys, key) {
                ([next, keys @ ..], _) if *next == key => {
                    return fields.next_value_seed(Search { keys, ..self });
                }
                ([], "uid") => uid = fields.next_value()?,
                ([], "resourceVersion") => version = fields.next_value()?,
                _ => _ = fields.next_value::<IgnoredAny>()?,
            }
            if let Some((uid, resource_version)) = uid.zip(version) {
                *self.found = Some(Identity { uid, resource_version });
                break;
            }
        }
        Err(A::Error::custom(""))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_objects_own_fields_count_and_the_rest_is_not_read() {
        let event = r#"{"uid":"x","object":{"spec":{"uid":"x"},"metadata":
            {"annotations":{"resourceVersion":"9"},"resourceVersion":"1","uid":"a", unread"#;
        let identity = Identity { uid: "a", resource_version: "1" };
        assert_eq!(Identity::at(&["object", "metadata"], event), Some(identity));
        assert_eq!(Identity::at(&["object", "spec"], event), None);
        assert_eq!(Identity::at(&["metadata"], event), None);
    }
}
