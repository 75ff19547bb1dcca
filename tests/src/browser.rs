//! Runs the Chromium tests in `tests/browser`.

use std::process::Command;

use crate::{Run, repository, spotwright_binary, tool};

/// Runs `tests/browser/FILE` with `variables` and `SPOTWRIGHT_BINARY` set, and fails if any test in it does.
#[track_caller]
pub fn browser_tests(file: &str, variables: &[(&str, &str)]) {
    let mut node = Command::new(tool("node"));
    node.arg("--test-reporter=spec").arg(repository().join("tests/browser").join(file));
    node.env("SPOTWRIGHT_BINARY", spotwright_binary()).envs(variables.iter().copied());
    println!("{}", node.succeeds());
}
