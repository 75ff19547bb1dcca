//! What a replica asks of the API server, as the API server counts it.

use spotwright_tests::cluster::{Chart, ControlPlane, Karpenter, Prometheus, wait_until};

/// Each of these has two or three subscribers.
const SHARED: [&str; 6] =
    ["pods", "nodes", "events", "deployments", "statefulsets", "horizontalpodautoscalers"];

/// The open watches of each.
fn watches(cluster: &ControlPlane) -> [i64; 6] {
    let sum = cluster.metrics();
    SHARED.map(|kind| {
        let resource = format!(r#",resource="{kind}""#);
        sum("apiserver_longrunning_requests", &[&resource, r#"verb="WATCH""#]) as i64
    })
}

#[test]
fn with_every_agent_on_a_replica_holds_one_watch_of_each_kind() {
    let (cluster, prometheus) = (ControlPlane::start(), Prometheus::start());
    Karpenter::install_crds(&cluster);
    Chart::install(&cluster, &[Chart::EVERY_AGENT]);
    let before = watches(&cluster);
    let replica = cluster.serve_every_agent(&prometheus, &[]);
    wait_until("the agents to have read the cluster", || {
        replica.metric("spotwright_risk_rounds_total", "") >= 1.0
    });

    let ours = || -> [i64; 6] {
        let now = watches(&cluster);
        std::array::from_fn(|at| now[at] - before[at])
    };
    wait_until("a watch of each kind", || !ours().contains(&0));
    assert_eq!(ours(), [1; 6]);
}
