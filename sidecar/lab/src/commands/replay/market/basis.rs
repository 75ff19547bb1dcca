//! The `basis` of a report: for each figure, whether it is recorded, modelled or of another date.

use std::path::Path;

use spotwright_files::wording::some_of;
use spotwright_optimizer::{CapacityType, Market};
use spotwright_server::query::figures::quantity;

use super::{Args, risk_bands};
use crate::report::Basis;
use crate::simulator::Scenario;
use crate::simulator::replays::market::POD_MOVE_COST;

pub fn describe(args: &Args, scenario: &Scenario) -> Vec<Basis> {
    let market = &scenario.market;
    let seen = origin(args.spot_advisor.as_deref().or(args.market.as_deref()), market);
    let interruptions = match &args.actual_risk {
        Some(path) => format!(
            "a model: expected values from {}. Strategies see {seen}",
            origin(Some(path), scenario.actual_risk.as_ref().unwrap_or(market))
        ),
        None => format!(
            "a model: expected values from {seen}. Spotwright plans on the same bands, so the gain is what it would be if they were right"
        ),
    };
    let mut offerings = market.instance_types.iter().flat_map(|t| &t.offerings);
    let only_spot = offerings.all(|offering| offering.capacity_type == CapacityType::Spot);
    let on_demand = match &args.on_demand_prices {
        Some(path) => format!("recorded in {}", file(path)),
        None if only_spot => "none, so only spot is bought; see --on-demand-prices".into(),
        None if args.market.is_some() => {
            format!("the market's{}, throughout", dated(market, "on-demand-prices"))
        }
        None => format!("the bundled list prices{}, throughout", dated(market, "on-demand-prices")),
    };
    let pools = scenario.recordings.keys().map(|(name, zone)| format!("{name} in {zone}"));
    let recorded = if scenario.recordings.is_empty() {
        "none applies; see --availability".into()
    } else {
        format!("{} follow their traces, repeated from the first day on", some_of(pools))
    };
    [
        (
            "Spot prices",
            format!("recorded in {}, the same in every zone. Decisions see only earlier days", file(&args.prices)),
        ),
        ("On-demand prices", on_demand),
        ("Work", format!("today's scores{}: {}", dated(market, "cpu-scores"), market.cpu_benchmark)),
        ("Interruptions", interruptions),
        ("Recordings", recorded),
        (
            "Churn",
            format!(
                "a model: a review every {}; a launch costs {} of the node and ${POD_MOVE_COST} a pod",
                quantity(args.review_days, "day"),
                humantime::format_duration(args.launch_time)
            ),
        ),
        (
            "Supply",
            format!(
                "{}, throughout. price-only and spotverse-pod get every node that they ask for, whatever the caps",
                quantity(market.zones.len() as u64, "zone")
            ),
        ),
    ]
    .map(|(figure, rests_on)| Basis { figure, rests_on })
    .into()
}

fn origin(path: Option<&Path>, market: &Market) -> String {
    let date = dated(market, "interruptions");
    match path {
        _ if !risk_bands::any_in(market) => "one assumed band for every pool".into(),
        Some(path) => format!("the risk bands in {}{date}, held throughout", file(path)),
        None => format!(
            "the bundled risk bands (estimates{date}, with none for newer families), held throughout"
        ),
    }
}

/// Such as " of 2026-02-21", where the source has a date.
fn dated(market: &Market, source: &str) -> String {
    let source = market.sources.iter().find(|known| known.name == source);
    let day = source.and_then(|source| source.as_of.as_deref()?.get(..10));
    day.map(|day| format!(" of {day}")).unwrap_or_default()
}

fn file(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
