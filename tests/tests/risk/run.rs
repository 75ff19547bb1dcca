//! Runs `spotwright risk`.

use std::path::Path;
use std::process::Output;

use serde_json::Value;
use spotwright_tests::spotwright;

/// `words` are split at spaces, and name files in `folder`.
pub fn risk(folder: &Path, words: &str) -> Output {
    spotwright().current_dir(folder).arg("risk").args(words.split(' ')).output().unwrap()
}

#[track_caller]
pub fn report(folder: &Path, words: &str) -> Value {
    let output = risk(folder, &format!("{words} -o json"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// The message of a run that must end as bad input.
#[track_caller]
pub fn refusal(folder: &Path, words: &str) -> String {
    let output = risk(folder, words);
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(2), "{message}");
    message
}
