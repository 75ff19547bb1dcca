//! The result of `replay market`.

use chrono::NaiveDate;
use serde::Serialize;
use spotwright_cli::report::document::{Document, TableOf};
use spotwright_server::query::figures::{against, percent, quantity, trimmed};

use crate::simulator::replays::market::Outcome;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MarketReplay {
    pub region: String,
    pub from: NaiveDate,
    pub until: NaiveDate,
    pub days: u64,
    pub pods: u64,
    pub strategies: Vec<Outcome>,
    pub basis: Vec<Basis>,
    pub warnings: Vec<String>,
}

/// Whether a figure is recorded, modelled or of another date.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Basis {
    pub figure: &'static str,
    pub rests_on: String,
}

impl MarketReplay {
    pub fn document(&self) -> Document {
        let mut document = Document::default();
        document.title(format!(
            "{} in {} for {}, {} to {} (a simulation on recorded prices)",
            quantity(self.pods, "pod"),
            self.region,
            quantity(self.days, "day"),
            self.from,
            self.until
        ));
        let rival = self.strategies.iter().find(|outcome| outcome.name == "price-only");
        let relative = |outcome: &Outcome, figure: fn(&Outcome) -> f64| {
            against(figure(outcome), rival.map_or(0.0, figure))
        };
        let dollars = |usd: f64| format!("${}", trimmed(usd, 0));
        let unless_zero = |value: f64, text: String| if value > 0.0 { text } else { String::new() };

        document.heading("Totals");
        TableOf::all(&self.strategies)
            .text("Strategy", |o| o.name.into())
            .number("Cost", |o| dollars(o.cost_usd))
            .number("Of it churn", |o| dollars(o.churn_cost_usd))
            .number("Nodes", |o| trimmed(o.mean_nodes, 1))
            .number("Launches", |o| trimmed(o.node_launches, 0))
            .number("Pods interrupted", |o| trimmed(o.interruptions, 1))
            .number("Of them recorded", |o| {
                unless_zero(
                    o.recorded_share + o.recorded_interruptions,
                    trimmed(o.recorded_interruptions, 0),
                )
            })
            .number("Nodes interrupted", |o| trimmed(o.node_interruptions, 1))
            .number("On-demand", |o| unless_zero(o.on_demand_share, percent(o.on_demand_share)))
            .number("Unplaced pod-days", |o| {
                unless_zero(o.unplaced_pod_days, trimmed(o.unplaced_pod_days, 0))
            })
            .add_to(&mut document);
        document.heading("Against price-only");
        TableOf::all(&self.strategies)
            .text("Strategy", |o| o.name.into())
            .number("Cost", |o| relative(o, |o| o.cost_usd))
            .number("Work", |o| relative(o, |o| o.work))
            .number("Work/$", |o| relative(o, |o| o.work_per_dollar))
            .number("GPU work/$", |o| relative(o, |o| o.gpu_work_per_dollar))
            .number("Pods interrupted", |o| relative(o, |o| o.interruptions))
            .number("Nodes interrupted", |o| relative(o, |o| o.node_interruptions))
            .add_to(&mut document);
        document.heading("What the figures rest on");
        document.facts(self.basis.iter().map(|basis| (basis.figure, basis.rests_on.clone())));
        document
    }
}
