//! `spotwright replay`.

mod cluster;
mod market;
mod placement;
mod price_file;
mod scaling;

use spotwright_server::failure::Failure;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Simulate a cluster for days, with and without Spotwright
    Cluster(Box<cluster::Args>),
    /// Run autoscalers over a trace of requests
    Scaling(Box<scaling::Args>),
    /// Run ways of choosing nodes over a region's daily spot prices
    Market(Box<market::Args>),
    /// Simulate ways of placing pods, on a trace of their use
    Placement(Box<placement::Args>),
}

pub fn run(args: Args) -> Result<(), Failure> {
    match args.command {
        Command::Cluster(args) => cluster::run(*args),
        Command::Scaling(args) => scaling::run(*args),
        Command::Market(args) => market::run(*args),
        Command::Placement(args) => placement::run(*args),
    }
}
