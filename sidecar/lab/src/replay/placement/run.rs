//! One strategy over one scenario, minute by minute.

use std::collections::VecDeque;
use std::time::Duration;

use spotwright_control::placement::{DEFAULT_OVERLOAD, HORIZON, Load};

use super::kube_scheduler::KubeScheduler;
use super::scenario::Scenario;
use super::strategy::{Extender, TICK};
use super::{Settings, Strategy, Trace};

/// Means over the scored minutes, in shares of a node.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Measures {
    /// The busiest node's load less the idlest's.
    pub spread: Load,
    pub load: Load,
    /// The share of nodes that are overloaded in any resource.
    pub overloaded: f64,
    /// How far each node's load was from its forecast, and from its reading, five minutes before.
    pub forecast_error: Load,
    pub last_value_error: Load,
}

pub(super) fn run(trace: &Trace, settings: &Settings, strategy: Strategy, seed: u64) -> Measures {
    let scenario = Scenario::new(trace, settings, seed);
    let Scenario { capacity, requests, pods, .. } = &scenario;
    let (mut scheduler, mut homes) = fill(&scenario, settings.nodes, seed);
    let mut extender = Extender::new(strategy, settings.nodes, *capacity, requests.len());
    let minutes = trace.minutes();
    let unscored = settings.unscored_minutes(trace);
    let lead = (HORIZON.as_secs() / TICK.as_secs()) as usize;
    let (mut sums, mut past) = (Measures::default(), VecDeque::<(Vec<Load>, Vec<Load>)>::new());

    for (minute, ended) in (0..minutes).zip(scenario.replacements()) {
        let now = TICK * minute as u32;
        for pod in ended {
            let (workload, Some(old)) = (pods[pod], homes[pod]) else { continue };
            let request = requests[workload];
            scheduler.release(old, workload, request);
            extender.ended(pod, workload, old, now);
            let candidates = extender.consult(&mut scheduler, workload, request, now);
            let new = scheduler.choose(workload, request, &candidates).unwrap_or(old);
            scheduler.bind(new, workload, request);
            extender.placed(pod, workload, new, now);
            homes[pod] = Some(new);
        }
        let uses = trace.at(minute);
        let loads = scheduler.loads(&uses);
        extender.observe(&loads, &uses, now + TICK);

        let earlier = if past.len() == lead { past.pop_front() } else { None };
        if minute >= unscored {
            sums.add(&loads, earlier.as_ref(), *capacity);
        }
        past.extend(extender.forecasts().map(|forecasts| (forecasts, loads)));
    }
    sums.scaled(1.0 / (minutes - unscored).max(1) as f64)
}

/// The cluster that every strategy takes over: filled by kube-scheduler, largest pod first.
/// A pod that finds no room then has no home under any of them.
pub(super) fn fill(
    scenario: &Scenario,
    nodes: usize,
    seed: u64,
) -> (KubeScheduler, Vec<Option<usize>>) {
    let Scenario { capacity, requests, pods, .. } = scenario;
    let mut scheduler = KubeScheduler::new(nodes, *capacity, requests.len(), seed);
    let size = |pod: &usize| {
        let share = requests[pods[*pod]].share_of(*capacity);
        share.cpu.max(share.memory)
    };
    let mut order: Vec<_> = (0..pods.len()).collect();
    order.sort_by(|a, b| size(b).total_cmp(&size(a)));
    let mut homes = vec![None; pods.len()];
    for pod in order {
        let (workload, request) = (pods[pod], requests[pods[pod]]);
        let candidates = Extender::None.consult(&mut scheduler, workload, request, Duration::ZERO);
        homes[pod] = scheduler.choose(workload, request, &candidates);
        if let Some(node) = homes[pod] {
            scheduler.bind(node, workload, request);
        }
    }
    (scheduler, homes)
}

impl Measures {
    /// `earlier` holds the forecasts and the readings of five minutes ago.
    fn add(&mut self, loads: &[Load], earlier: Option<&(Vec<Load>, Vec<Load>)>, capacity: Load) {
        let shares = loads.iter().map(|load| load.share_of(capacity));
        let busiest = shares.clone().fold(Load::ZERO, Load::max);
        self.spread += busiest - shares.clone().fold(busiest, |a, b| a.zip(b, f64::min));
        let each = 1.0 / loads.len() as f64;
        self.load += shares.clone().sum::<Load>() * each;
        let over = shares.filter(|s| s.cpu.max(s.memory).max(s.storage) > DEFAULT_OVERLOAD);
        self.overloaded += over.count() as f64 * each;
        if let Some((forecasts, readings)) = earlier {
            let error = |guesses: &[Load]| {
                let misses =
                    guesses.iter().zip(loads).map(|(g, l)| g.zip(*l, |g, l| (g - l).abs()));
                misses.sum::<Load>().share_of(capacity) * each
            };
            self.forecast_error += error(forecasts);
            self.last_value_error += error(readings);
        }
    }

    fn scaled(self, factor: f64) -> Self {
        Self {
            spread: self.spread * factor,
            load: self.load * factor,
            overloaded: self.overloaded * factor,
            forecast_error: self.forecast_error * factor,
            last_value_error: self.last_value_error * factor,
        }
    }
}
