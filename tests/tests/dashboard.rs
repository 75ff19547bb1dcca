//! The dashboard in Chromium. The tests themselves are in `tests/browser`.

use std::fs;
use std::time::Duration;

use serde_json::json;
use spotwright_tests::cluster::objects::{deployment, provisioning_policy, small_nodes};
use spotwright_tests::cluster::{
    Api, Chart, ControlPlane, Karpenter, KarpenterSettings, Prometheus,
};
use spotwright_tests::{Server, browser_tests, flag, load_market, small_offers};

#[test]
fn the_dashboard_works_with_no_cluster() {
    browser_tests("dashboard.test.js", &[]);
}

#[test]
fn the_dashboard_shows_what_a_real_controller_and_scaler_do() {
    let offers = small_offers();
    let market = load_market(&offers);
    let (prometheus, cluster) = (Prometheus::start(), ControlPlane::start_with_nodes());
    // Karpenter only launches our claims here: it must not win a race on a busy machine.
    let (batch_idle, batch_max) = (Duration::from_secs(300), Duration::from_secs(600));
    let settings = KarpenterSettings { batch_idle, batch_max, ..KarpenterSettings::patient() };
    let _karpenter = Karpenter::start(&cluster, &market, settings);
    Chart::install(&cluster, &["scaling.enabled=true,prometheus.url=http://unused"]);
    let prices = cluster.directory().join("prices.csv");
    fs::copy(&offers, &prices).unwrap();
    let replica =
        |name| cluster.serve(name, &["--scaling", &prometheus.flag(), &flag("market", &prices)]);

    let api = cluster.api();
    api.create(Api::NODE_POOLS, small_nodes());
    api.create(Api::SPOT_POLICIES, provisioning_policy("default", json!({"batchIdle": "3s"})));
    let leader = replica("spotwright-0");
    api.await_provisioning();

    api.create(Api::DEPLOYMENTS, deployment("web", 3, "3", "1Gi"));
    let scaler = json!({
        "apiVersion": "spotwright.io/v1alpha1",
        "kind": "PredictiveScaler",
        "metadata": {"name": "web"},
        "spec": {
            "scaleTargetRef": {"kind": "Deployment", "name": "web"},
            "maxReplicas": 9,
            "interval": "1s",
            "podCapacity": 10,
            "queries": {"requests": "vector(500)"},
        },
    });
    api.create(Api::PREDICTIVE_SCALERS, scaler);

    let url = |replica: &Server| format!("http://127.0.0.1:{}/", replica.http_port);
    browser_tests("dashboard/leader.js", &[("DASHBOARD", &url(&leader))]);
    assert_eq!(api.list(Api::NODE_CLAIMS).len(), 3, "a what-if buys nothing");

    let disruption = json!({"consolidateAfter": "0s", "budgets": [{"nodes": "100%"}]});
    api.patch(Api::NODE_POOLS, "default", json!({"spec": {"disruption": disruption}}));
    let rebalancing = json!({"enabled": true, "after": "1s"});
    api.patch(Api::SPOT_POLICIES, "default", json!({"spec": {"rebalancing": rebalancing}}));
    let variables = [("DASHBOARD", &*url(&leader)), ("MARKET", prices.to_str().unwrap())];
    browser_tests("dashboard/waves.js", &variables);

    // Only now, so that it cannot take the Lease from a leader that a busy machine holds up.
    let follower = replica("spotwright-1");
    let variables = [("DASHBOARD", &*url(&follower)), ("LEADER", &leader.process.id().to_string())];
    browser_tests("dashboard/follower.js", &variables);
}
