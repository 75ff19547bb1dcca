//! The alerts and the dashboard.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use spotwright_tests::cluster::Chart;
use spotwright_tests::{Json, Run, Server, repository, temporary_file, tool};

fn file(name: &str) -> String {
    fs::read_to_string(Chart::path().join("files").join(name)).unwrap()
}

fn promtool(command: &str, rules: &Path) {
    Command::new(tool("promtool")).args([command, "rules"]).arg(rules).succeeds();
}

/// Checks the names in the alerts and the dashboard against a leader that has something to report for each.
pub fn assert_every_metric_is_exported(spotwright: &Server) {
    let queries = file("alerts.yaml") + &file("dashboard.json");
    let words = queries.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let used: BTreeSet<&str> = words.filter(|word| word.starts_with("spotwright_")).collect();
    let scrape = spotwright.get("/metrics").1;
    let exported: BTreeSet<&str> =
        scrape.lines().filter_map(|line| line.split(['{', ' ']).next()).collect();
    let missing: Vec<_> = used.difference(&exported).collect();
    assert!(!used.is_empty() && missing.is_empty(), "{missing:?} are not among {exported:?}");
}

#[test]
fn each_alert_fires_on_its_fault_and_none_on_a_healthy_cluster() {
    let cases = repository().join("tests/tests/deploy/alert_cases.yaml");
    promtool("test", &cases);
    let alerts: Value = serde_saphyr::from_str(&file("alerts.yaml")).unwrap();
    for rule in alerts["groups"][0]["rules"].items() {
        let name = rule["alert"].text();
        assert!(fs::read_to_string(&cases).unwrap().contains(name), "{name} has no case");
    }
}

#[test]
fn the_dashboards_queries_are_valid_promql() {
    let dashboard: Value = serde_json::from_str(&file("dashboard.json")).unwrap();
    let targets = dashboard["panels"].items().iter().flat_map(|panel| panel["targets"].items());
    let rules: Vec<Value> = targets
        .map(|target| target["expr"].text().replace("$__rate_interval", "5m"))
        .map(|query| json!({"record": "panel", "expr": query}))
        .collect();
    assert!(!rules.is_empty());
    let file =
        temporary_file(json!({"groups": [{"name": "dashboard", "rules": rules}]}).to_string());
    promtool("check", file.path());
}
