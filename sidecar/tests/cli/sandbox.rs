//! A folder with a market and a manifest, and the binary run inside it.

use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub const OFFERS: &str = include_str!("fixtures/offers.csv");

/// The flags for the most work per dollar, with no safety rules.
pub const FOR_WORK: &str = "--objective work-per-dollar --max-pool-share 1 --spread-replicas=false";

pub fn policy(spec: &str) -> String {
    format!("apiVersion: spotwright.io/v1alpha1\nkind: SpotPolicy\nspec: {spec}\n")
}

pub fn deployment(name: &str, replicas: i32, cpu: &str) -> String {
    format!(
        "---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {name}
spec:
  replicas: {replicas}
  template:
    spec:
      containers:
        - name: app
          resources:
            requests:
              cpu: {cpu}
              memory: 1Gi
"
    )
}

/// Holds `offers.csv`, and `web.yaml` with four 3-vCPU pods.
pub struct Sandbox(TempDir);

#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self(TempDir::new().unwrap());
        sandbox.write("offers.csv", OFFERS);
        sandbox.write("web.yaml", deployment("web", 4, "3"));
        sandbox
    }

    /// The same, with one more file.
    pub fn with(name: &str, content: impl AsRef<[u8]>) -> Self {
        let sandbox = Self::new();
        sandbox.write(name, content);
        sandbox
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), content).unwrap();
    }

    /// `words` are split at spaces.
    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_spotwright"));
        command.env_clear().current_dir(&self.0).args(words.split_whitespace());
        command
    }

    pub fn run(&self, words: &str) -> Run {
        let output = self.command(words).output().unwrap();
        Run {
            code: output.status.code().expect("no signal ends it"),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// Plans on `offers.csv`, with time enough on a loaded machine.
    pub fn plan(&self, words: &str) -> Run {
        self.run(&format!("plan --market offers.csv --timeout 10m {words}"))
    }

    /// The same, with [`FOR_WORK`].
    pub fn plan_for_work(&self, words: &str) -> Run {
        self.plan(&format!("{FOR_WORK} {words}"))
    }
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{self:?}"))
    }

    #[track_caller]
    pub fn prints(&self, text: &str) -> &Self {
        assert!(self.stdout.contains(text), "no {text:?} in:\n{}", self.stdout);
        self
    }

    #[track_caller]
    pub fn begins(&self, text: &str) -> &Self {
        assert!(self.stdout.starts_with(text), "{text:?} does not begin:\n{}", self.stdout);
        self
    }

    /// As [`Self::prints`], wherever lines are wrapped and columns padded.
    #[track_caller]
    pub fn says(&self, words: &str) -> &Self {
        let unwrapped = self.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(unwrapped.contains(words), "no {words:?} in:\n{}", self.stdout);
        self
    }

    #[track_caller]
    pub fn reports(&self, text: &str) -> &Self {
        assert!(self.stderr.contains(text), "no {text:?} in:\n{}", self.stderr);
        self
    }
}

#[track_caller]
pub fn assert_near(value: &Value, expected: f64) {
    assert!(
        (value.as_f64().unwrap() - expected).abs() < 1e-9 * expected.max(1.0),
        "{value} != {expected}"
    );
}
