//! Traces from a real Prometheus.

use spotwright_tests::cluster::Prometheus;
use spotwright_tests::spotwright;

use crate::run::{assert_refused, number, parsed};

#[test]
fn a_live_query_may_be_longer_than_prometheus_answers_at_once() {
    let prometheus = Prometheus::start();
    let ask = |command: &str, query: &str| {
        let mut spotwright = spotwright();
        spotwright.args(command.split(' ')).arg("--prometheus-url").arg(prometheus.url());
        spotwright.args(["--query", query, "--range", "8d", "-o", "json"]).output().unwrap()
    };
    let reply = parsed(&ask("forecast", "vector(time())"));
    let actuals: Vec<f64> = reply["actuals"].as_array().unwrap().iter().map(number).collect();
    assert_eq!(actuals.len(), 8 * 1440 + 1);
    assert!(actuals.array_windows().all(|[a, b]| b - a == 60.0));
    assert_eq!(parsed(&ask("replay scaling", "vector(5)"))["trace"]["steps"], 8 * 1440 + 1);

    let two = r#"vector(1) or label_replace(vector(2), "a", "b", "", "")"#;
    assert_refused(&ask("forecast", two), "several series");
    assert_refused(&ask("forecast", "absent_metric"), "no series");
    assert_refused(&ask("forecast", "sum("), "Prometheus refused the query");
}
