//! Time and memory.

use std::env;
use std::hint::black_box;
use std::process::Command;
use std::time::Instant;

use serde_json::Value;
use spotwright_tests::figures::median;
use spotwright_tests::paper::Scenario;
use spotwright_tests::{Run, isolated, repository, spotwright_binary};

pub fn median_seconds<T>(runs: usize, mut work: impl FnMut() -> T) -> f64 {
    median((0..runs).map(|_| {
        let started = Instant::now();
        black_box(work());
        started.elapsed().as_secs_f64()
    }))
}

/// Runs the paper's method on the Ireland offers, through PuLP and CBC.
pub fn paper_seconds(scenario: Scenario) -> f64 {
    let python = env::var_os("SPOTWRIGHT_PYTHON").expect("tests/bench sets SPOTWRIGHT_PYTHON");
    let scripts = ["tests/benchmarks/bench/time_paper.py", "../shared/tools/reference.py"];
    let shape = format!("{} {} {}", scenario.pods, scenario.cpu, scenario.mem);
    let mut python = Command::new(python);
    python.args(scripts.map(|script| repository().join(script))).words(&shape);
    python.succeeds().trim().parse().unwrap()
}

/// One run of `spotwright plan`, from start to exit.
pub struct PlanRun {
    pub seconds: f64,
    pub peak_mib: f64,
    pub plan: Value,
}

impl PlanRun {
    pub fn plan(arguments: &[String]) -> Self {
        let report = tempfile::NamedTempFile::new().unwrap();
        let mut command = isolated("time");
        command.args(["--quiet", "--format=%M", "--output"]).arg(report.path());
        command.arg(spotwright_binary()).args(["plan", "-o", "json"]).args(arguments);
        let started = Instant::now();
        let output = command.run();
        let seconds = started.elapsed().as_secs_f64();
        assert!(matches!(output.code, Some(0 | 3)), "{arguments:?}: {}", output.stderr);
        let kib: f64 = std::fs::read_to_string(report.path()).unwrap().trim().parse().unwrap();
        let plan = serde_json::from_str(&output.stdout).unwrap();
        Self { seconds, peak_mib: kib / 1024.0, plan }
    }
}
