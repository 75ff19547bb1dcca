//! What a usage trace does not say: the pods, their requests and lives, and the nodes.
//!
//! It depends on the trace and the seed alone, so every strategy meets the same one.

use std::ops::Range;

use fastrand::Rng;
use spotwright_control::placement::{DISK_BYTES_PER_SECOND, Load};

use crate::simulator::models::usage::{Trace, Usage};
use crate::simulator::replays::placement::{Requests, Settings};

/// About what an m6i.large can hold, which is 29.
pub const PODS_PER_NODE: usize = 30;
/// The share of the cluster that is requested. Much more would leave no strategy a choice.
const REQUESTED: f64 = 0.7;
/// Request over mean use, between the quartiles of the jobs in Google's 2019 Borg sample.
/// Leaving out the outer half makes requests a better guide than they really were.
const CPU_REQUEST_OVER_USE: Range<f64> = 1.29..11.45;
const MEMORY_REQUEST_OVER_USE: Range<f64> = 1.46..4.4;

pub(super) struct Layout {
    /// Of each node.
    pub capacity: Load,
    /// By series.
    pub requests: Vec<Load>,
    /// Each pod's series. The pods of one series are the replicas of one workload.
    pub pods: Vec<usize>,
    /// The chance that a pod is replaced in a given minute, which makes lives exponential.
    turnover: f64,
    lives: Rng,
}

impl Layout {
    pub fn new(trace: &Trace, settings: &Settings, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let requests: Vec<_> =
            trace.series.iter().map(|usage| request(usage, settings.requests, &mut rng)).collect();
        let mut order: Vec<_> = (0..trace.series.len()).collect();
        rng.shuffle(&mut order);
        let pods: Vec<_> = order.into_iter().cycle().take(PODS_PER_NODE * settings.nodes).collect();

        let asked = || pods.iter().map(|series| requests[*series]);
        let even = asked().sum::<Load>() * (1.0 / (REQUESTED * settings.nodes as f64));
        let capacity = Load { storage: DISK_BYTES_PER_SECOND, ..asked().fold(even, Load::max) };
        let turnover = 60.0 / settings.pod_lifetime.as_secs_f64();
        Self { capacity, requests, pods, turnover, lives: rng.fork() }
    }

    /// The pods that end in the next minute and are made again, in order.
    pub fn ending(&mut self) -> Vec<usize> {
        let mut ended: Vec<_> =
            (0..self.pods.len()).filter(|_| self.lives.f64() < self.turnover).collect();
        self.lives.shuffle(&mut ended);
        ended
    }
}

fn request(usage: &Usage, rule: Requests, rng: &mut Rng) -> Load {
    let samples = usage.samples.iter().copied();
    let request = match (rule, usage.provisioned) {
        (Requests::Peak, _) => samples.fold(Load::ZERO, Load::max),
        (Requests::Owners, Some(provisioned)) => provisioned,
        (Requests::Owners, None) => {
            let mean = samples.sum::<Load>() * (1.0 / usage.samples.len().max(1) as f64);
            let mut factor = |of: Range<f64>| of.start * (of.end / of.start).powf(rng.f64());
            let cpu = mean.cpu * factor(CPU_REQUEST_OVER_USE);
            Load { cpu, memory: mean.memory * factor(MEMORY_REQUEST_OVER_USE), ..mean }
        }
    };
    Load { storage: 0.0, ..request }
}
