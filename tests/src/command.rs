//! Runs the binary and other programs to their end.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::{repository, tool};

/// The built `spotwright`. `SPOTWRIGHT_BINARY` names another build, such as a release one for benchmarks.
pub fn spotwright_binary() -> PathBuf {
    let target =
        env::var_os("CARGO_TARGET_DIR").map_or_else(|| repository().join("target"), PathBuf::from);
    let binary = env::var_os("SPOTWRIGHT_BINARY")
        .map_or_else(|| target.join("debug/spotwright"), PathBuf::from);
    assert!(binary.exists(), "{} is missing; run `cargo build -p spotwright`", binary.display());
    binary.canonicalize().expect("the path resolves")
}

/// The binary, [`isolated`].
pub fn spotwright() -> Command {
    isolated(spotwright_binary())
}

/// A program that is cut off from the user's own kubeconfig and AWS settings.
pub fn isolated(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    let files = ["KUBECONFIG", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"];
    command.env_clear().envs(files.map(|variable| (variable, "/dev/null")));
    command.env("AWS_EC2_METADATA_DISABLED", "true");
    command
}

/// A script that stops at its first failure, with `folder` as its home and the installed tools on its path.
pub fn bash(script: &str, folder: &Path, first_on_path: Option<&Path>) -> Command {
    let (tools, inherited) = (tool("helm"), env::var_os("PATH").expect("there is a PATH"));
    let own = first_on_path.into_iter().chain(tools.parent()).map(PathBuf::from);
    let path =
        env::join_paths(own.chain(env::split_paths(&inherited))).expect("no folder has a colon");
    let mut bash = isolated("bash");
    bash.args(["-eo", "pipefail", "-c", script]).current_dir(folder);
    bash.env("PATH", path).env("HOME", folder);
    bash
}

/// `--NAME=PATH`.
pub fn flag(name: &str, path: impl AsRef<Path>) -> String {
    format!("--{name}={}", path.as_ref().display())
}

/// How a program ended, and what it printed.
#[derive(Debug)]
pub struct Finished {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        self.code == Some(0)
    }
}

/// Runs a [`Command`]. Methods that expect an outcome panic on any other, with all that it printed.
pub trait Run {
    /// Adds arguments, which are split at spaces.
    fn words(&mut self, line: &str) -> &mut Self;

    fn run(&mut self) -> Finished;

    #[track_caller]
    fn exits(&mut self, code: i32) -> Finished {
        let finished = self.run();
        assert_eq!(finished.code, Some(code), "{}{}", finished.stdout, finished.stderr);
        finished
    }

    /// Returns its standard output.
    #[track_caller]
    fn succeeds(&mut self) -> String {
        self.exits(0).stdout
    }

    /// Succeeds, and prints JSON.
    #[track_caller]
    fn json(&mut self) -> Value {
        serde_json::from_str(&self.succeeds()).expect("it prints JSON")
    }

    /// Exits with `code`, and has `message` in its standard error.
    #[track_caller]
    fn fails(&mut self, code: i32, message: &str) {
        let stderr = self.exits(code).stderr;
        assert!(stderr.contains(message), "no {message:?} in {stderr}");
    }

    /// Fails as `spotwright` does on bad usage or input.
    #[track_caller]
    fn refuses(&mut self, message: &str) {
        self.fails(2, message);
    }
}

impl Run for Command {
    fn words(&mut self, line: &str) -> &mut Self {
        self.args(line.split_whitespace())
    }

    fn run(&mut self) -> Finished {
        let output = self.output().unwrap_or_else(|error| panic!("cannot run {self:?}: {error}"));
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8(bytes).expect("it prints UTF-8"));
        Finished { code: output.status.code(), stdout, stderr }
    }
}
