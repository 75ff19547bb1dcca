//! The autoscalers in the queueing model.

use serde_json::Value;
use spotwright_tests::{Json, Run, fixture, shared_data, temporary_file};

use crate::traces::{NASA, TWITTER, WORLD_CUP, command, json, trace, values};

/// `spotwright`'s figure over the HPA's at the same target.
fn ratio(reply: &Value, figure: &str) -> f64 {
    reply["strategies"][2][figure].number() / reply["strategies"][0][figure].number()
}

#[track_caller]
fn assert_beats_the_tuned_hpa(reply: &Value) {
    let (own, tuned) = (&reply["strategies"][2], &reply["tunedHpa"]);
    let cost = tuned["replicaMinutes"].number() / own["replicaMinutes"].number();
    assert!((1.0..1.02).contains(&cost), "{reply:#}");
    assert!(own["sloAttainment"].number() > tuned["sloAttainment"].number(), "{reply:#}");
}

/// The paper reports half the latency. docs/results/scaling.md shows why this model does not allow that.
#[test]
fn on_nasa_latency_falls_by_a_quarter_within_the_papers_extra_cost() {
    let path = fixture(NASA);
    let reply = json("replay scaling", &path);
    assert!(ratio(&reply, "replicaMinutes") <= 1.095, "{reply:#}");
    assert!(ratio(&reply, "meanLatencyMs") < 0.75, "{reply:#}");
    assert!(ratio(&reply, "p95LatencyMs") < 0.75, "{reply:#}");
    assert_beats_the_tuned_hpa(&reply);
}

#[test]
#[ignore = "needs ../shared/data"]
fn on_world_cup_and_twitter_it_misses_less_than_an_hpa_of_the_same_cost() {
    for name in [WORLD_CUP, TWITTER] {
        let path = shared_data(name);
        assert_beats_the_tuned_hpa(&json("replay scaling", &path));
    }
}

#[test]
fn it_does_so_on_a_trace_reversed_and_rescaled_too() {
    let path = fixture(NASA);
    let changed = trace(60, values(&path).into_iter().rev().take(10_000).map(|value| value * 1e4));
    assert_beats_the_tuned_hpa(&json("replay scaling", changed.path()));
}

#[test]
fn a_constant_load_gives_the_textbook_figures() {
    let reply =
        json("replay scaling --target-cpu 50% --pod-capacity 100", trace(60, [200.0; 600]).path());
    let strategies = reply["strategies"].items();
    let names: Vec<_> = strategies.iter().map(|strategy| &strategy["name"]).collect();
    assert_eq!(names, ["hpa", "lare", "spotwright"]);
    // Four pods at 50%: M/M/1 latency is exponential with a mean of 200 ms.
    for (figure, expected) in [
        ("meanLatencyMs", 200.0),
        ("p95LatencyMs", 200.0 * 20_f64.ln()),
        ("sloAttainment", 1.0 - (-5_f64).exp()),
        ("replicaMinutes", 2400.0),
    ] {
        assert!((strategies[0][figure].number() / expected - 1.0).abs() < 1e-3, "{figure}");
    }
}

#[test]
fn a_trace_with_no_requests_stays_finite_at_one_replica() {
    let idle = trace(60, [0.0; 100]);
    for strategy in json("replay scaling", idle.path())["strategies"].items() {
        assert_eq!(strategy["meanLatencyMs"].number(), 0.0);
        assert_eq!(strategy["sloAttainment"].number(), 1.0);
        assert_eq!(strategy["replicaMinutes"].number().round(), 100.0);
    }
    assert_eq!(json("forecast", idle.path())["forecasts"][99], 0.0);
}

#[test]
fn nodes_launched_ahead_cut_latency_and_cost_node_time() {
    let waves = trace(60, (0..3000).map(|at| 100.0 - 90.0 * (f64::from(at) / 6.0).cos()));
    let [off, on] = ["", "--nodes-ahead"].map(|flag| {
        let words = format!("replay scaling --pod-capacity 18 --pods-per-node 1 {flag}");
        json(&words, waves.path())["strategies"][2].take()
    });
    assert!(on["meanLatencyMs"].number() < off["meanLatencyMs"].number(), "{on} {off}");
    assert!(on["nodeMinutes"].number() > off["nodeMinutes"].number());
}

#[test]
fn the_table_says_that_it_is_a_simulation() {
    let table = command("replay scaling", trace(300, [5.0, 9.0, 2.0]).path()).succeeds();
    assert!(table.contains("(a simulation)") && table.contains("hpa, tuned"), "{table}");
}

#[test]
fn impossible_settings_are_refused() {
    let short = trace(60, [1.0, 2.0]);
    for (flags, message) in [
        ("--target-cpu 0.75", "write 1 to 100"),
        ("--min-replicas 20", "above --max-replicas 16"),
        ("--pod-capacity NaN", "write a number"),
        ("--slo 0s", "write a time"),
    ] {
        command(&format!("replay scaling {flags}"), short.path()).refuses(message);
    }
    command("replay scaling", trace(86_400, [1.0; 500]).path()).refuses("spans 500 days");
}

#[test]
fn a_latency_with_no_unit_is_read_as_seconds_with_a_warning() {
    let short = trace(60, [1.0, 2.0]);
    let warns = |flags: &str| {
        let mut replay = command("replay scaling --output json", short.path());
        replay.words(flags).exits(0).stderr.contains("write 500ms")
    };
    assert!(warns("--slo 500") && !warns("--slo 500ms"));
}

#[test]
fn a_horizon_in_minutes_and_a_trace_of_one_column_get_advice() {
    command("forecast --horizon 5m", trace(60, [1.0]).path())
        .refuses("number of the trace's steps");
    command("forecast", temporary_file("timestamp\n0\n60\n").path()).refuses("only one column");
}
