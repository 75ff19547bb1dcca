//! Placement strategies on recorded use. A tick is a minute, and there is no cloud.

use std::time::Duration;

use clap::builder::TypedValueParser;
use clap::value_parser;
use itertools::Itertools;
use rayon::iter::{IntoParallelIterator, ParallelIterator};
use spotwright_optimizer::Error;
use spotwright_server::flags::duration;

use crate::simulator::models::usage::Trace;
use crate::simulator::turnover::{Measures, READING};
pub use crate::simulator::turnover::{PODS_PER_NODE, Strategy};
use crate::simulator::{Scenario, Simulation, Turnover};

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
    pub requests: Requests,
}

#[derive(Debug, Clone, Copy, Default, clap::ValueEnum)]
pub enum Requests {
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

pub fn compare(trace: &Trace, settings: &Settings) -> Result<Vec<Outcome>, Error> {
    let length = READING * trace.minutes() as u32;
    let run = |strategy, seed| -> Result<Measures, Error> {
        let scenario = Scenario { seed, length, tick: READING, ..Scenario::default() };
        let mut simulation = Simulation::new(&scenario)?;
        let turnover = Turnover::new(trace, settings, strategy, &mut simulation.cluster);
        simulation.turnover = Some(turnover);
        simulation.run(&|_| {})?;
        Ok(simulation.turnover.map(|own| Measures::mean(&own.scored)).unwrap_or_default())
    };
    let outcomes = Strategy::ALL.into_par_iter().map(|strategy| {
        let runs: Vec<_> = (1..=settings.seeds()).map(|seed| run(strategy, seed)).try_collect()?;
        let cpu_spread_by_seed = runs.iter().map(|run| run.spread.cpu).collect();
        Ok(Outcome { strategy, mean: Measures::mean(&runs), cpu_spread_by_seed })
    });
    outcomes.collect()
}
