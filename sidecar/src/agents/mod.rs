//! Runs the agents inside `serve`. Each is off until it is asked for.

mod prometheus;

use prometheus_client::registry::Registry;
use spotwright_cluster::Controller;

use crate::failure::Failure;
use crate::shared::Shared;

/// Flags of `serve`.
#[derive(Debug, clap::Args)]
#[group(id = "agents")]
pub struct Args {
    #[command(flatten)]
    prometheus: prometheus::Args,
}

/// Spawns the agents on `shared.tasks` and returns.
pub async fn start(
    args: &Args,
    _cluster: Option<&Controller>,
    _shared: &Shared,
    _registry: &mut Registry,
) -> Result<(), Failure> {
    let _prometheus = args.prometheus.client()?;
    Ok(())
}
