//! `spotwright replay`.

mod market;

use crate::failure::Failure;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Run ways of choosing nodes over a region's daily spot prices
    Market(Box<market::Args>),
}

pub fn run(args: Args) -> Result<(), Failure> {
    match args.command {
        Command::Market(args) => market::run(*args),
    }
}
