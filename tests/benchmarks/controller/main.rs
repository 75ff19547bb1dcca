//! Measures the controller beside real Karpenter, and prints Markdown tables. Not part of CI.
//!
//! ```text
//! cargo run -p spotwright-tests --example controller -- scale-ups [COUNT] | kills | scale | look
//! ```

mod kills;
mod look;
mod scale;
mod scale_ups;

use std::env;
use std::process::ExitCode;

use serde_json::json;
use spotwright_tests::cluster::objects::{amd64_spot, node_pool, spot_policy};
use spotwright_tests::cluster::{Api, Chart, ControlPlane, Prometheus, wait_until};
use spotwright_tests::paper::ireland_offers;
use spotwright_tests::{Server, flag};

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["scale-ups"] => scale_ups::run(20),
        ["scale-ups", count] => scale_ups::run(count.parse().expect("a number of scale-ups")),
        ["kills"] => kills::run(),
        ["look"] => look::run(),
        ["scale"] => scale::run(),
        _ => {
            eprintln!("usage: controller scale-ups [COUNT] | kills | scale | look");
            return ExitCode::from(2);
        }
    }
    ExitCode::SUCCESS
}

/// Starts a replica that provisions a spot NodePool with the policy's default settings.
///
/// With a Prometheus, every agent is on too.
fn provision(cluster: &ControlPlane, prometheus: Option<&Prometheus>) -> Server {
    let values = Vec::from_iter(prometheus.map(|_| Chart::EVERY_AGENT));
    Chart::install(cluster, &values);
    let api = cluster.api();
    api.create(Api::NODE_POOLS, node_pool("default", amd64_spot()));
    api.create(Api::SPOT_POLICIES, spot_policy("default", json!({"nodePools": ["default"], "mode": "Provision", "provisioning": {"maxPriceAge": "Never"}})));
    let market = flag("market", ireland_offers());
    let replica = match prometheus {
        Some(prometheus) => cluster.serve_every_agent(prometheus, &[&market]),
        None => cluster.serve("spotwright-0", &[&market]),
    };
    api.await_provisioning();
    replica
}

/// Removes every Deployment, pod and node.
fn clear(api: &Api) {
    api.delete_all(Api::DEPLOYMENTS);
    api.delete_all("/apis/apps/v1/namespaces/default/replicasets");
    wait_until("the pods to go", || {
        api.delete_all(Api::PODS);
        api.list(Api::PODS).is_empty()
    });
    api.delete_all(Api::NODE_CLAIMS);
    wait_until("the nodes to go", || api.list(Api::NODE_CLAIMS).is_empty());
}

/// Seconds from first refused pod to last claim, summed over all batches so far.
fn claim_seconds(replica: &Server) -> f64 {
    replica.metric("spotwright_claim_latency_seconds_sum", "")
}
