//! Reads kubeconfigs as kubectl does: only the chosen context has to be sound. An error names the
//! place of its cause and quotes nothing, since anything in the file may be a secret.

use std::path::Path;

use base64::prelude::*;
use kube::{Config, config::Kubeconfig};
use serde_json::{Map, Value, json};

const PATHS: [&str; 4] = ["certificate-authority", "client-certificate", "client-key", "tokenFile"];

/// One file's content, and the directory that its relative paths start from.
pub(crate) struct Document<'a>(Value, Option<&'a Path>);

/// The current context of one kubeconfig, with its cluster and user and nothing else.
pub fn read_kubeconfig(bytes: &[u8]) -> Result<Kubeconfig, String> {
    select(&parse(bytes, None)?, None)
}

pub(crate) fn parse<'a>(bytes: &[u8], from: Option<&'a Path>) -> Result<Vec<Document<'a>>, String> {
    let options = serde_saphyr::options! {
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
        strict_booleans: true,
    };
    let text = encoding_rs::UTF_8.decode(bytes).0;
    let documents: Vec<Value> =
        serde_saphyr::from_multiple_with_options(&text, options).map_err(|error| {
            let place = error
                .location()
                .map(|at| format!(", at line {} column {}", at.line(), at.column()));
            format!("it is not YAML or JSON{}", place.unwrap_or_default())
        })?;
    Ok(documents.into_iter().map(|value| Document(tidy(value), from)).collect())
}

/// The first document that has a thing wins.
pub(crate) fn select(documents: &[Document], context: Option<&str>) -> Result<Kubeconfig, String> {
    let current = documents.iter().find_map(|Document(file, _)| file["current-context"].as_str());
    let name = context.or(current).ok_or("its current-context is not set")?;
    let (_, chosen) = find(documents, "context", name)?.ok_or_else(|| match context {
        Some(name) => format!("it has no context {name}"),
        None => "its current-context names no context".into(),
    })?;
    let named = |part| chosen.get(part).and_then(Value::as_str).unwrap_or_default();
    let (place, cluster) = find(documents, "cluster", named("cluster"))?
        .ok_or("its context names no known cluster")?;
    if !cluster.contains_key("server") {
        return Err(format!("its {place}.server is missing"));
    }
    let user = find(documents, "user", named("user"))?.map(|(_, user)| user).unwrap_or_default();
    let context = json!({ "cluster": name, "user": name, "namespace": chosen.get("namespace") });
    let selected = json!({
        "current-context": name,
        "contexts": [{ "name": name, "context": context }],
        "clusters": [{ "name": name, "cluster": cluster }],
        "users": [{ "name": name, "user": user }],
    });
    serde_json::from_value(selected).map_err(|_| "its context has a field of the wrong type".into())
}

/// kube takes a token file as it is, and most end in a line break.
pub(crate) fn trim_token_file(config: &mut Config) {
    let user = &mut config.auth_info;
    let token = user.token_file.as_ref().and_then(|path| std::fs::read_to_string(path).ok());
    if let Some(token) = token.filter(|token| !fits_a_header(token) && fits_a_header(token.trim()))
    {
        (user.token, user.token_file) = (Some(token.trim().into()), None);
    }
}

pub(crate) fn fits_a_header(text: &str) -> bool {
    http::HeaderValue::from_str(text).is_ok()
}

type Found = (String, Map<String, Value>);

/// The place and the checked fields of the `part` that has this name.
fn find(documents: &[Document], part: &str, name: &str) -> Result<Option<Found>, String> {
    let list = format!("{part}s");
    for Document(file, directory) in documents {
        let entries = match &file[&list] {
            Value::Null => continue,
            other => other.as_array().ok_or_else(|| format!("its {list} is not a list"))?,
        };
        let is_named = |entry: &Value| entry["name"].as_str().unwrap_or_default() == name;
        let Some(number) = entries.iter().position(is_named) else { continue };
        let place = format!("{list}[{number}].{part}");
        let mut fields = entries[number][part].as_object().cloned().unwrap_or_default();
        for (key, value) in &mut fields {
            check(part, key, value, *directory)
                .map_err(|fault| format!("its {place}.{key} {fault}"))?;
        }
        return Ok(Some((place, fields)));
    }
    Ok(None)
}

fn check(part: &str, key: &str, value: &mut Value, dir: Option<&Path>) -> Result<(), &'static str> {
    let make_absolute = |path: &mut String| {
        *path = dir.unwrap_or("".as_ref()).join(&path).to_string_lossy().into();
    };
    match (key, &mut *value) {
        ("server", Value::String(url)) if !is_url(url) => {
            return Err("is not a URL that starts with https://");
        }
        ("token" | "as" | "as-uid", Value::String(text)) if !fits_a_header(text) => {
            return Err("has a line break or a control character");
        }
        (_, Value::String(data)) if key.ends_with("-data") => {
            data.retain(|c| !c.is_ascii_whitespace());
            BASE64_STANDARD.decode(data).map_err(|_| "is not base64")?;
        }
        (_, Value::String(path)) if PATHS.contains(&key) => make_absolute(path),
        ("exec", Value::Object(exec)) => match exec.get_mut("command") {
            Some(Value::String(path)) if path.contains('/') => make_absolute(path),
            _ => {}
        },
        ("insecure-skip-tls-verify" | "disable-compression", Value::String(word)) => {
            *value =
                serde_saphyr::from_str::<bool>(word).map_err(|_| "is not true or false")?.into();
        }
        _ => {}
    }
    let alone = json!({ format!("{part}s"): [{ "name": "", part: { key: value } }] });
    let is_sound = part == "context" || serde_json::from_value::<Kubeconfig>(alone).is_ok();
    is_sound.then_some(()).ok_or("has the wrong form")
}

fn is_url(text: &str) -> bool {
    text.parse::<http::Uri>().is_ok_and(|url| matches!(url.scheme_str(), Some("http" | "https")))
}

/// To kubectl, an empty field is not set. No field is a number.
fn tidy(value: Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(key, field)| !field.is_null() && (*field != "" || key == "value"))
            .map(|(key, field)| if key == "extensions" { (key, field) } else { (key, tidy(field)) })
            .collect(),
        Value::Array(items) => items.into_iter().map(tidy).collect(),
        Value::Number(number) => number.to_string().into(),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOUND: &str = "
current-context: c
contexts:
- {name: broken, context: {cluster: [], user: 7}}
- {name: c, context: {cluster: k, user: u, namespace: ''}}
clusters:
- name: k
  cluster:
    server: https://127.0.0.1:1
    proxy-url: ''
    certificate-authority: ''
    certificate-authority-data: |
      aHVu
      dGVy
users:
- {name: other, user: {exec: nonsense, token: [1]}}
- {name: u, user: {token: hunter2, client-key-data: '', exec: null}}
";

    #[test]
    fn what_kubectl_takes_is_taken() {
        let utf16 =
            "\u{feff}".encode_utf16().chain(SOUND.encode_utf16()).flat_map(u16::to_le_bytes);
        for bytes in [SOUND.into(), SOUND.replace('\n', "\r\n").into_bytes(), utf16.collect()] {
            let mut kubeconfig = read_kubeconfig(&bytes).unwrap();
            let cluster = kubeconfig.clusters.remove(0).cluster.unwrap();
            assert_eq!(cluster.certificate_authority_data.unwrap(), "aHVudGVy");
            assert_eq!((cluster.proxy_url, cluster.certificate_authority), (None, None));
            assert!(kubeconfig.auth_infos.remove(0).auth_info.unwrap().token.is_some());
        }
    }

    #[test]
    fn a_refusal_names_the_place_and_quotes_nothing() {
        for (sound, faulty, place) in [
            ("token: hunter2", "token: \"hunter2\\n\"", "users[1].user.token has a line break"),
            ("token: hunter2", "token: [hunter2]", "users[1].user.token has the wrong form"),
            ("https://127", "127", "clusters[0].cluster.server is not a URL"),
            ("server:", "sever:", "clusters[0].cluster.server is missing"),
            ("aHVu", "hunter2!", "certificate-authority-data is not base64"),
            ("user: {token", "user: {{token", "at line 17"),
        ] {
            let error = read_kubeconfig(SOUND.replace(sound, faulty).as_bytes()).unwrap_err();
            assert!(error.contains(place) && !error.contains("hunter2"), "{error}");
        }
    }
}
