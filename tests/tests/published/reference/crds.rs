//! The custom resources, from the chart's CRDs.

use serde_json::Value;
use spotwright_tests::cluster::Chart;
use spotwright_tests::{Json, read_text};

use super::{cell, text};
use crate::sources::files;

pub fn page() -> String {
    let mut page = "# Custom resource reference\n\nThe [chart's CRDs](../../deploy/helm/spotwright/crds), written here by \
        `tests/reference-pages`. [Policy](../policy.md), [the controller](../controller.md) and \
        [scaling](../scaling.md) explain them.\n"
        .to_owned();
    for path in files(&Chart::path().join("crds"), "yaml") {
        let crd: Value = serde_saphyr::from_str(&read_text(path)).unwrap();
        let spec = &crd["spec"];
        for version in spec["versions"].items() {
            let schema = &version["schema"]["openAPIV3Schema"];
            page += &format!(
                "\n## {}\n\n`{}/{}`, {}. {}\n\n| Field | Type | Default | Meaning |\n|---|---|---|---|\n",
                text(&spec["names"]["kind"]),
                text(&spec["group"]),
                text(&version["name"]),
                if spec["scope"] == "Cluster" { "cluster-wide" } else { "namespaced" },
                cell(text(&schema["description"])),
            );
            add_fields(&mut page, "", schema);
        }
    }
    page
}

fn add_fields(page: &mut String, prefix: &str, schema: &Value) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let required =
            schema["required"].as_array().is_some_and(|names| names.iter().any(|n| n == name));
        let default = match &field["default"] {
            Value::Null if required && !prefix.starts_with("status") => "required".into(),
            Value::Null | Value::Object(_) => String::new(),
            Value::String(value) if !value.is_empty() => format!("`{value}`"),
            value => format!("`{value}`"),
        };
        let meaning = cell(text(&field["description"]));
        *page += &format!("| `{prefix}{name}` | {} | {default} | {meaning} |\n", kind(field));
        add_fields(page, &format!("{prefix}{name}."), field);
        add_fields(page, &format!("{prefix}{name}[]."), &field["items"]);
    }
}

fn kind(field: &Value) -> String {
    if let Some(choices) = field["enum"].as_array() {
        let choices = choices.iter().filter_map(Value::as_str).map(|choice| format!("`{choice}`"));
        return choices.collect::<Vec<_>>().join(" or ");
    }
    match text(&field["type"]) {
        "array" => format!("list of {}", kind(&field["items"])),
        "object" if field["additionalProperties"].is_object() => {
            format!("map of {}", kind(&field["additionalProperties"]))
        }
        "" => "integer or string".into(),
        plain => plain.into(),
    }
}
