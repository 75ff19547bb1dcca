//! The binary on one trace.

use std::path::Path;
use std::process::Output;

use serde_json::Value;
use spotwright_tests::{csv_rows, spotwright};
use tempfile::NamedTempFile;

pub const NASA: &str = "traces/nasa_http_1995_07.csv.gz";
pub const WORLD_CUP: &str = "traces/worldcup98_0524_0626.csv";
pub const TWITTER: &str = "traces/twitter_stream_2021_a.csv";

/// `words` are split at spaces.
pub fn run(words: &str, trace: &Path) -> Output {
    spotwright().args(words.split_whitespace()).arg(trace).output().unwrap()
}

#[track_caller]
pub fn json(words: &str, trace: &Path) -> Value {
    parsed(&run(&format!("{words} -o json"), trace))
}

#[track_caller]
pub fn parsed(output: &Output) -> Value {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[track_caller]
pub fn assert_refused(output: &Output, message: &str) {
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(2) && stderr.contains(message),
        "no {message:?} in {stderr}"
    );
}

pub fn file(content: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    file
}

/// A trace of `values`, `step` seconds apart.
pub fn trace(step: usize, values: impl IntoIterator<Item = f64>) -> NamedTempFile {
    let rows = values.into_iter().enumerate().map(|(at, value)| format!("{},{value}\n", at * step));
    file(format!("timestamp,requests\n{}", rows.collect::<String>()))
}

/// The values of a clean trace, read without the product.
pub fn values(path: &Path) -> Vec<f64> {
    csv_rows::<(String, f64)>(path).into_iter().map(|(_, value)| value).collect()
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}
