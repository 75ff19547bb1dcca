//! What the simulation assumes about a service and its cluster. Every strategy meets the same model.

use std::time::Duration;

use super::Trace;

/// The simulation advances by this many seconds, a third of the HPA's period.
pub(super) const TICK: f64 = 5.0;

#[derive(Debug, Clone, PartialEq)]
pub struct Model {
    /// The value in the trace that keeps one pod fully busy. `None` takes [`Model::capacity_for`]'s rule.
    pub pod_capacity: Option<f64>,
    /// The mean time that a request takes on an idle pod.
    pub service_time: Duration,
    pub slo: Duration,
    /// A pod refuses requests once its queue is this long. They count as this slow, and as SLO misses.
    pub timeout: Duration,
    pub pod_startup: Duration,
    pub node_startup: Duration,
    pub pods_per_node: u32,
    pub min_replicas: u32,
    pub max_replicas: u32,
}

impl Default for Model {
    fn default() -> Self {
        Self {
            pod_capacity: None,
            // A tenth of the SLO: an idle pod meets it with ease, and a pod near saturation does not.
            service_time: Duration::from_millis(100),
            // As in the LARE-HPA paper, like the replica range.
            slo: Duration::from_secs(1),
            // Envoy's default for a route.
            timeout: Duration::from_secs(15),
            // Enough to pull an image, start a runtime and pass a probe that runs every 10 s.
            pod_startup: Duration::from_secs(30),
            // About what an EC2 node takes to join a cluster.
            node_startup: Duration::from_secs(60),
            // So that the replica range spans several nodes, and most new pods still find room.
            pods_per_node: 4,
            min_replicas: 1,
            max_replicas: 16,
        }
    }
}

impl Model {
    /// The smallest pod with which the maximum replicas can serve the busiest step, and a quarter of
    /// them the mean step. The first keeps every overload avoidable; the second leaves a flat trace room.
    pub fn capacity_for(&self, trace: &Trace) -> f64 {
        let values = || trace.values.iter().flatten().copied();
        let mean = values().sum::<f64>() / values().count().max(1) as f64;
        let sized = values().fold(4.0 * mean, f64::max) / f64::from(self.max_replicas.max(1));
        self.pod_capacity.unwrap_or(if sized.is_normal() { sized } else { 1.0 })
    }

    pub(super) fn limit(&self, replicas: u32) -> u32 {
        replicas.min(self.max_replicas).max(self.min_replicas).max(1)
    }
}

#[cfg(test)]
mod tests {
    use chrono::DateTime;

    use super::*;

    #[test]
    fn sizes_a_pod_by_the_peak_or_by_the_mean_whichever_asks_for_more() {
        let capacity = |values: &[f64]| {
            let values = values.iter().copied().map(Some).chain([None]).collect();
            let step = Duration::from_secs(60);
            Model::default().capacity_for(&Trace { start: DateTime::UNIX_EPOCH, step, values })
        };
        assert_eq!(capacity(&[0.0, 0.0, 0.0, 0.0, 160.0]), 10.0);
        assert_eq!(capacity(&[40.0, 40.0]), 10.0);
        assert_eq!(capacity(&[0.0, 0.0]), 1.0);
    }
}
