//! What the simulation assumes about a service and its cluster. Every strategy meets the same model.

use std::time::Duration;

use clap::value_parser;
use spotwright_server::flags::{duration, short_duration};

use super::Trace;

/// The queue advances by this many seconds, a third of the HPA's period.
pub const STEP: f64 = 5.0;

const MAX_REPLICAS: i64 = 10_000;
const MAX_TIME: Duration = Duration::from_secs(3600);
/// Envoy's default for a route, which goes with an SLO of up to a second.
const TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Debug, Clone, clap::Args)]
pub struct Model {
    // The replica range and the SLO are those of the LARE-HPA paper.
    /// The fewest replicas
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=MAX_REPLICAS))]
    pub min_replicas: u32,
    /// The most replicas
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = value_parser!(u32).range(1..=MAX_REPLICAS))]
    pub max_replicas: u32,
    /// The value in the trace that keeps one pod fully busy [default: the larger of the trace's
    /// peak and four times its mean, over --max-replicas]
    #[arg(long, value_name = "VALUE", value_parser = capacity)]
    pub pod_capacity: Option<f64>,
    /// The latency that a request should stay within
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = latency)]
    pub slo: Duration,
    // A tenth of the SLO: an idle pod meets it with ease, and a pod near saturation does not.
    /// A request's mean latency on an idle pod
    #[arg(long, value_name = "DURATION", default_value = "100ms", value_parser = latency)]
    pub service_time: Duration,
    // Enough to pull an image, start a runtime and pass a probe that runs every 10 s.
    /// From a pod's creation on a running node until it is ready
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = delay)]
    pub pod_startup: Duration,
    // About what an EC2 node takes to join a cluster.
    /// From a node's launch until it takes pods
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = delay)]
    pub node_startup: Duration,
    // So that the replica range spans several nodes, and most new pods still find room.
    /// How many pods a node holds
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = value_parser!(u32).range(1..=MAX_REPLICAS))]
    pub pods_per_node: u32,
    /// Let spotwright launch nodes for the replicas that it forecasts
    #[arg(long)]
    pub nodes_ahead: bool,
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

    /// A pod refuses requests once its queue is this long. They count as this slow, and as SLO misses.
    pub fn timeout(&self) -> Duration {
        // A slower service gets a longer timeout, in proportion.
        TIMEOUT.mul_f64(self.slo.max(self.service_time).as_secs_f64().max(1.0))
    }

    pub fn limit(&self, replicas: u32) -> u32 {
        replicas.min(self.max_replicas).max(self.min_replicas).max(1)
    }
}

fn capacity(text: &str) -> Result<f64, &'static str> {
    let value = text.parse().ok();
    value.filter(|value| (1e-9..=1e15).contains(value)).ok_or("write a number from 1e-9 to 1e15")
}

fn latency(text: &str) -> Result<Duration, &'static str> {
    let range = Duration::from_millis(1)..=MAX_TIME;
    short_duration(text)
        .ok()
        .filter(|time| range.contains(time))
        .ok_or("write a time from 1ms to 1h")
}

pub fn delay(text: &str) -> Result<Duration, &'static str> {
    let time = duration(text).ok().or_else(|| humantime::parse_duration(text).ok());
    time.filter(|time| *time <= MAX_TIME).ok_or("write a time from 0s to 1h")
}

impl Default for Model {
    fn default() -> Self {
        let flags = <Self as clap::Args>::augment_args(clap::Command::new("model"));
        let none = flags.get_matches_from(["model"]);
        clap::FromArgMatches::from_arg_matches(&none).expect("every flag has a default")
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
