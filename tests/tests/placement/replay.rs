//! `spotwright replay placement`. The published figures take more seeds than these tests.

use std::path::Path;

use serde_json::Value;
use spotwright_tests::{Json, Run, shared_data, spotwright, temporary_file};

fn replay(trace: &Path, flags: &[&str]) -> Value {
    spotwright().words("replay placement -o=json").arg(trace).args(flags).json()
}

fn spreads(report: &Value) -> [f64; 3] {
    ["default", "current-load", "spotwright"].map(|name| {
        let mut strategies = report["strategies"].items().iter();
        strategies.find(|row| row["name"] == name).unwrap()["meanSpreadPoints"].number()
    })
}

/// Two hours of `count` workloads, where workload `n` uses `cpu(n)`.
fn steady_trace(count: u32, cpu: fn(u32) -> u32) -> tempfile::NamedTempFile {
    let rows = (0..count)
        .flat_map(|n| (0..24).map(move |step| format!("w{n},{},{},1,100,2\n", step * 300, cpu(n))));
    let header = "workload,timestamp,cpu,memory,cpu_request,memory_request\n";
    temporary_file(rows.fold(header.to_owned(), |text, row| text + &row))
}

#[test]
#[ignore = "needs ../shared/data"]
fn more_than_halves_the_spread_on_both_real_traces() {
    for name in ["bitbrains_200vm_7d", "borg2011_job_usage_10d"] {
        let trace = shared_data(&format!("traces/{name}.csv.gz"));
        let report = replay(&trace, &["--nodes=3", "--seeds=3"]);
        let [default, current_load, spotwright] = spreads(&report);
        assert!(spotwright < 0.5 * default.min(current_load), "{name}: {report}");
        let error = report["forecastErrors"][0]["errorPercent"].number();
        assert!(error > 0.5 && error < 12.0, "{name}: {report}");
    }
}

#[test]
fn the_default_scheduler_is_even_when_requests_tell_the_truth() {
    let trace = steady_trace(90, |_| 50);
    let report = replay(trace.path(), &["--nodes=3"]);
    assert!(spreads(&report)[0] < 1e-9, "{report}");
    assert!((report["meanCpuLoadPercent"].number() - 35.0).abs() < 1e-6, "{report}");
}

#[test]
fn repeats_itself_and_survives_idle_traces_and_any_size() {
    let trace = steady_trace(7, |n| n * n);
    assert_eq!(replay(trace.path(), &["--seeds=2"]), replay(trace.path(), &["--seeds=2"]));
    assert!(spreads(&replay(trace.path(), &["--nodes=120", "--pod-lifetime=3h"]))[0] > 0.0);
    assert_eq!(spreads(&replay(trace.path(), &["--nodes=1"])), [0.0; 3]);
    assert_eq!(spreads(&replay(steady_trace(1, |_| 0).path(), &["--requests=peak"])), [0.0; 3]);
}
