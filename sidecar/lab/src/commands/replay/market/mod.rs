//! `spotwright replay market`.

mod base_market;
mod basis;
mod recordings;
mod risk_bands;

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, value_parser};
use spotwright_cli::commands::plan::{demand, settings};
use spotwright_files::wording::{is_name, quoted};
use spotwright_optimizer::CapacityType;
use spotwright_proto::v1::PlanRequest;
use spotwright_server::failure::Failure;
use spotwright_server::flags::duration;
use spotwright_server::query::Question;
use spotwright_server::query::figures::quantity;
use spotwright_server::terminal;

use super::price_file;
use crate::commands::output::Output;
use crate::report::MarketReplay;
use crate::simulator::replays::market::{NODE_LIFETIME_DAYS, Outcome, compare, scenario};
use crate::simulator::{DAY, Scenario};

/// Two years take 140 plans, which at the 2 s of `plan` could be minutes. Most need far less than this.
const TIMEOUT: Duration = Duration::from_millis(250);

#[derive(Debug, clap::Args)]
#[group(skip)]
#[command(mut_arg("timeout", |arg| arg.help("How long to search for each plan [default: 250ms]")))]
#[command(group(ArgGroup::new("demand").required(true).args(["paths", "pods"])))]
#[command(allow_negative_numbers = true)]
pub struct Args {
    /// Daily spot prices: a table with the columns instance_type, date and usd_per_hour
    #[arg(value_name = "PRICES")]
    prices: PathBuf,
    /// The region that the prices are of
    #[arg(long, value_name = "NAME", value_parser = region)]
    region: String,
    #[command(flatten)]
    demand: demand::Args,
    /// A snapshot or a CSV of offers, for zones, scores, risk bands and caps [default: the bundled market's]
    #[arg(long, value_name = "FILE")]
    market: Option<PathBuf>,
    /// A saved copy of AWS's Spot Advisor feed, for real risk bands in place of the market's
    #[arg(long, value_name = "FILE")]
    spot_advisor: Option<PathBuf>,
    #[command(flatten)]
    output: Output,

    /// On-demand prices by date, in the form of PRICES [default: the market's, throughout]
    #[arg(long, value_name = "FILE", help_heading = "Model")]
    on_demand_prices: Option<PathBuf>,
    /// Interrupt nodes by the risk bands of this market or Spot Advisor feed, which strategies do not see
    #[arg(long, value_name = "FILE", help_heading = "Model")]
    actual_risk: Option<PathBuf>,
    /// Recorded availability traces: a file or a folder; repeatable
    #[arg(long, value_name = "PATH", help_heading = "Model")]
    availability: Vec<PathBuf>,
    /// Plan the whole demand afresh this often, up to Karpenter's node lifetime
    #[arg(long, value_name = "DAYS", default_value_t = NODE_LIFETIME_DAYS, help_heading = "Model")]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(NODE_LIFETIME_DAYS)))]
    review_days: u32,
    /// How long a new node is paid for before it does work
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration)]
    #[arg(help_heading = "Model")]
    launch_time: Duration,

    #[command(flatten)]
    settings: settings::Args,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let message =
        PlanRequest { settings: Some(args.settings.message()), ..args.demand.request(None)? };
    let timeout_given = message.timeout_seconds.is_some();
    let Question { request, timeout, mut warnings, .. } = Question::parse(message, None)?;
    let timeout = if timeout_given { timeout } else { timeout.min(TIMEOUT) };
    let region = &args.region;

    let spot = price_file::read(&args.prices, region, CapacityType::Spot, &mut warnings)?;
    let Some((first, until)) = spot.span().filter(|(first, last)| first < last) else {
        return Err(Failure::input(format!(
            "{}: a replay needs prices of two days or more, since it decides on earlier days",
            args.prices.display()
        )));
    };
    let on_demand = args.on_demand_prices.as_deref();
    let on_demand =
        on_demand.map(|path| price_file::read(path, region, CapacityType::OnDemand, &mut warnings));
    let on_demand_prices = on_demand.transpose()?;
    let mut market = base_market::load(&args, &spot, &mut warnings)?;
    if let Some(feed) = &args.spot_advisor {
        market = risk_bands::advised(feed, market)?;
    } else if args.market.is_none() && risk_bands::any_in(&market) {
        warnings.push(
            "the bundled risk bands are old, and a gain in interruptions on them does not hold on \
             today's; pass --spot-advisor"
                .into(),
        );
    }
    let actual_risk = args.actual_risk.as_deref().map(|path| risk_bands::actual(path, &market));
    let actual_risk = actual_risk.transpose()?;
    let recordings = recordings::read(&args.availability, &market, &mut warnings)?;

    let base = Scenario { look_pause: DAY * args.review_days, ..scenario(market, spot, &request) };
    let mut scenario = Scenario { on_demand_prices, actual_risk, recordings, timeout, ..base };
    scenario.model.node_startup = args.launch_time;
    let strategies = compare(&scenario, &request)?;
    warnings.extend(strategies.iter().flat_map(caveats));

    let result = MarketReplay {
        region: scenario.market.region.clone(),
        from: first.succ_opt().unwrap_or(until),
        until,
        days: (until - first).num_days().unsigned_abs(),
        pods: request.workloads.iter().map(|workload| u64::from(workload.count)).sum(),
        strategies,
        basis: basis::describe(&args, &scenario),
        warnings,
    };
    result.warnings.iter().for_each(|warning| terminal::warn(warning));
    args.output.format.print(&result, MarketReplay::document)?;
    match result.strategies.first().filter(|ours| !ours.ever_complete) {
        Some(_) => Err(Failure::Incomplete(
            "at every review some pods had no place, or the plan was over budget".into(),
        )),
        None => Ok(()),
    }
}

fn caveats(outcome: &Outcome) -> impl Iterator<Item = String> {
    let name = outcome.name;
    let stopped = (outcome.stopped_plans > 0).then(|| {
        let plans = quantity(outcome.stopped_plans, "plan");
        format!("{name}: --timeout cut short {plans}, so another run may differ")
    });
    let unplaced = outcome.unplaced_reason.as_ref();
    let unplaced =
        unplaced.map(|reason| format!("{name}: at times pods had no place, last {reason}"));
    stopped.into_iter().chain(unplaced)
}

fn region(text: &str) -> Result<String, String> {
    let name = text.trim().to_ascii_lowercase();
    if is_name(&name) { Ok(name) } else { Err(format!("{} is not a region's name", quoted(text))) }
}
