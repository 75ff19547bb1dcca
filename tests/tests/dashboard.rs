//! The dashboard in Chromium. The tests themselves are in `tests/browser`.

use std::time::Duration;

use serde_json::json;
use spotwright_tests::cluster::objects::{deployment, has_condition, node_pool, spot_policy};
use spotwright_tests::cluster::{
    Api, Chart, ControlPlane, Karpenter, KarpenterSettings, Prometheus, Spotwright, wait_until,
};
use spotwright_tests::{browser_tests, repository};

#[test]
fn the_dashboard_works_with_no_cluster() {
    browser_tests("dashboard.test.js", &[]);
}

#[test]
fn the_dashboard_shows_what_a_real_controller_and_scaler_do() {
    let offers = repository().join("tests/tests/controller/offers.csv");
    let market = spotwright_market::load(Some(&offers), None).unwrap();
    let (prometheus, cluster) = (Prometheus::start(), ControlPlane::start_with_nodes());
    // Karpenter only launches our claims here: it must not win a race on a busy machine.
    let (batch_idle, batch_max) = (Duration::from_secs(300), Duration::from_secs(600));
    let settings = KarpenterSettings { batch_idle, batch_max, ..KarpenterSettings::recommended() };
    let _karpenter = Karpenter::start(&cluster, &market, settings);
    let chart = Chart::install(&cluster, &["scaling.enabled=true,prometheus.url=http://unused"]);
    let replica = |name| {
        Spotwright::start(&cluster, &chart, name, |serve| {
            serve.args(["--scaling", "--prometheus-url", &prometheus.url(), "--market"]);
            serve.arg(&offers);
        })
    };

    let api = cluster.api();
    let key = "node.kubernetes.io/instance-type";
    let small = json!([{"key": key, "operator": "NotIn", "values": ["c7a.4xlarge"]}]);
    api.create(Api::NODE_POOLS, node_pool("default", small));
    let provisioning = json!({"maxPriceAge": "Never", "batchIdle": "3s"});
    let spec = json!({"nodePools": ["default"], "mode": "Provision", "provisioning": provisioning});
    api.create(Api::SPOT_POLICIES, spot_policy("default", spec));
    let leader = replica("spotwright-0");
    wait_until("the policy to provision", || {
        has_condition(&api.get(Api::SPOT_POLICIES, "default"), "Provisioning", "True")
    });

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

    let url = |replica: &Spotwright| format!("http://127.0.0.1:{}/", replica.http_port);
    browser_tests("dashboard/leader.js", &[("DASHBOARD", &url(&leader))]);
    assert_eq!(api.list(Api::NODE_CLAIMS).len(), 3, "a what-if buys nothing");
    // Only now, so that it cannot take the Lease from a leader that a busy machine holds up.
    let follower = replica("spotwright-1");
    browser_tests("dashboard/follower.js", &[("DASHBOARD", &url(&follower))]);
}
