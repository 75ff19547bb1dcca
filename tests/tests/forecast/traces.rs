//! The binary on one trace.

use std::path::Path;
use std::process::Command;

use serde_json::Value;
use spotwright_tests::{Run, csv_rows, spotwright, temporary_file};
use tempfile::NamedTempFile;

pub const NASA: &str = "traces/nasa_http_1995_07.csv.gz";
pub const WORLD_CUP: &str = "traces/worldcup98_0524_0626.csv";
pub const TWITTER: &str = "traces/twitter_stream_2021_a.csv";

/// `words` are split at spaces.
pub fn command(words: &str, trace: &Path) -> Command {
    let mut command = spotwright();
    command.words(words).arg(trace);
    command
}

#[track_caller]
pub fn json(words: &str, trace: &Path) -> Value {
    command(words, trace).words("-o json").json()
}

/// A trace of `values`, `step` seconds apart.
pub fn trace(step: usize, values: impl IntoIterator<Item = f64>) -> NamedTempFile {
    let rows = values.into_iter().enumerate().map(|(at, value)| format!("{},{value}\n", at * step));
    temporary_file(format!("timestamp,requests\n{}", rows.collect::<String>()))
}

/// The values of a clean trace, read without the product.
pub fn values(path: &Path) -> Vec<f64> {
    csv_rows::<(String, f64)>(path).into_iter().map(|(_, value)| value).collect()
}
