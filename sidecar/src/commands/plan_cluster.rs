//! `plan --cluster`: the demand of a running cluster, read once and read-only.

use spotwright_cluster::inventory;
use spotwright_optimizer::{Request, RunningNode};

use crate::failure::Failure;
use crate::runtime;

/// Flags of `plan` and `compare`.
#[derive(Debug, clap::Args)]
#[group(id = "plan-cluster")]
pub struct Args {
    /// Plan for the pods and NodePools of the current cluster, and show today's nodes beside the mix
    #[arg(long, conflicts_with_all = ["cpu", "memory", "gpus"])]
    pub cluster: bool,
}

/// What a cluster runs today.
pub struct Inventory {
    /// Its movable pods as if they had no node, its DaemonSets and NodePools, and the nodes that must stay.
    /// The caller sets the policy.
    pub request: Request,
    /// The nodes that the plan would replace. The caller prices them by their labels.
    pub nodes: Vec<RunningNode>,
    pub warnings: Vec<String>,
}

/// Reads the cluster. Called only with `--cluster`, and outside any runtime: see [`crate::runtime`].
pub fn read(_args: &Args) -> Result<Inventory, Failure> {
    let reading = runtime::block_on(async { inventory::read().await.map_err(failure) })?;
    Ok(Inventory { request: reading.request, nodes: reading.replaced, warnings: reading.warnings })
}

fn failure(error: inventory::Error) -> Failure {
    match error {
        inventory::Error::List { .. } => Failure::failed(error),
        inventory::Error::Context(_) | inventory::Error::Objects(_) => Failure::input(error),
    }
}
