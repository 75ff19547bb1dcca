//! `spotwright replay`.

use crate::failure::Failure;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {}

pub fn run(args: Args) -> Result<(), Failure> {
    match args.command {}
}
