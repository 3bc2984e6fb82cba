//! Writes the CRDs and the API reference from the Rust types. Run it with `make generate`.

use std::{fmt::Write, fs, path::Path};

use anyhow::Result;
use jobferry_api::{Ground, KindState, Outcome, Readiness, Reason};
use serde_json::Value;

const NOTICE: &str = "Generated from crates/api by `make generate`. Do not edit.";

fn main() -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut page = format!(
        "<!-- {NOTICE} -->\n\n# API reference\n\nEvery kind is in `jobferry.dev/v1alpha1`. \
         Labels and annotations are in [Concepts](concepts.md#labels-and-annotations).\n"
    );
    for crd in jobferry_api::crds() {
        // The chart has its own, since Flux and others follow no link out of it.
        for directory in ["config/crd", "deploy/chart/files/crd"] {
            let file = format!("{directory}/{}_{}.yaml", crd.spec.group, crd.spec.names.plural);
            fs::write(root.join(file), format!("# {NOTICE}\n{}", serde_saphyr::to_string(&crd)?))?;
        }

        let schema = &serde_json::to_value(&crd.spec.versions)?[0]["schema"]["openAPIV3Schema"];
        let scope = if crd.spec.scope == "Cluster" { "Cluster-scoped" } else { "Namespaced" };
        writeln!(page, "\n## {}\n\n{} {scope}.\n", crd.spec.names.kind, description(schema))?;
        writeln!(page, "| Field | Type | Default | Meaning |\n| --- | --- | --- | --- |")?;
        fields(&mut page, "", schema)?;
    }
    words(&mut page, "Dispatch reasons", Reason::ALL)?;
    words(&mut page, "Attempt outcomes", Outcome::ALL)?;
    words(&mut page, "Grounds for preemption", Ground::ALL)?;
    words(&mut page, "WorkerCluster reasons", Readiness::ALL)?;
    words(&mut page, "JobKind reasons", KindState::ALL)?;
    Ok(fs::write(root.join("docs/api.md"), page)?)
}

fn fields(page: &mut String, prefix: &str, schema: &Value) -> Result<()> {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let required =
            schema["required"].as_array().is_some_and(|all| all.iter().any(|n| n == name));
        let default = match &field["default"] {
            _ if required => "required".into(),
            Value::Bool(_) | Value::Number(_) => format!("`{}`", field["default"]),
            Value::String(text) if !text.is_empty() => format!("`{text}`"),
            _ => String::new(),
        };
        let kind = field["type"].as_str().unwrap_or("string");
        writeln!(page, "| `{prefix}{name}` | {kind} | {default} | {} |", description(field))?;
        // Kubernetes documents its own types.
        if !["conditions", "taints", "tolerations"].contains(&name.as_str())
            && field["properties"]["matchExpressions"].is_null()
        {
            fields(page, &format!("{prefix}{name}."), field)?;
            fields(page, &format!("{prefix}{name}[]."), &field["items"])?;
        }
    }
    Ok(())
}

fn words(page: &mut String, title: &str, all: &[(impl std::fmt::Display, &str)]) -> Result<()> {
    writeln!(page, "\n## {title}\n\n| Word | Meaning |\n| --- | --- |")?;
    for (word, meaning) in all {
        writeln!(page, "| `{word}` | {} |", meaning.trim())?;
    }
    Ok(())
}

fn description(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().replace('\n', " ")
}
