//! Clocks, memory and tables.

use std::env;
use std::hint::black_box;
use std::process::Command;
use std::time::Instant;

use serde_json::Value;
use spotwright_tests::paper::Scenario;
use spotwright_tests::{repository, spotwright};

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    match values.len() {
        0 => f64::NAN,
        n => f64::midpoint(values[(n - 1) / 2], values[n / 2]),
    }
}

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
    let output = Command::new(python)
        .arg(repository().join("tests/benchmarks/bench/time_paper.py"))
        .arg(repository().join("../shared/tools/reference.py"))
        .args([scenario.pods.into(), scenario.cpu, scenario.mem].map(|n| n.to_string()))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().parse().unwrap()
}

/// One run of `spotwright plan`, from start to exit.
pub struct Process {
    pub seconds: f64,
    pub peak_mib: f64,
    pub plan: Value,
}

impl Process {
    pub fn plan(arguments: &[String]) -> Self {
        let sealed = spotwright();
        let report = tempfile::NamedTempFile::new().unwrap();
        let mut command = Command::new("time");
        command.args(["--quiet", "--format=%M", "--output"]).arg(report.path());
        command.arg(sealed.get_program()).args(["plan", "-o", "json"]).args(arguments);
        command
            .env_clear()
            .envs(sealed.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let started = Instant::now();
        let output = command.output().expect("GNU time is installed");
        let seconds = started.elapsed().as_secs_f64();
        let printed_a_plan = matches!(output.status.code(), Some(0 | 3));
        assert!(printed_a_plan, "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        let kib: f64 = std::fs::read_to_string(report.path()).unwrap().trim().parse().unwrap();
        Self {
            seconds,
            peak_mib: kib / 1024.0,
            plan: serde_json::from_slice(&output.stdout).unwrap(),
        }
    }
}

pub fn table(title: &str, columns: &[&str]) {
    println!("\n### {title}\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}
