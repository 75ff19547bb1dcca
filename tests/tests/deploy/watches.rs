//! What a replica asks of the API server, as the API server counts it.

use std::collections::BTreeMap;

use regex_lite::Regex;
use spotwright_tests::cluster::{
    Chart, ControlPlane, Karpenter, Prometheus, Spotwright, wait_until,
};

/// Open watches by resource.
fn watches(cluster: &ControlPlane) -> BTreeMap<String, i64> {
    let metrics = cluster.kubectl().args(["get", "--raw", "/metrics"]).output().unwrap().stdout;
    let series = r#"apiserver_longrunning_requests\{.*,resource="(\w+)".*verb="WATCH".*\} (\d+)"#;
    let mut open = BTreeMap::new();
    for found in Regex::new(series).unwrap().captures_iter(&String::from_utf8(metrics).unwrap()) {
        *open.entry(found[1].to_owned()).or_default() += found[2].parse::<i64>().unwrap();
    }
    open
}

#[test]
fn with_every_agent_on_a_replica_holds_one_watch_of_each_kind() {
    let (cluster, prometheus) = (ControlPlane::start(), Prometheus::start());
    Karpenter::install_crds(&cluster);
    let chart = Chart::install(&cluster, &[Chart::EVERY_AGENT]);
    let before = watches(&cluster);
    let replica = Spotwright::start(&cluster, &chart, "spotwright-0", |serve| {
        Spotwright::with_every_agent(serve, &prometheus)
    });
    wait_until("the agents to have read the cluster", || {
        replica.metric("spotwright_risk_rounds_total", "") >= 1.0
    });

    // Each of these has two or three subscribers.
    let shared = ["pods", "nodes", "events", "deployments", "statefulsets"];
    let ours = || {
        let now = watches(&cluster);
        shared.map(|kind| now.get(kind).unwrap_or(&0) - before.get(kind).unwrap_or(&0))
    };
    wait_until("a watch of each kind", || !ours().contains(&0));
    assert_eq!(ours(), [1; 5]);
}
