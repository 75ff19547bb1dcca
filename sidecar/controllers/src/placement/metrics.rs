//! The agent's metrics.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::Errors;

type Label = [(&'static str, &'static str); 1];

#[derive(Clone, Default)]
pub(crate) struct Metrics {
    pods: Family<Label, Counter>,
    skips: Family<Label, Counter>,
    nodes: Family<Label, Gauge>,
    pub errors: Errors,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let this = Self::default();
        registry.register(
            "placement_pods",
            "Pods that the extender was asked to filter for, by result: judged, observed, stale or unreadable",
            this.pods.clone(),
        );
        registry.register(
            "placement_skips",
            "Nodes that the extender skipped for a pod, or would have in observe mode, by reason",
            this.skips.clone(),
        );
        registry.register(
            "placement_nodes",
            "Nodes, by whether the last reading of Prometheus had their load: measured or unmeasured",
            this.nodes.clone(),
        );
        let errors =
            Errors::register(registry, "placement_errors", "Errors of placement, by step", &[]);
        Self { errors, ..this }
    }

    pub fn asked(&self, result: &'static str) {
        self.pods.get_or_create(&[("result", result)]).inc();
    }

    pub fn skipped(&self, reason: &'static str) {
        self.skips.get_or_create(&[("reason", reason)]).inc();
    }

    pub fn covered(&self, measured: usize, all: usize) {
        let before = self.nodes.get_or_create(&[("state", "measured")]).set(measured as i64);
        let unmeasured = all.saturating_sub(measured) as i64;
        let missed = self.nodes.get_or_create(&[("state", "unmeasured")]).set(unmeasured);
        if measured == 0 && all > 0 && (before > 0 || missed == 0) {
            tracing::warn!(
                "Prometheus has no fresh node-exporter metrics for any node, so the extender passes them all"
            );
        }
    }
}
