//! The agent's metrics.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::Errors;
use crate::metrics::{Labelled, Register};

#[derive(Clone)]
pub(crate) struct Metrics {
    pub pods: Labelled<Counter>,
    pub skips: Labelled<Counter>,
    nodes: Labelled<Gauge>,
    pub errors: Errors,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        Self {
            pods: registry.add(
                "placement_pods",
                "Pods that the extender was asked to filter for, by result: judged, observed, stale or unreadable",
            ),
            skips: registry.add(
                "placement_skips",
                "Nodes that the extender skipped for a pod, or would have in observe mode, by reason",
            ),
            nodes: registry.add(
                "placement_nodes",
                "Nodes, by whether the last reading of Prometheus had their load: measured or unmeasured",
            ),
            errors: Errors::register(registry, "placement_errors", "Errors of placement, by step", &[]),
        }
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
