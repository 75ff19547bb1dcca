//! What each strategy adds to kube-scheduler. All are shown the same metrics at the same times.

use std::time::Duration;

use spotwright_control::placement::{DEFAULT_OVERLOAD, Ewma, Load, NodeForecast, PodLoad, judge};

use super::kube_scheduler::KubeScheduler;

/// How often metrics are read, and the span that a reading averages.
pub(super) const TICK: Duration = Duration::from_mins(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Strategy {
    /// kube-scheduler alone.
    Default,
    /// An extender that favours the node with the least CPU load in the last reading.
    CurrentLoad,
    /// The extender's own forecasts, filter and scores.
    Spotwright,
}

impl Strategy {
    pub const ALL: [Self; 3] = [Self::Default, Self::CurrentLoad, Self::Spotwright];

    pub fn name(self) -> &'static str {
        match self {
            Self::Default => "default",
            Self::CurrentLoad => "current-load",
            Self::Spotwright => "spotwright",
        }
    }
}

pub(super) enum Extender {
    None,
    CurrentLoad { readings: Vec<Load> },
    Spotwright { capacity: Load, nodes: Vec<NodeForecast>, workloads: Vec<Ewma> },
}

impl Extender {
    pub fn new(strategy: Strategy, nodes: usize, capacity: Load, workloads: usize) -> Self {
        match strategy {
            Strategy::Default => Self::None,
            Strategy::CurrentLoad => Self::CurrentLoad { readings: vec![Load::ZERO; nodes] },
            Strategy::Spotwright => Self::Spotwright {
                capacity,
                nodes: vec![NodeForecast::new(TICK); nodes],
                workloads: vec![Ewma::default(); workloads],
            },
        }
    }

    /// Shows it the minute that has just ended: each node's load, and the use of each workload's pods.
    pub fn observe(&mut self, loads: &[Load], uses: &[Load], now: Duration) {
        match self {
            Self::None => {}
            Self::CurrentLoad { readings } => readings.copy_from_slice(loads),
            Self::Spotwright { nodes, workloads, .. } => {
                nodes.iter_mut().zip(loads).for_each(|(node, load)| node.observe(*load, now));
                workloads.iter_mut().zip(uses).for_each(|(ewma, used)| ewma.observe(*used));
            }
        }
    }

    pub fn forecasts(&self) -> Option<Vec<Load>> {
        let Self::Spotwright { nodes, .. } = self else { return None };
        nodes.iter().map(NodeForecast::ahead).collect()
    }

    /// The feasible nodes that pass, each with its score.
    pub fn consult(
        &self,
        scheduler: &mut KubeScheduler,
        workload: usize,
        now: Duration,
    ) -> Vec<(usize, u8)> {
        let feasible = scheduler.feasible(workload);
        match self {
            Self::None => feasible.iter().map(|node| (*node, 0)).collect(),
            Self::CurrentLoad { readings } => {
                let loads = feasible.iter().map(|node| readings[*node].cpu);
                let least = loads.clone().fold(f64::INFINITY, f64::min);
                let range = (loads.clone().fold(least, f64::max) - least).max(f64::MIN_POSITIVE);
                let score = |load: f64| (10.0 * (1.0 - (load - least) / range)).round() as u8;
                feasible.iter().copied().zip(loads.map(score)).collect()
            }
            Self::Spotwright { capacity, nodes, workloads } => {
                let used = workloads[workload].value().unwrap_or_default();
                let pod = PodLoad::new(used, scheduler.request(workload));
                let outlook =
                    |node: &usize| nodes[*node].outlook(*capacity, scheduler.requested(*node), now);
                let outlooks: Vec<_> = feasible.iter().map(outlook).collect();
                let verdicts = feasible.iter().zip(judge(&pod, &outlooks, DEFAULT_OVERLOAD));
                verdicts
                    .filter(|(_, v)| v.skip.is_none())
                    .map(|(node, v)| (*node, v.score))
                    .collect()
            }
        }
    }

    pub fn placed(&mut self, pod: usize, workload: usize, node: usize, now: Duration) {
        if let Self::Spotwright { nodes, workloads, .. } = self {
            nodes[node].place(pod as u64, workloads[workload].value().unwrap_or_default(), now);
            nodes[node].start(pod as u64, now);
        }
    }

    pub fn ended(&mut self, pod: usize, workload: usize, node: usize, now: Duration) {
        if let Self::Spotwright { nodes, workloads, .. } = self {
            nodes[node].remove(pod as u64, workloads[workload].value().unwrap_or_default(), now);
        }
    }
}
