//! Runs the agents inside `serve`. Each is off until it is asked for.

mod placement;
mod prometheus;
mod risk;
mod scaling;

use prometheus_client::registry::Registry;
use spotwright_k8s::Connection;

use crate::failure::Failure;
use crate::shared::Shared;

/// Flags of `serve`.
#[derive(Debug, clap::Args)]
#[group(id = "agents")]
pub struct Args {
    #[command(flatten)]
    prometheus: prometheus::Args,
    #[command(flatten)]
    scaling: scaling::Args,
    #[command(flatten)]
    placement: placement::Args,
    #[command(flatten)]
    risk: risk::Args,
}

/// Spawns the agents on `shared.tasks` and returns.
pub async fn start(
    args: &Args,
    cluster: Option<&Connection>,
    shared: &Shared,
    registry: &mut Registry,
) -> Result<(), Failure> {
    let prometheus = args.prometheus.client()?;
    scaling::start(&args.scaling, cluster, prometheus.as_ref(), shared, registry);
    placement::start(&args.placement, cluster, prometheus.as_ref(), shared, registry).await?;
    risk::start(&args.risk, cluster, prometheus.as_ref(), shared, registry)?;
    Ok(())
}
