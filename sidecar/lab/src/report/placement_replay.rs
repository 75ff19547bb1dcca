//! The result of `replay placement`, as JSON and for people.

use serde::Serialize;
use spotwright_cli::report::document::{Document, TableOf};
use spotwright_control::placement::Load;
use spotwright_server::query::figures::quantity;

use crate::simulator::models::usage::Trace;
use crate::simulator::replays::placement::{Outcome, PODS_PER_NODE, Settings, Strategy};

/// The forecast errors that the published scheduler, which this follows, reports on its own cluster, in percent.
const SOURCE_ERRORS: Load = Load { cpu: 8.4, memory: 5.1, storage: 12.3 };

/// In points. Less is rounding.
const NO_SPREAD: f64 = 1e-9;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlacementReplay {
    simulated: bool,
    nodes: usize,
    pods: usize,
    series: usize,
    minutes: usize,
    seeds: u64,
    pod_lifetime_minutes: f64,
    mean_cpu_load_percent: f64,
    strategies: Vec<StrategyRow>,
    /// The CPU spread of a placer that knows the next 20 minutes and ignores requests.
    foresight_spread_points: f64,
    forecast_errors: Vec<ErrorRow>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct StrategyRow {
    name: &'static str,
    /// Of CPU.
    mean_spread_points: f64,
    spread_points_by_seed: Vec<f64>,
    /// Against `default`, unless that has no spread.
    reduction_percent: Option<f64>,
    memory_spread_points: f64,
    /// `None` if the trace has no disk traffic.
    storage_spread_points: Option<f64>,
    overloaded_percent: f64,
}

/// Mean absolute errors five minutes ahead, as a percentage of the mean load.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ErrorRow {
    resource: &'static str,
    error_percent: f64,
    last_value_error_percent: f64,
    source_error_percent: f64,
}

impl PlacementReplay {
    pub fn new(trace: &Trace, settings: &Settings, outcomes: &[Outcome]) -> Self {
        let of = |strategy| outcomes.iter().find(|outcome| outcome.strategy == strategy);
        let spread_of = |strategy| of(strategy).map_or(0.0, |own| own.mean.spread.cpu * 100.0);
        let baseline = spread_of(Strategy::Default);
        let rivals = outcomes.iter().filter(|own| own.strategy != Strategy::Foresight);
        let row = |outcome: &Outcome| {
            let spread = outcome.mean.spread * 100.0;
            let by_seed = outcome.cpu_spread_by_seed.iter().map(|spread| spread * 100.0);
            StrategyRow {
                name: outcome.strategy.name(),
                mean_spread_points: spread.cpu,
                spread_points_by_seed: by_seed.collect(),
                reduction_percent: (baseline > NO_SPREAD)
                    .then(|| (1.0 - spread.cpu / baseline) * 100.0),
                memory_spread_points: spread.memory,
                storage_spread_points: (outcome.mean.load.storage > 0.0).then_some(spread.storage),
                overloaded_percent: outcome.mean.overloaded * 100.0,
            }
        };
        Self {
            simulated: true,
            nodes: settings.nodes,
            pods: settings.nodes * PODS_PER_NODE,
            series: trace.series.len(),
            minutes: trace.minutes(),
            seeds: settings.seeds(),
            pod_lifetime_minutes: settings.pod_lifetime.as_secs_f64() / 60.0,
            mean_cpu_load_percent: of(Strategy::Default)
                .map_or(0.0, |any| any.mean.load.cpu * 100.0),
            strategies: rivals.map(row).collect(),
            foresight_spread_points: spread_of(Strategy::Foresight),
            forecast_errors: of(Strategy::Spotwright).map(errors).unwrap_or_default(),
        }
    }

    pub fn document(&self) -> Document {
        let mut document = Document::default();
        let nodes = quantity(self.nodes as u64, "node");
        document.title(format!("Simulated placement of {} pods on {nodes}", self.pods));
        let (hours, life) = (self.minutes as f64 / 60.0, self.pod_lifetime_minutes);
        let (series, seeds) = (self.series, quantity(self.seeds, "seed"));
        let (load, spread) = (self.mean_cpu_load_percent, self.foresight_spread_points);
        document.facts([
            ("Trace", format!("{series} series over {hours:.1} hours, {seeds}")),
            (
                "Model",
                format!("pods live {life:.0} minutes on average; mean CPU load is {load:.1}%"),
            ),
            (
                "Foresight",
                format!("knowing the next 20 minutes would leave a CPU spread of {spread:.2}"),
            ),
        ]);
        let points = |points: f64| format!("{points:.2}");
        let percent = |percent: f64| format!("{percent:.1}%");
        document.heading("Busiest node less idlest, in points of load");
        TableOf::all(&self.strategies)
            .text("strategy", |row| row.name.into())
            .number("cpu", |row| points(row.mean_spread_points))
            .number("by seed", |row| {
                let seeds = row.spread_points_by_seed.iter().copied();
                let most = seeds.clone().fold(0.0, f64::max);
                format!("{:.2} to {most:.2}", seeds.fold(most, f64::min))
            })
            .number("reduction", |row| row.reduction_percent.map(percent).unwrap_or_default())
            .number("memory", |row| points(row.memory_spread_points))
            .number("storage", |row| row.storage_spread_points.map(points).unwrap_or_default())
            .number("overloaded", |row| format!("{:.2}%", row.overloaded_percent))
            .add_to(&mut document);
        if !self.forecast_errors.is_empty() {
            document.heading("Error in a node's load five minutes ahead");
        }
        TableOf::all(&self.forecast_errors)
            .text("resource", |row| row.resource.into())
            .number("forecast", |row| percent(row.error_percent))
            .number("last value", |row| percent(row.last_value_error_percent))
            .number("source, on its own cluster", |row| percent(row.source_error_percent))
            .add_to(&mut document);
        document
    }
}

fn errors(outcome: &Outcome) -> Vec<ErrorRow> {
    let row = |resource, of: fn(Load) -> f64| {
        let percent = |error: Load| of(error.share_of(outcome.mean.load)) * 100.0;
        (of(outcome.mean.load) > 0.0).then(|| ErrorRow {
            resource,
            error_percent: percent(outcome.mean.forecast_error),
            last_value_error_percent: percent(outcome.mean.last_value_error),
            source_error_percent: of(SOURCE_ERRORS),
        })
    };
    let rows = [row("cpu", |l| l.cpu), row("memory", |l| l.memory), row("storage", |l| l.storage)];
    rows.into_iter().flatten().collect()
}
