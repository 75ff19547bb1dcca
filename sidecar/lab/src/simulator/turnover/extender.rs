//! What each strategy adds to kube-scheduler. All are shown the same metrics at the same times.

use std::time::Duration;

use spotwright_control::placement::{DEFAULT_OVERLOAD, Ewma, Load, NodeForecast, PodLoad, judge};

use super::READING;
use crate::simulator::models::scheduler::Candidate;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Strategy {
    /// kube-scheduler alone.
    Default,
    /// An extender that favours the node with the least CPU load in the last reading.
    CurrentLoad,
    /// The extender's own forecasts, filter and scores.
    Spotwright,
    /// An oracle, to compare the others with: each pod goes to the node that will be idlest, whatever is requested.
    /// The spread that it leaves comes from use that changes under running pods.
    Foresight,
}

impl Strategy {
    pub const ALL: [Self; 4] =
        [Self::Default, Self::CurrentLoad, Self::Spotwright, Self::Foresight];

    pub fn name(self) -> &'static str {
        match self {
            Self::Default => "default",
            Self::CurrentLoad => "current-load",
            Self::Spotwright => "spotwright",
            Self::Foresight => "foresight",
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
            Strategy::Default | Strategy::Foresight => Self::None,
            Strategy::CurrentLoad => Self::CurrentLoad { readings: vec![Load::ZERO; nodes] },
            Strategy::Spotwright => Self::Spotwright {
                capacity,
                nodes: vec![NodeForecast::new(READING); nodes],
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

    /// Scores the candidates for a pod of `workload`, and drops those that do not pass. `requested` is by node.
    pub fn consult(
        &self,
        candidates: &mut Vec<Candidate>,
        (workload, request): (usize, Load),
        requested: &[Load],
        now: Duration,
    ) {
        match self {
            Self::None => {}
            Self::CurrentLoad { readings } => {
                let loads = candidates.iter().map(|own| readings[own.node].cpu);
                let least = loads.clone().fold(f64::INFINITY, f64::min);
                let range = (loads.fold(least, f64::max) - least).max(f64::MIN_POSITIVE);
                let score = |load: f64| (10.0 * (1.0 - (load - least) / range)).round() as u8;
                candidates.iter_mut().for_each(|own| own.extender = score(readings[own.node].cpu));
            }
            Self::Spotwright { capacity, nodes, workloads } => {
                let pod = PodLoad::new(workloads[workload].value().unwrap_or_default(), request);
                let outlook = |own: &Candidate| {
                    nodes[own.node].outlook(*capacity, requested[own.node].share_of(*capacity), now)
                };
                let outlooks: Vec<_> = candidates.iter().map(outlook).collect();
                let mut verdicts = judge(&pod, &outlooks, DEFAULT_OVERLOAD).into_iter();
                candidates.retain_mut(|own| {
                    let passed = verdicts.next().filter(|verdict| verdict.skip.is_none());
                    passed.map(|verdict| own.extender = verdict.score).is_some()
                });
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
