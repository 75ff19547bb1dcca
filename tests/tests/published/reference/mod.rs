//! The generated pages under `docs/reference`. `tests/reference-pages` rewrites them.

pub mod cli;
mod crds;
mod grpc;
mod metrics;

use std::{env, fs};

use serde_json::Value;
use spotwright_tests::repository;

fn keep_current(name: &str, generate: impl FnOnce(&str) -> String) {
    let path = repository().join("docs/reference").join(name);
    let committed = fs::read_to_string(&path).unwrap_or_default();
    let current = generate(&committed);
    if env::var_os("UPDATE_REFERENCE").is_some() {
        fs::write(path, current).unwrap();
    } else {
        let advice = "is out of date; run tests/reference-pages";
        assert!(committed == current, "docs/reference/{name} {advice}");
    }
}

/// Empty for a field that is missing.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// `text` as one cell of a Markdown table.
fn cell(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ").replace('|', "\\|");
    // Every other part is code, which Markdown leaves alone.
    let escape = |(at, part): (usize, &str)| match at % 2 {
        0 => part.replace('<', "&lt;").replace('*', "\\*"),
        _ => part.to_owned(),
    };
    line.split('`').enumerate().map(escape).collect::<Vec<_>>().join("`")
}

#[test]
fn the_cli_reference_is_current() {
    keep_current("cli.md", |_| cli::page());
}

#[test]
fn the_crd_reference_is_current() {
    keep_current("crds.md", |_| crds::page());
}

#[test]
fn the_grpc_reference_is_current() {
    keep_current("grpc.md", |_| grpc::page());
}

#[test]
fn the_metrics_reference_is_current() {
    keep_current("metrics.md", metrics::page);
}
