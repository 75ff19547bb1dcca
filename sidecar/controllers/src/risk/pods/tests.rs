use serde_json::{Value, json};

use super::*;

fn pod(metadata: Value, status: Value) -> (Arc<str>, WatchedPod) {
    let pod = json!({"metadata": metadata, "spec": {"nodeName": "a"}, "status": status});
    ("1".into(), read(&serde_json::from_value(pod).unwrap()))
}

fn watching() -> State {
    let mut state = State::default();
    state.see(Change::Put("a".into(), pod(json!({}), json!({"phase": "Running"}))));
    state
}

#[test]
fn tells_failures_from_ordinary_ends_and_counts_each_once() {
    let restarted = |code| json!({"containerStatuses": [{"restartCount": 1, "lastState": {"terminated": {"exitCode": code}}}]});
    let disrupted = |reason| json!({"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": reason}]});
    let deleted = json!({"deletionTimestamp": "2026-01-01T00:00:00Z"});
    for (metadata, status, failures) in [
        (json!({}), restarted(137), 1),
        (json!({}), restarted(0), 0),
        (json!({}), json!({"phase": "Failed"}), 1),
        (deleted, json!({"phase": "Failed"}), 0),
        (json!({}), json!({"phase": "Succeeded"}), 0),
        (json!({}), disrupted("PreemptionByScheduler"), 1),
        (json!({}), disrupted("EvictionByEvictionAPI"), 0),
    ] {
        let (mut state, pod) = (watching(), pod(metadata, status.clone()));
        state.see(Change::Put("a".into(), pod.clone()));
        state.see(Change::Delete("a".into(), Some(pod)));
        assert_eq!(state.failures.len(), failures, "{status}");
    }
}

#[test]
fn a_spot_interruption_fails_the_pods_of_its_node() {
    let mut state = watching();
    state.interrupt(Some("b"));
    assert!(state.failures.is_empty());
    state.interrupt(Some("a"));
    state.interrupt(Some("a"));
    assert_eq!(state.failures.len(), 1);
}

#[test]
fn a_mistyped_annotation_is_named_and_allows_nothing() {
    let read = |key: &str, value: &str| pod(json!({"annotations": {key: value}}), json!({})).1;
    assert_eq!(read(ACTIONS, "Migrate, throttle").allowed, [Action::Migrate, Action::Throttle]);
    let mistyped = read(ACTIONS, "migrate,trottle");
    assert!(mistyped.allowed.is_empty() && mistyped.mistyped.unwrap().contains("\"trottle\""));
    assert!(read("risk.spotwright.io/action", "migrate").mistyped.is_some());
}
