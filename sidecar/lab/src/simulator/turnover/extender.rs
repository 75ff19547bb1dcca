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

pub(super) struct Extender {
    pub strategy: Strategy,
    capacity: Load,
    /// The last of each node.
    readings: Vec<Load>,
    /// By node, and by workload. Only Spotwright has any.
    pub nodes: Vec<NodeForecast>,
    workloads: Vec<Ewma>,
}

impl Extender {
    pub fn new(strategy: Strategy, nodes: usize, capacity: Load, workloads: usize) -> Self {
        let readings = vec![Load::ZERO; nodes];
        let [nodes, workloads] =
            if strategy == Strategy::Spotwright { [nodes, workloads] } else { [0; 2] };
        let nodes = vec![NodeForecast::new(READING); nodes];
        Self { strategy, capacity, readings, nodes, workloads: vec![Ewma::default(); workloads] }
    }

    /// Shows it the minute that has just ended: each node's load, and the use of each workload's pods.
    pub fn observe(&mut self, loads: &[Load], uses: &[Load], now: Duration) {
        self.readings.copy_from_slice(loads);
        self.nodes.iter_mut().zip(loads).for_each(|(node, load)| node.observe(*load, now));
        self.workloads.iter_mut().zip(uses).for_each(|(ewma, used)| ewma.observe(*used));
    }

    pub fn forecasts(&self) -> Option<Vec<Load>> {
        self.nodes.first().and_then(|_| self.nodes.iter().map(NodeForecast::ahead).collect())
    }

    /// What a pod of the workload is expected to use.
    pub fn expected(&self, workload: usize) -> Load {
        self.workloads.get(workload).and_then(|own| own.value()).unwrap_or_default()
    }

    /// Scores the `candidates`, and drops those that do not pass. `requested` is by node.
    pub fn consult(
        &self,
        pod: &PodLoad,
        candidates: &mut Vec<Candidate>,
        requested: &[Load],
        now: Duration,
    ) {
        let Self { strategy, capacity, readings, nodes, .. } = self;
        if *strategy == Strategy::CurrentLoad {
            let loads = candidates.iter().map(|own| readings[own.node].cpu);
            let least = loads.clone().fold(f64::INFINITY, f64::min);
            let range = (loads.fold(least, f64::max) - least).max(f64::MIN_POSITIVE);
            let score = |load: f64| (10.0 * (1.0 - (load - least) / range)).round() as u8;
            candidates.iter_mut().for_each(|own| own.extender = score(readings[own.node].cpu));
        } else if *strategy == Strategy::Spotwright {
            let outlook =
                |at: usize| nodes[at].outlook(*capacity, requested[at].share_of(*capacity), now);
            let outlooks = Vec::from_iter(candidates.iter().map(|own| outlook(own.node)));
            let mut verdicts = judge(pod, &outlooks, DEFAULT_OVERLOAD).into_iter();
            candidates.retain_mut(|own| {
                let passed = verdicts.next().filter(|verdict| verdict.skip.is_none());
                passed.map(|verdict| own.extender = verdict.score).is_some()
            });
        }
    }
}
