//! `spotwright replay placement`.

mod usage_file;

use std::path::PathBuf;
use std::time::Duration;

use spotwright_cli::commands::format::Format;
use spotwright_server::failure::Failure;
use spotwright_server::flags::duration;

use crate::replay::placement::{Requests, Settings, Strategy, replay, spread_with_foresight};
use crate::report::PlacementReplay;

/// A small cluster draws only part of the trace, so it takes more seeds to cover it.
const NODES_IN_ALL_SEEDS: u16 = 120;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A table of use by workload and time, such as the Bitbrains or Borg usage trace
    trace: PathBuf,
    /// Nodes in the simulated cluster
    #[arg(long, value_name = "N", default_value_t = 3)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=500))]
    nodes: u16,
    /// Runs to average [default: enough for 120 nodes in all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1000))]
    seeds: Option<u16>,
    /// How long a pod lives on average, before it is made and placed again
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = lifetime)]
    pod_lifetime: Duration,
    /// What pods request
    #[arg(long, value_enum, default_value_t)]
    requests: RequestsFlag,
    /// How to print the result
    #[arg(short = 'o', long = "output", value_enum, default_value_t)]
    format: Format,
}

#[derive(Debug, Clone, Copy, Default, clap::ValueEnum)]
enum RequestsFlag {
    /// The trace's own requests; if it has none, mean use times a factor such as Borg's users chose
    #[default]
    Owners,
    /// Each workload's true peak
    Peak,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let trace = &usage_file::read(&args.trace).map_err(Failure::input)?;
    let settings = &Settings {
        nodes: args.nodes.into(),
        seeds: args.seeds.unwrap_or(NODES_IN_ALL_SEEDS.div_ceil(args.nodes)).into(),
        pod_lifetime: args.pod_lifetime,
        requests: match args.requests {
            RequestsFlag::Owners => Requests::Owners,
            RequestsFlag::Peak => Requests::Peak,
        },
    };
    let (outcomes, foresight) = std::thread::scope(|scope| {
        let runs =
            Strategy::ALL.map(|strategy| scope.spawn(move || replay(trace, settings, strategy)));
        let foresight = spread_with_foresight(trace, settings);
        (runs.into_iter().map(|run| run.join()).collect::<Result<Vec<_>, _>>(), foresight)
    });
    let outcomes = outcomes.map_err(|_| Failure::failed("the simulation met an internal error"))?;
    let report = PlacementReplay::new(trace, settings, &outcomes, foresight);
    args.format.print(&report, PlacementReplay::document)
}

fn lifetime(text: &str) -> Result<Duration, &'static str> {
    let time = duration(text).ok().filter(|time| *time >= Duration::from_mins(1));
    time.ok_or("write a time of at least a minute, such as 30m or 6h")
}
