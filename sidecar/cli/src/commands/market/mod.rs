//! `spotwright market`.

mod fetch;
mod import;
mod report;
mod show;
mod summary;

use spotwright_server::failure::Failure;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Write a snapshot of live prices and scores from AWS
    Fetch(fetch::Args),
    /// Write a snapshot from tables of offers, prices or benchmark scores
    Import(import::Args),
    /// Describe a market, with the age of each source
    Show(show::Args),
}

pub fn run(args: Args) -> Result<(), Failure> {
    match args.command {
        Command::Fetch(args) => fetch::run(args),
        Command::Import(args) => import::run(args),
        Command::Show(args) => show::run(args),
    }
}
