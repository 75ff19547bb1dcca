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

use clap::builder::TypedValueParser;
use clap::value_parser;
use spotwright_server::flags::duration;

pub use self::foresight::spread_with_foresight;
use self::run::{Measures, run};
pub use self::scenario::PODS_PER_NODE;
pub use self::strategy::Strategy;
pub use self::trace::{Trace, Usage};

/// A small cluster draws only part of the trace, so it takes more seeds to cover it.
const NODES_IN_ALL_SEEDS: usize = 120;

#[derive(Debug, clap::Args)]
pub struct Settings {
    /// Nodes in the simulated cluster
    #[arg(long, value_name = "N", default_value_t = 3)]
    #[arg(value_parser = value_parser!(u16).range(1..=500).map(usize::from))]
    pub nodes: usize,
    /// Runs to average [default: enough for 120 nodes in all]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1000))]
    seeds: Option<u16>,
    /// How long a pod lives on average, before it is made and placed again
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = lifetime)]
    pub pod_lifetime: Duration,
    /// What pods request
    #[arg(long, value_enum, default_value_t)]
    requests: Requests,
}

#[derive(Debug, Clone, Copy, Default, clap::ValueEnum)]
enum Requests {
    /// The trace's own requests; if it has none, mean use times a factor such as Borg's users chose
    #[default]
    Owners,
    /// Each workload's true peak
    Peak,
}

fn lifetime(text: &str) -> Result<Duration, &'static str> {
    let time = duration(text).ok().filter(|time| *time >= Duration::from_mins(1));
    time.ok_or("write a time of at least a minute, such as 30m or 6h")
}

impl Settings {
    /// Runs are seeded from 1 to this.
    pub fn seeds(&self) -> u64 {
        self.seeds.map_or(NODES_IN_ALL_SEEDS.div_ceil(self.nodes) as u64, u64::from)
    }

    /// After four lifetimes, 98% of the pods have been placed by the strategy itself.
    pub fn unscored_minutes(&self, trace: &Trace) -> usize {
        let lifetime = (self.pod_lifetime.as_secs() / 60) as usize;
        lifetime.saturating_mul(4).min(trace.minutes() / 4)
    }
}

/// What one strategy came to.
#[derive(Debug)]
pub struct Outcome {
    pub strategy: Strategy,
    /// Over the seeds.
    pub mean: Measures,
    pub cpu_spread_by_seed: Vec<f64>,
}

pub fn replay(trace: &Trace, settings: &Settings, strategy: Strategy) -> Outcome {
    let runs: Vec<_> = (1..=settings.seeds()).map(|s| run(trace, settings, strategy, s)).collect();
    let cpu_spread_by_seed = runs.iter().map(|run| run.spread.cpu).collect();
    Outcome { strategy, mean: Measures::mean(&runs), cpu_spread_by_seed }
}
