//! The scaling agent: PredictiveScalers.

use std::sync::Arc;

use prometheus_client::registry::Registry;
use spotwright_controllers::scaling::Scalers;

use super::Context;

/// Flags of `serve`.
#[derive(Debug, clap::Args)]
#[group(id = "scaling-agent")]
pub struct Args {
    /// Run the cluster's PredictiveScalers, and serve their forecasts to KEDA
    #[arg(long, requires_all = ["cluster", "prometheus_url"])]
    scaling: bool,
}

/// With `--scaling`, spawns the agent on `shared.tasks`.
pub(super) fn start(args: &Args, context: Context<'_>, registry: &mut Registry) {
    let Context { cluster, prometheus, shared } = context;
    let (true, Some(cluster), Some(prometheus)) = (args.scaling, cluster, prometheus) else {
        return;
    };
    let scalers = Scalers::new(cluster, prometheus.clone(), shared.state.clone(), registry);
    shared.scalers.get_or_init(|| cluster.informers.cache());
    shared.tasks.spawn(shared.shutdown.clone().run_until_cancelled_owned(Arc::new(scalers).run()));
}
