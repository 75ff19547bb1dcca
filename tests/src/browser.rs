//! Runs the Chromium tests in `tests/browser`.

use std::process::Command;

use crate::{repository, spotwright, tool};

/// Runs `tests/browser/FILE` with `variables` and `SPOTWRIGHT_BINARY` set, and fails if any test in it does.
#[track_caller]
pub fn browser_tests(file: &str, variables: &[(&str, &str)]) {
    let output = Command::new(tool("node"))
        .arg("--test-reporter=spec")
        .arg(repository().join("tests/browser").join(file))
        .env("SPOTWRIGHT_BINARY", spotwright().get_program())
        .envs(variables.iter().copied())
        .output()
        .expect("node starts");
    let [report, errors] = [&output.stdout, &output.stderr].map(|b| String::from_utf8_lossy(b));
    println!("{report}{errors}");
    assert!(output.status.success(), "{file} failed");
}
