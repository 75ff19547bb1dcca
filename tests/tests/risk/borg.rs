//! Training on Google's traces, against XGBoost's figures for the same settings and splits.

use serde_json::Value;
use spotwright_tests::{Json, Run, shared_data, spotwright};

/// `words` start with the name of a trace.
fn train(words: &str) -> Value {
    spotwright().current_dir(shared_data("traces")).words("risk train -o json").words(words).json()
}

/// The reference's test rows, their base rate and its AUCPR.
#[track_caller]
fn assert_matches(scores: &Value, (rows, base_rate, aucpr): (f64, f64, f64)) {
    let figure = |name: &str| scores[name].number();
    assert!((figure("rows") / rows - 1.0).abs() < 0.001, "another split: {} rows", figure("rows"));
    assert!((figure("baseRate") - base_rate).abs() < 0.001, "base rate {}", figure("baseRate"));
    assert!(figure("aucpr") >= 0.95 * aucpr, "AUCPR {}", figure("aucpr"));
    assert!(figure("aucpr") < aucpr + 0.1, "AUCPR {} suggests a leak", figure("aucpr"));
}

#[test]
#[ignore = "needs ../shared/data"]
fn reaches_xgboosts_aucpr_on_borg_2011() {
    let report = train("borg2011_task_runs.csv.gz --horizon 30m --split-at 1191004");
    assert_matches(&report["failure"][0]["allJobs"], (33_791.0, 0.046, 0.557));
    assert_matches(&report["failure"][0]["unseenJobs"], (26_888.0, 0.034, 0.139));
    assert!(report["validFor"].text().contains("not for your cluster"));
}

#[test]
#[ignore = "needs ../shared/data"]
fn reaches_xgboosts_aucpr_on_borg_2019() {
    let report = train("borg2019_sample_cells1-6.csv.gz");
    assert_eq!(report["splitAt"], 1_537_764.0);
    assert_matches(&report["failure"][0]["allJobs"], (30_155.0, 0.464, 0.750));
    assert_matches(&report["failure"][0]["unseenJobs"], (22_499.0, 0.361, 0.496));
}
