//! `spotwright replay placement`.

mod usage_file;

use std::path::PathBuf;

use spotwright_server::failure::Failure;

use crate::commands::output::Output;
use crate::replay::placement::{Settings, Strategy, replay, spread_with_foresight};
use crate::report::PlacementReplay;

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
    let settings = &args.settings;
    let (outcomes, foresight) = std::thread::scope(|scope| {
        let runs =
            Strategy::ALL.map(|strategy| scope.spawn(move || replay(trace, settings, strategy)));
        let foresight = spread_with_foresight(trace, settings);
        (runs.into_iter().map(|run| run.join()).collect::<Result<Vec<_>, _>>(), foresight)
    });
    let outcomes = outcomes.map_err(|_| Failure::failed("the simulation met an internal error"))?;
    let report = PlacementReplay::new(trace, settings, &outcomes, foresight);
    args.output.format.print(&report, PlacementReplay::document)
}
