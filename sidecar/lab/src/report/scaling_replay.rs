//! The result of `replay scaling`.

use serde::Serialize;
use spotwright_cli::report::document::{Document, TableOf};
use spotwright_server::query::figures::{against, quantity, trimmed};

use super::forecast::figure;
use super::trace_span::TraceSpan;
use crate::simulator::models::service::Model;
use crate::simulator::replays::scaling::{Comparison, Outcome};
use crate::trace::LoadedTrace;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ScalingReplay {
    /// Always true: no figure was measured on a cluster.
    simulation: bool,
    trace: TraceSpan,
    model: Assumptions,
    #[serde(flatten)]
    comparison: Comparison,
    warnings: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Assumptions {
    pod_capacity: f64,
    service_time_ms: f64,
    slo_ms: f64,
    timeout_ms: f64,
    pod_startup_seconds: f64,
    node_startup_seconds: f64,
    pods_per_node: u32,
    min_replicas: u32,
    max_replicas: u32,
    nodes_ahead: bool,
}

impl ScalingReplay {
    pub fn new(loaded: LoadedTrace, model: &Model, comparison: Comparison) -> Self {
        Self {
            simulation: true,
            trace: TraceSpan::of(&loaded.trace),
            model: Assumptions {
                pod_capacity: model.capacity_for(&loaded.trace),
                service_time_ms: model.service_time.as_secs_f64() * 1000.0,
                slo_ms: model.slo.as_secs_f64() * 1000.0,
                timeout_ms: model.timeout().as_secs_f64() * 1000.0,
                pod_startup_seconds: model.pod_startup.as_secs_f64(),
                node_startup_seconds: model.node_startup.as_secs_f64(),
                pods_per_node: model.pods_per_node,
                min_replicas: model.min_replicas,
                max_replicas: model.max_replicas,
                nodes_ahead: model.nodes_ahead,
            },
            comparison,
            warnings: loaded.warnings,
        }
    }

    pub fn document(&self) -> Document {
        let Comparison { strategies: [hpa, lare, spotwright], tuned_hpa } = &self.comparison;
        let rows =
            [("hpa", hpa), ("lare", lare), ("spotwright", spotwright), ("hpa, tuned", tuned_hpa)];
        let mut document = Document::default();
        document.title(format!("Autoscalers on {} (a simulation)", self.trace));
        let ms = |ms: f64| format!("{} ms", figure(ms));
        let whole = |value: f64| trimmed(value, 0);
        TableOf::all(&rows)
            .text("Strategy", |(name, _)| (*name).into())
            .number("Target", |(_, o)| format!("{}%", trimmed(o.target_cpu_percent, 1)))
            .number("Mean", |(_, o)| ms(o.mean_latency_ms.round()))
            .number("p95", |(_, o)| ms(o.p95_latency_ms.round()))
            .number("Within SLO", |(_, o)| format!("{:.2}%", o.slo_attainment * 100.0))
            .number("Replica-minutes", |(_, o)| whole(o.scaled.replica_minutes))
            .number("Node-minutes", |(_, o)| whole(o.scaled.node_minutes))
            .number("Scalings", |(_, o)| whole(o.scaled.scalings.into()))
            .add_to(&mut document);

        let change = |other: &Outcome, of: fn(&Outcome) -> f64| against(of(spotwright), of(other));
        document.heading("What spotwright changes");
        TableOf::all(&[rows[0], rows[3]])
            .text("Against", |(name, _)| (*name).into())
            .number("Mean", |(_, o)| change(o, |o| o.mean_latency_ms))
            .number("p95", |(_, o)| change(o, |o| o.p95_latency_ms))
            .number("SLO misses", |(_, o)| change(o, |o| 1.0 - o.slo_attainment))
            .number("Replica-minutes", |(_, o)| change(o, |o| o.scaled.replica_minutes))
            .add_to(&mut document);

        let model = &self.model;
        let pods = format!(
            "{} to {}, each ready in {} s and fully busy at a value of {}",
            model.min_replicas,
            model.max_replicas,
            figure(model.pod_startup_seconds),
            figure(model.pod_capacity)
        );
        let requests = format!(
            "{} on an idle pod, an SLO of {}, refused at {}",
            ms(model.service_time_ms),
            ms(model.slo_ms),
            ms(model.timeout_ms)
        );
        let nodes = format!(
            "each holds {} and is ready in {} s{}",
            quantity(model.pods_per_node, "pod"),
            figure(model.node_startup_seconds),
            if model.nodes_ahead { "; spotwright launches them ahead" } else { "" }
        );
        document.heading("The model, which flags can change");
        document.facts([("Pods", pods), ("Requests", requests), ("Nodes", nodes)]);
        document
    }
}
