//! `plan --cluster`: the demand of a running cluster, read once and read-only.

use spotwright_k8s::inventory;
use spotwright_k8s::inventory::Inventory;
use spotwright_server::failure::Failure;
use spotwright_server::runtime;

/// Flags of `plan` and `compare`.
#[derive(Debug, clap::Args)]
#[group(id = "plan-cluster")]
pub struct Args {
    /// Plan for the pods and NodePools of the current cluster, and show today's nodes beside the mix
    #[arg(long, conflicts_with_all = ["cpu", "memory", "gpus"])]
    pub cluster: bool,
}

impl Args {
    /// With `--cluster`, what the cluster runs today. It starts a runtime, so call it outside any.
    pub fn read(&self) -> Result<Option<Inventory>, Failure> {
        if !self.cluster {
            return Ok(None);
        }
        runtime::block_on(async { inventory::read().await.map(Some).map_err(failure) })
    }
}

fn failure(error: inventory::Error) -> Failure {
    match error {
        inventory::Error::List { .. } => Failure::failed(error),
        inventory::Error::Context(_) => Failure::input(error),
    }
}
