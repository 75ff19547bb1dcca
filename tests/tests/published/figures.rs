//! `tests/bench` covers every published figure.

use std::fs;
use std::process::Command;

use regex_lite::Regex;
use spotwright_tests::{Run, read_text, repository};

use crate::pages::{assert_none, pages};

#[test]
fn every_benchmark_is_run_by_tests_bench() {
    let script = read_text("tests/bench");
    let examples = fs::read_dir(repository().join("tests/benchmarks")).unwrap();
    let names = examples
        .map(|entry| entry.unwrap().path().file_stem().unwrap().to_string_lossy().into_owned());
    let forgotten = names.filter(|name| !script.contains(&format!("example {name}")));
    let run = Regex::new(r"(?m)^ +example (\w+)").unwrap();
    let exists = |name: &str| {
        let folders = ["tests/benchmarks", "tests/examples", "benchmarks-data/examples"]
            .map(|own| repository().join(own));
        folders
            .iter()
            .any(|folder| folder.join(name).exists() || folder.join(format!("{name}.rs")).exists())
    };
    let gone = run.captures_iter(&script).filter(|found| !exists(&found[1]));
    assert_none(gone.map(|found| format!("there is no example {}", &found[1])));
    assert_none(forgotten.map(|name| format!("tests/bench does not run the example {name}")));
}

#[test]
fn every_part_that_a_page_names_exists() {
    let help = Command::new(repository().join("tests/bench")).arg("--help").succeeds();
    let parts: Vec<_> =
        help.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).collect();
    let named = Regex::new(r"tests/bench ([a-z][a-z-]*)").unwrap();
    let mut faults = Vec::new();
    for page in pages() {
        for part in named.captures_iter(&page.code().join("\n")) {
            if !parts.contains(&&part[1]) {
                faults.push(format!("{}: tests/bench has no part {}", page.name(), &part[1]));
            }
        }
    }
    assert_none(faults);
}

#[test]
fn no_page_has_a_placeholder_for_its_figures() {
    let placeholder = Regex::new(r"(?m)^[A-Z_]{4,}$").unwrap();
    assert_none(pages().iter().filter_map(|page| {
        Some(format!("{}: {}", page.name(), placeholder.find(&page.text)?.as_str()))
    }));
}
