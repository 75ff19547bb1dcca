//! The scaling agent: PredictiveScalers.

use prometheus_client::registry::Registry;
use spotwright_controllers::prometheus::Prometheus;
use spotwright_controllers::scaling::Scalers;
use spotwright_k8s::Connection;

use crate::shared::Shared;

/// Flags of `serve`.
#[derive(Debug, clap::Args)]
#[group(id = "scaling-agent")]
pub struct Args {
    /// Run the cluster's PredictiveScalers, and serve their forecasts to KEDA
    #[arg(long, requires_all = ["cluster", "prometheus_url"])]
    scaling: bool,
}

/// With `--scaling`, spawns the agent on `shared.tasks`.
pub fn start(
    args: &Args,
    cluster: Option<&Connection>,
    prometheus: Option<&Prometheus>,
    shared: &Shared,
    registry: &mut Registry,
) {
    let (true, Some(cluster), Some(prometheus)) = (args.scaling, cluster, prometheus) else {
        return;
    };
    let scalers = Scalers::new(cluster, prometheus.clone(), shared.state.clone(), registry);
    shared.scalers.get_or_init(|| scalers.directory());
    shared.tasks.spawn(scalers.run(shared.shutdown.clone()));
}
