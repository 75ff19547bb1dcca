//! Traces from a real Prometheus.

use spotwright_tests::cluster::Prometheus;
use spotwright_tests::{Json, Run, spotwright};

#[test]
fn a_live_query_may_be_longer_than_prometheus_answers_at_once() {
    let prometheus = Prometheus::start();
    let ask = |words: &str, query: &str| {
        let mut command = spotwright();
        command.words(words).args([&prometheus.flag(), "--query", query, "--range=8d", "-ojson"]);
        command
    };
    let reply = ask("forecast", "vector(time())").json();
    let actuals: Vec<f64> = reply["actuals"].items().iter().map(Json::number).collect();
    assert_eq!(actuals.len(), 8 * 1440 + 1);
    assert!(actuals.array_windows().all(|[a, b]| b - a == 60.0));
    assert_eq!(ask("replay scaling", "vector(5)").json()["trace"]["steps"], 8 * 1440 + 1);

    let two = r#"vector(1) or label_replace(vector(2), "a", "b", "", "")"#;
    ask("forecast", two).refuses("several series");
    ask("forecast", "absent_metric").refuses("no series");
    ask("forecast", "sum(").refuses("Prometheus refused the query");
}
