//! A simulation of placement strategies on recorded use.
//!
//! Each series of the trace is a workload, whose pods use what it recorded. Pods end at random and
//! are made again, and the strategy places each new one. `scenario` holds every assumption about the
//! cluster. Nothing is evicted or resized, and use does not depend on where a pod runs.

mod foresight;
mod kube_scheduler;
mod run;
mod scenario;
mod strategy;
mod trace;

use std::time::Duration;

use spotwright_control::placement::Load;

pub use self::foresight::spread_with_foresight;
use self::run::{Measures, run};
pub use self::scenario::PODS_PER_NODE;
pub use self::strategy::Strategy;
pub use self::trace::{Trace, Usage};

/// Where requests come from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Requests {
    /// The trace's own. Where it has none, mean use times a factor such as Borg's users chose.
    Owners,
    /// Each series' true peak, which no owner knows beforehand.
    Peak,
}

#[derive(Debug, Clone)]
pub struct Settings {
    pub nodes: usize,
    /// Runs are seeded from 1 to this.
    pub seeds: u64,
    /// The mean.
    pub pod_lifetime: Duration,
    pub requests: Requests,
}

impl Settings {
    /// After four lifetimes, 98% of the pods have been placed by the strategy itself.
    pub fn unscored_minutes(&self, trace: &Trace) -> usize {
        let lifetime = (self.pod_lifetime.as_secs() / 60) as usize;
        lifetime.saturating_mul(4).min(trace.minutes() / 4)
    }
}

/// One strategy's means over time and seeds, in shares of a node.
#[derive(Debug, Clone, PartialEq)]
pub struct Outcome {
    pub strategy: Strategy,
    /// The busiest node's load less the idlest's.
    pub spread: Load,
    pub cpu_spread_by_seed: Vec<f64>,
    pub load: Load,
    /// The share of node-minutes that were overloaded in any resource.
    pub overloaded: f64,
    /// Mean absolute errors five minutes ahead. Zero for a strategy that makes no forecast.
    pub forecast_error: Load,
    pub last_value_error: Load,
}

pub fn replay(trace: &Trace, settings: &Settings, strategy: Strategy) -> Outcome {
    let runs: Vec<_> = (1..=settings.seeds).map(|s| run(trace, settings, strategy, s)).collect();
    let each = 1.0 / runs.len().max(1) as f64;
    let mean = |of: fn(&Measures) -> Load| runs.iter().map(of).sum::<Load>() * each;
    Outcome {
        strategy,
        spread: mean(|run| run.spread),
        cpu_spread_by_seed: runs.iter().map(|run| run.spread.cpu).collect(),
        load: mean(|run| run.load),
        overloaded: runs.iter().map(|run| run.overloaded).sum::<f64>() * each,
        forecast_error: mean(|run| run.forecast_error),
        last_value_error: mean(|run| run.last_value_error),
    }
}
