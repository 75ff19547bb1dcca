//! The metrics, from where the source registers them.
//!
//! A scrape would not do, since most series appear only in a cluster and after some event. The source gives
//! names and meanings. Types and labels are written on the page, and are carried over from it.

use std::collections::BTreeMap;

use regex_lite::Regex;
use spotwright_tests::{Server, read_text};

use super::cell;
use crate::sources::product;

const UNWRITTEN: &str = "| WRITE THE TYPE | AND THE LABELS ";

/// Each name that is followed by its help: a sentence, or the last variable called `help`.
fn registered() -> BTreeMap<String, String> {
    let metric =
        Regex::new(r#""([a-z][a-z0-9_]+)",\s*(?:"([A-Z0-9][^"]* [^"]*)"|help\b)"#).unwrap();
    let help = Regex::new(r#"let help =\s*"([^"]+)""#).unwrap();
    let mut metrics = BTreeMap::new();
    for (_, text) in product().iter().filter(|(_, text)| text.contains("prometheus_client")) {
        let code = text.split("#[cfg(test)]\nmod tests").next().unwrap();
        for found in metric.captures_iter(code) {
            let before = &code[..found.get(0).unwrap().start()];
            let meaning = found.get(2).or_else(|| help.captures_iter(before).last()?.get(1));
            metrics.insert(found[1].to_owned(), cell(meaning.unwrap().as_str()));
        }
    }
    metrics
}

pub fn page(committed: &str) -> String {
    let mut page = "# Metrics reference\n\n`serve` exports these at `/metrics` on its HTTP port. Each name begins with \
        `spotwright_`. Those of the controller and the agents appear only with `--cluster`, and those of the live \
        market only with `--live`. [Operations](../operations.md) says which to watch.\n\n\
        `tests/reference-pages` writes the names and meanings from the source. Types and labels are edited here.\n\n\
        | Metric | Type | Labels | Meaning |\n|---|---|---|---|\n"
        .to_owned();
    for (name, meaning) in registered() {
        let row = Regex::new(&format!(
            r"(?m)^\| `{name}(?:_total)?` (\| (counter|gauge|histogram) \|[^|]*)\|"
        ))
        .unwrap();
        let written = row.captures(committed);
        let suffix =
            if written.as_ref().is_some_and(|row| &row[2] == "counter") { "_total" } else { "" };
        let written = written.as_ref().map_or(UNWRITTEN, |row| &row[1]);
        page += &format!("| `{name}{suffix}` {written}| {meaning} |\n");
    }
    page
}

#[test]
fn every_metric_has_its_type_and_labels() {
    let page = read_text("docs/reference/metrics.md");
    assert!(!page.contains(UNWRITTEN), "fill in the new rows of docs/reference/metrics.md");

    let scrape = Server::start(&[]).get("/metrics").1;
    let exported: Vec<_> = scrape
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE spotwright_")?.split_once(' '))
        .collect();
    assert!(!exported.is_empty());
    for (name, kind) in exported {
        let suffix = if kind == "counter" { "_total" } else { "" };
        assert!(page.contains(&format!("| `{name}{suffix}` | {kind} |")), "{name} is a {kind}");
    }
}
