//! `spotwright forecast`.

use spotwright_cli::commands::format::Format;
use spotwright_control::forecast;
use spotwright_control::forecast::MAX_HORIZON;
use spotwright_server::failure::Failure;

use crate::replay::scaling::backtest;
use crate::report::ForecastReport;
use crate::trace;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: trace::Source,
    /// How many steps ahead to forecast
    #[arg(long, value_name = "STEPS", default_value_t = 1, value_parser = steps)]
    horizon: usize,
    /// Whose forecasts to print; the errors of both are always shown
    #[arg(long, value_enum, default_value_t = Method::Spotwright)]
    method: Method,
    /// How to print the result
    #[arg(short = 'o', long = "output", value_enum, default_value_t)]
    format: Format,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Method {
    Spotwright,
    Lare,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let method = match args.method {
        Method::Spotwright => forecast::Method::Spotwright,
        Method::Lare => forecast::Method::Lare,
    };
    let recording = args.source.load()?;
    let horizon = args.horizon;
    let backtest = backtest(&recording.trace, method, horizon);
    let report = ForecastReport::new(recording, backtest, method, horizon);
    args.format.print(&report, ForecastReport::document)
}

fn steps(text: &str) -> Result<usize, String> {
    let steps = text.parse().ok().filter(|steps| (1..=MAX_HORIZON).contains(steps));
    steps.ok_or_else(|| format!("write a number of the trace's steps, from 1 to {MAX_HORIZON}"))
}
