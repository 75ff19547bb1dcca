//! `spotwright forecast`.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use spotwright_control::forecast::{MAX_HORIZON, Method};
use spotwright_server::failure::Failure;

use crate::backtest::backtest;
use crate::commands::output::Output;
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
    #[arg(long, default_value = "spotwright", value_parser = method())]
    method: Method,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let (loaded, method, horizon) = (args.source.load()?, args.method, args.horizon);
    let backtest = backtest(&loaded.trace, method, horizon);
    let report = ForecastReport::new(loaded, backtest, method, horizon);
    args.output.format.print(&report, ForecastReport::document)
}

fn steps(text: &str) -> Result<usize, String> {
    let steps = text.parse().ok().filter(|steps| (1..=MAX_HORIZON).contains(steps));
    steps.ok_or_else(|| format!("write a number of the trace's steps, from 1 to {MAX_HORIZON}"))
}

fn method() -> impl TypedValueParser<Value = Method> {
    let names = PossibleValuesParser::new([Method::Spotwright.name(), Method::Lare.name()]);
    names.map(|name| if name == Method::Lare.name() { Method::Lare } else { Method::Spotwright })
}
