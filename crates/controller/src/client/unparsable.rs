//! An API server stores JSON that we cannot parse: nested too deep, or with broken text or numbers
//! in a field that it does not look into. Such a part is replaced, so that it spoils no list.

use std::collections::BTreeMap;

use axum::body::Body;
use futures::{TryStreamExt, stream};
use jobferry_core::UNREADABLE;
use kube::Client;
use serde::de::DeserializeOwned;
use serde_json::{Value, value::RawValue};
use tokio::io::AsyncBufReadExt;
use tokio_util::io::StreamReader;

/// The parser's limit is 128, which leaves room for a list or a patch around the object.
const DEEPEST: usize = 100;

pub(crate) fn parse<T: DeserializeOwned>(text: &str) -> Result<T, serde_json::Error> {
    serde_json::from_str(text).or_else(|_| serde_json::from_value(with_replacements(text)?))
}

/// A client for JSON only, whose answers can always be parsed. Each is parsed twice.
pub fn tolerating(client: Client) -> Client {
    let namespace = client.default_namespace().to_owned();
    let service = tower::service_fn(move |request| {
        let client = client.clone();
        async move { client.send(request).await.map(|answer| answer.map(replace_in_lines)) }
    });
    Client::new(service, namespace)
}

/// A list is one line, and a watch has one for each event.
fn replace_in_lines(body: kube::client::Body) -> Body {
    let bytes = Body::new(body).into_data_stream().map_err(std::io::Error::other);
    let lines = StreamReader::new(bytes).split(b'\n');
    Body::from_stream(stream::try_unfold(lines, async |mut lines| {
        let line = lines.next_segment().await?.map(|line| {
            let line = String::from_utf8_lossy(&line);
            with_replacements(&line).map_or_else(|_| format!("{line}\n"), |it| format!("{it}\n"))
        });
        Ok::<_, std::io::Error>(line.map(|line| (line, lines)))
    }))
}

fn with_replacements(text: &str) -> Result<Value, serde_json::Error> {
    serde_json::from_str(text).map(|whole| readable(whole, 0))
}

fn readable(part: &RawValue, depth: usize) -> Value {
    let (text, inner) = (part.get(), |part| readable(part, depth + 1));
    let parsed = match text.as_bytes().first() {
        Some(b'{' | b'[') if depth >= DEEPEST => None,
        Some(b'{') => serde_json::from_str::<BTreeMap<String, _>>(text)
            .map(|fields| fields.into_iter().map(|(key, field)| (key, inner(field))).collect())
            .ok(),
        Some(b'[') => serde_json::from_str::<Vec<_>>(text)
            .map(|items| items.into_iter().map(inner).collect())
            .ok(),
        _ => serde_json::from_str(text).ok(),
    };
    parsed.unwrap_or_else(|| UNREADABLE.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_part_that_cannot_be_parsed_is_lost() {
        let deep = format!("{}1{}", "{\"a\":".repeat(5000), "}".repeat(5000));
        for bad in [&deep, "1e999", r#""\ud800""#, r#"{"\ud800":1}"#] {
            let list = format!(r#"{{"items":[{{"name":"bad","spec":{bad}}},{{"name":"good"}}]}}"#);
            assert!(serde_json::from_str::<Value>(&list).is_err());
            let items = &parse::<Value>(&list).unwrap()["items"];
            assert_eq!((&items[0]["name"], &items[1]["name"]), (&"bad".into(), &"good".into()));
            assert!(items[0]["spec"].to_string().contains(UNREADABLE));
            serde_json::from_str::<Value>(&items.to_string()).unwrap();
        }
    }
}
