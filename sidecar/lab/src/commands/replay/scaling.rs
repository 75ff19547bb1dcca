//! `spotwright replay scaling`.

use spotwright_server::failure::Failure;

use crate::commands::output::Output;
use crate::report::ScalingReplay;
use crate::simulator::models::service::Model;
use crate::simulator::replays::scaling::compare;
use crate::trace;

/// The simulation takes time in proportion to the trace's span, however few rows it has.
const MAX_DAYS: f64 = 400.0;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: trace::Source,
    /// The CPU target of every strategy
    #[arg(long, value_name = "PERCENT", default_value = "75", value_parser = percent)]
    target_cpu: f64,
    #[command(flatten)]
    model: Model,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let model @ Model { min_replicas, max_replicas, .. } = &args.model;
    if min_replicas > max_replicas {
        let problem =
            format!("--min-replicas {min_replicas} is above --max-replicas {max_replicas}");
        return Err(Failure::input(problem));
    }
    let loaded = args.source.load()?;
    let days = loaded.trace.seconds() / 86_400.0;
    if days > MAX_DAYS {
        return Err(Failure::input(format!(
            "the trace spans {days:.0} days, and a replay takes up to {MAX_DAYS}; keep only the part that you need"
        )));
    }
    let comparison = compare(&loaded.trace, model, args.target_cpu)?;
    let report = ScalingReplay::new(loaded, model, comparison);
    args.output.format.print(&report, ScalingReplay::document)
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim_end_matches('%').parse().ok();
    percent.filter(|percent| (1.0..=100.0).contains(percent)).ok_or("write 1 to 100, such as 75")
}
