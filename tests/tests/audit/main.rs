//! `spotwright audit`: on dumps, on a real control plane, over gRPC and in Chromium.

mod applied;
mod dumps;
mod usage;

use std::process::Command;

use serde_json::Value;
use spotwright_tests::{Json, Run, Scratch, read_text, spotwright};

fn audit(words: &str) -> Command {
    let mut audit = spotwright();
    audit.arg("audit").words(words);
    audit
}

/// The objects of the example cluster.
fn example() -> Vec<Value> {
    let list: Value =
        serde_saphyr::from_str(&read_text("sidecar/server/assets/example-cluster.yaml")).unwrap();
    list["items"].items().to_vec()
}

/// A folder with `items` as `dump.json`.
fn dump(items: &[Value]) -> Scratch {
    Scratch::with(&[(
        "dump.json",
        &serde_json::json!({"kind": "List", "items": items}).to_string(),
    )])
}

fn sum(rows: &Value, field: &str) -> f64 {
    rows.items().iter().filter_map(|row| row[field].as_f64()).sum()
}

fn option<'a>(audit: &'a Value, name: &str) -> &'a Value {
    audit["options"].items().iter().find(|option| option["name"] == name).unwrap()
}
