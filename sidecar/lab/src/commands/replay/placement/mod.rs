//! `spotwright replay placement`.

mod usage_file;

use std::path::PathBuf;

use spotwright_server::failure::Failure;

use crate::commands::output::Output;
use crate::report::PlacementReplay;
use crate::simulator::replays::placement::{Settings, compare};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A table of use by workload and time, such as the Bitbrains or Borg usage trace
    trace: PathBuf,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let trace = &usage_file::read(&args.trace).map_err(Failure::input)?;
    let report = PlacementReplay::new(trace, &args.settings, &compare(trace, &args.settings)?);
    args.output.format.print(&report, PlacementReplay::document)
}
