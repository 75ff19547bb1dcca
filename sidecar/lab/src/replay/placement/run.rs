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
pub struct Measures {
    /// The busiest node's load less the idlest's.
    pub spread: Load,
    pub load: Load,
    /// The share of nodes that are overloaded in any resource.
    pub overloaded: f64,
    /// How far each node's load was from its forecast, and from its reading, five minutes before. Zero with no forecast.
    pub forecast_error: Load,
    pub last_value_error: Load,
}

pub(super) fn run(trace: &Trace, settings: &Settings, strategy: Strategy, seed: u64) -> Measures {
    let scenario = Scenario::new(trace, settings, seed);
    let Scenario { capacity, requests, pods, .. } = &scenario;
    let (mut scheduler, mut bindings) = fill(&scenario, settings.nodes, seed);
    let mut extender = Extender::new(strategy, settings.nodes, *capacity, requests.len());
    let minutes = trace.minutes();
    let unscored = settings.unscored_minutes(trace);
    let lead = (HORIZON.as_secs() / TICK.as_secs()) as usize;
    let (mut scored, mut past) = (Vec::new(), VecDeque::<(Vec<Load>, Vec<Load>)>::new());

    for (minute, ended) in (0..minutes).zip(scenario.replacements()) {
        let now = TICK * minute as u32;
        for pod in ended {
            let (workload, Some(old)) = (pods[pod], bindings[pod]) else { continue };
            scheduler.release(old, workload);
            extender.ended(pod, workload, old, now);
            let candidates = extender.consult(&mut scheduler, workload, now);
            let new = scheduler.choose(workload, &candidates).unwrap_or(old);
            scheduler.bind(new, workload);
            extender.placed(pod, workload, new, now);
            bindings[pod] = Some(new);
        }
        let uses = trace.at(minute);
        let loads = scheduler.loads(&uses);
        extender.observe(&loads, &uses, now + TICK);

        let earlier = if past.len() == lead { past.pop_front() } else { None };
        if minute >= unscored {
            scored.push(Measures::of(&loads, earlier.as_ref(), *capacity));
        }
        past.extend(extender.forecasts().map(|forecasts| (forecasts, loads)));
    }
    Measures::mean(&scored)
}

/// The cluster that every strategy takes over: filled by kube-scheduler, largest pod first.
/// A pod that finds no room then stays pending under any of them.
pub(super) fn fill(
    scenario: &Scenario,
    nodes: usize,
    seed: u64,
) -> (KubeScheduler, Vec<Option<usize>>) {
    let Scenario { capacity, requests, pods, .. } = scenario;
    let mut scheduler = KubeScheduler::new(nodes, *capacity, requests, seed);
    let size = |pod: &usize| {
        let share = requests[pods[*pod]].share_of(*capacity);
        share.cpu.max(share.memory)
    };
    let mut order: Vec<_> = (0..pods.len()).collect();
    order.sort_by(|a, b| size(b).total_cmp(&size(a)));
    let mut bindings = vec![None; pods.len()];
    for pod in order {
        let workload = pods[pod];
        let candidates = Extender::None.consult(&mut scheduler, workload, Duration::ZERO);
        bindings[pod] = scheduler.choose(workload, &candidates);
        if let Some(node) = bindings[pod] {
            scheduler.bind(node, workload);
        }
    }
    (scheduler, bindings)
}

impl Measures {
    /// Of one minute. `earlier` holds the forecasts and the readings of five minutes ago.
    fn of(loads: &[Load], earlier: Option<&(Vec<Load>, Vec<Load>)>, capacity: Load) -> Self {
        let shares = loads.iter().map(|load| load.share_of(capacity));
        let busiest = shares.clone().fold(Load::ZERO, Load::max);
        let each = 1.0 / loads.len() as f64;
        let over = shares.clone().filter(|s| s.cpu.max(s.memory).max(s.storage) > DEFAULT_OVERLOAD);
        let error = |guesses: &[Load]| {
            let misses = guesses.iter().zip(loads).map(|(g, l)| g.zip(*l, |g, l| (g - l).abs()));
            misses.sum::<Load>().share_of(capacity) * each
        };
        Self {
            spread: busiest - shares.clone().fold(busiest, |a, b| a.zip(b, f64::min)),
            load: shares.sum::<Load>() * each,
            overloaded: over.count() as f64 * each,
            forecast_error: earlier.map_or(Load::ZERO, |(forecasts, _)| error(forecasts)),
            last_value_error: earlier.map_or(Load::ZERO, |(_, readings)| error(readings)),
        }
    }

    pub(super) fn mean(all: &[Self]) -> Self {
        let each = 1.0 / all.len().max(1) as f64;
        let mean = |of: fn(&Self) -> Load| all.iter().map(of).sum::<Load>() * each;
        Self {
            spread: mean(|one| one.spread),
            load: mean(|one| one.load),
            overloaded: all.iter().map(|one| one.overloaded).sum::<f64>() * each,
            forecast_error: mean(|one| one.forecast_error),
            last_value_error: mean(|one| one.last_value_error),
        }
    }
}
