//! Measures the controller beside real Karpenter, and prints Markdown tables. Not part of CI.
//!
//! ```text
//! cargo run -p spotwright-tests --example controller -- race [SCALE_UPS [default|recommended]]
//! cargo run -p spotwright-tests --example controller -- scale
//! ```

mod race;
mod scale;

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::json;
use spotwright_optimizer::Market;
use spotwright_tests::cluster::objects::{has_condition, node_pool, spot_policy};
use spotwright_tests::cluster::{Api, Chart, ControlPlane, Prometheus, Spotwright, wait_until};
use spotwright_tests::shared_data;

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["race"] => race::run(40, None),
        ["race", rounds] => race::run(rounds.parse().expect("a number of scale-ups"), None),
        ["race", rounds, window] => {
            race::run(rounds.parse().expect("a number of scale-ups"), Some(window))
        }
        ["scale"] => scale::run(),
        _ => {
            eprintln!("usage: controller race [SCALE_UPS [default|recommended]] | scale");
            return ExitCode::from(2);
        }
    }
    ExitCode::SUCCESS
}

fn ireland() -> PathBuf {
    shared_data("market/kubepacs/offers_eu-west-1_2026-02-21.csv")
}

fn market() -> Market {
    spotwright_market::load(Some(&ireland()), None).expect("the offers load")
}

/// Starts a replica that provisions a spot NodePool with the policy's default settings.
///
/// With a Prometheus, every agent is on too.
fn provision(cluster: &ControlPlane, prometheus: Option<&Prometheus>) -> Spotwright {
    let values = Vec::from_iter(prometheus.map(|_| Chart::EVERY_AGENT));
    let (chart, api) = (Chart::install(cluster, &values), cluster.api());
    let requirements = json!([
        {"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["spot"]},
        {"key": "kubernetes.io/arch", "operator": "In", "values": ["amd64"]},
    ]);
    api.create(Api::NODE_POOLS, node_pool("default", requirements));
    let spec = json!({"nodePools": ["default"], "mode": "Provision", "provisioning": {"maxPriceAge": "Never"}});
    api.create(Api::SPOT_POLICIES, spot_policy("default", spec));
    let replica = Spotwright::start(cluster, &chart, "spotwright-0", |serve| {
        serve.arg("--market").arg(ireland());
        if let Some(prometheus) = prometheus {
            Spotwright::with_every_agent(serve, prometheus);
        }
    });
    wait_until("the policy to provision", || {
        has_condition(&api.get(Api::SPOT_POLICIES, "default"), "Provisioning", "True")
    });
    replica
}

/// Seconds from first refused pod to last claim, summed over all batches so far.
fn claim_seconds(replica: &Spotwright) -> f64 {
    replica.metric("spotwright_claim_latency_seconds_sum", "")
}
