//! The result of `replay cluster`.

use serde::Serialize;
use spotwright_cli::report::document::{Block, Chart, Document, Figure, TableOf};
use spotwright_core::time::spoken;
use spotwright_server::query::figures::{
    against, more_or_less, percent, quantity, ratio, trimmed, whole,
};

use super::Basis;
use crate::simulator::{Outcome, Sample, Scenario, Strategy};

/// The points of one line in a chart.
const MOST_POINTS: usize = 336;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterReplay {
    region: String,
    days: f64,
    sample_seconds: u64,
    strategies: Vec<Outcome>,
    basis: Vec<Basis>,
    warnings: Vec<String>,
}

impl ClusterReplay {
    pub fn new(scenario: &Scenario, strategies: Vec<Outcome>, warnings: Vec<String>) -> Self {
        let (region, days) =
            (scenario.market.region.clone(), scenario.length.as_secs_f64() / 86_400.0);
        Self {
            region,
            days,
            sample_seconds: Sample::SECONDS,
            strategies,
            basis: basis(scenario),
            warnings,
        }
    }

    fn cost(&self, strategy: Strategy) -> Option<f64> {
        self.strategies.iter().find(|own| own.name == strategy).map(|own| own.cost_usd)
    }

    pub fn document(&self) -> Document {
        let mut document = Document { warnings: self.warnings.clone(), ..Document::default() };
        let (days, rival) = (trimmed(self.days, 2), self.cost(Strategy::Karpenter));
        let span = format!(
            "{days} simulated day{} in {}",
            if days == "1" { "" } else { "s" },
            self.region
        );
        document.title(
            match self
                .cost(Strategy::Spotwright)
                .zip(rival)
                .and_then(|(ours, rival)| ratio(ours, rival))
            {
                Some(change) => format!(
                    "Over {span}, Spotwright pays {} {} Karpenter alone",
                    more_or_less(change),
                    if more_or_less(change) == more_or_less(0.0) { "as" } else { "than" }
                ),
                None => span,
            },
        );
        let has_requests = self.strategies.iter().any(|own| own.slo_miss_share > 0.0);
        TableOf::all(&self.strategies)
            .text("Strategy", |own| own.name.label().into())
            .number("Bill", |own| {
                if own.cost_usd < 100.0 {
                    format!("${:.2}", own.cost_usd)
                } else {
                    format!("${}", trimmed(own.cost_usd, 0))
                }
            })
            .number("Against Karpenter", |own| against(own.cost_usd, rival.unwrap_or(0.0)))
            .number("Pods restarted", |own| whole(own.pods_restarted))
            .number("Pods interrupted", |own| {
                format!(
                    "{} ({} expected)",
                    whole(own.pods_interrupted),
                    trimmed(own.expected_pods_interrupted, 1)
                )
            })
            .number("Pod-minutes waited", |own| trimmed(own.pod_wait_seconds / 60.0, 0))
            .number("SLO misses", |own| {
                if has_requests {
                    format!("{:.2}%", 100.0 * own.slo_miss_share)
                } else {
                    String::new()
                }
            })
            .add_to(&mut document);
        for plans in
            self.strategies.iter().map(|own| &own.fresh_plans_usd).filter(|plans| !plans.is_empty())
        {
            let cost = plans.iter().sum::<f64>() / plans.len() as f64 * self.days * 24.0;
            let text = format!("${cost:.2}, if moving pods took no time and no money");
            document.facts([("A fresh plan every hour", text)]);
        }
        document.blocks.extend([
            self.chart("Dollars an hour", |sample| sample.hourly_cost_usd),
            self.chart("Pods", |sample| sample.pods as f64),
            self.chart("Percent of the pods in the largest spot pool", |sample| {
                100.0 * sample.largest_pool_share
            }),
        ]);
        document.heading("What the figures rest on");
        document.facts(self.basis.iter().map(|basis| (basis.figure, basis.rests_on.clone())));
        document
    }

    fn chart(&self, caption: &str, figure: fn(&Sample) -> f64) -> Block {
        let line = |Outcome { name, samples, .. }: &Outcome| {
            let parts = samples.chunks(samples.len().div_ceil(MOST_POINTS).max(1));
            (
                name.label().into(),
                parts
                    .map(|part| part.iter().map(figure).sum::<f64>() / part.len() as f64)
                    .collect(),
            )
        };
        Block::Figure(Figure::Lines(Chart {
            caption: caption.into(),
            days: self.days,
            lines: self.strategies.iter().map(line).collect(),
        }))
    }
}

fn basis(scenario: &Scenario) -> Vec<Basis> {
    let Scenario { model, demands, jobs, .. } = scenario;
    let moves = if scenario.prices.is_some() {
        "and move daily as the recorded ones did"
    } else {
        "and do not change; --prices moves them"
    };
    let traffic = match demands.len() as u64 {
        0 => "None, so no workload scales; give --traffic".into(),
        count => format!(
            "It drives {}, each at its first replicas at the trace's mean. A request takes {} and misses its SLO after {}",
            quantity(count, "autoscaled workload"),
            humantime::format_duration(model.service_time),
            humantime::format_duration(model.slo)
        ),
    };
    let arrivals = format!(
        "The table has {}. One that restarts loses up to 15 minutes of work",
        quantity(jobs.len() as u64, "Job")
    );
    let rows = [
        Some((
            "Prices",
            format!(
                "They are the market's{}, {moves}",
                if scenario.market.estimated() { " estimates" } else { "" }
            ),
        )),
        Some(("Traffic", traffic)),
        (!jobs.is_empty()).then_some(("Jobs", arrivals)),
        Some((
            "Speed",
            format!(
                "Autoscaled pods and arriving Jobs get {} of the benchmark's speed-up",
                percent(scenario.real_speed_up)
            ),
        )),
        Some(("Interruptions", "Drawn at the rates of the market's risk bands".into())),
        Some((
            "Start-up",
            format!(
                "A node takes {} and a pod {}",
                spoken(model.node_startup),
                spoken(model.pod_startup)
            ),
        )),
        Some((
            "Karpenter",
            "A model of its provisioning and consolidation, under the input's NodePools".into(),
        )),
        Some((
            "Spotwright",
            format!(
                "Its own decisions, with searches of {} and a look at the whole cluster every {}. Searches stop on time, so runs differ a little",
                humantime::format_duration(scenario.timeout),
                spoken(scenario.look_pause)
            ),
        )),
    ];
    rows.into_iter().flatten().map(|(figure, rests_on)| Basis { figure, rests_on }).collect()
}
