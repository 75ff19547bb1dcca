//! Runs the agents inside `serve`. Each is off until it is asked for.

mod placement;
mod risk;
mod scaling;

use prometheus_client::registry::Registry;
use spotwright_controllers::prometheus::Prometheus;
use spotwright_k8s::Connection;

use crate::failure::Failure;
use crate::shared::Shared;

/// Flags of `serve`.
#[derive(Debug, clap::Args)]
#[group(id = "agents")]
pub struct Args {
    #[command(flatten)]
    prometheus: crate::prometheus::Args,
    #[command(flatten)]
    scaling: scaling::Args,
    #[command(flatten)]
    placement: placement::Args,
    #[command(flatten)]
    risk: risk::Args,
}

/// What every agent starts with. The flags of those that need a cluster or Prometheus require it.
#[derive(Clone, Copy)]
struct Context<'a> {
    cluster: Option<&'a Connection>,
    prometheus: Option<&'a Prometheus>,
    shared: &'a Shared,
}

/// Spawns the agents on `shared.tasks` and returns.
pub async fn start(
    args: &Args,
    cluster: Option<&Connection>,
    shared: &Shared,
    registry: &mut Registry,
) -> Result<(), Failure> {
    let prometheus = args.prometheus.client()?;
    let context = Context { cluster, prometheus: prometheus.as_ref(), shared };
    scaling::start(&args.scaling, context, registry).await?;
    placement::start(&args.placement, context, registry).await?;
    risk::start(&args.risk, context, registry)
}
