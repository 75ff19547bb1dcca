//! `spotwright replay scaling`.

use std::time::Duration;

use clap::value_parser;
use spotwright_cli::commands::format::Format;
use spotwright_server::failure::Failure;
use spotwright_server::flags::{duration, short_duration};

use crate::replay::scaling::{Model, compare};
use crate::report::ScalingReplay;
use crate::trace;

/// The simulation takes time in proportion to the trace's span, however few rows it has.
const MAX_DAYS: f64 = 400.0;
const MAX_REPLICAS: i64 = 10_000;
const MAX_TIME: Duration = Duration::from_secs(3600);

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: trace::Source,
    /// The CPU target of every strategy
    #[arg(long, value_name = "PERCENT", default_value = "75", value_parser = percent)]
    target_cpu: f64,
    /// The fewest replicas
    #[arg(long, value_name = "N", default_value_t = Model::default().min_replicas)]
    #[arg(value_parser = value_parser!(u32).range(1..=MAX_REPLICAS))]
    min_replicas: u32,
    /// The most replicas
    #[arg(long, value_name = "N", default_value_t = Model::default().max_replicas)]
    #[arg(value_parser = value_parser!(u32).range(1..=MAX_REPLICAS))]
    max_replicas: u32,
    /// The value in the trace that keeps one pod fully busy [default: the larger of the trace's
    /// peak and four times its mean, over --max-replicas]
    #[arg(long, value_name = "VALUE", value_parser = capacity)]
    pod_capacity: Option<f64>,
    /// The latency that a request should stay within [default: 1s]
    #[arg(long, value_name = "DURATION", value_parser = latency)]
    slo: Option<Duration>,
    /// A request's mean latency on an idle pod [default: 100ms]
    #[arg(long, value_name = "DURATION", value_parser = latency)]
    service_time: Option<Duration>,
    /// From a pod's creation on a running node until it is ready [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = delay)]
    pod_startup: Option<Duration>,
    /// From a node's launch until it takes pods [default: 1m]
    #[arg(long, value_name = "DURATION", value_parser = delay)]
    node_startup: Option<Duration>,
    /// How many pods a node holds
    #[arg(long, value_name = "N", default_value_t = Model::default().pods_per_node)]
    #[arg(value_parser = value_parser!(u32).range(1..=MAX_REPLICAS))]
    pods_per_node: u32,
    /// Let spotwright launch nodes for the replicas that it forecasts
    #[arg(long)]
    nodes_ahead: bool,
    /// How to print the result
    #[arg(short = 'o', long = "output", value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let model = args.model()?;
    let recording = args.source.load()?;
    let days = recording.trace.seconds() / 86_400.0;
    if days > MAX_DAYS {
        return Err(Failure::input(format!(
            "the trace spans {days:.0} days, and a replay takes up to {MAX_DAYS}; keep only the part that you need"
        )));
    }
    let comparison = compare(&recording.trace, &model, args.target_cpu, args.nodes_ahead);
    let report = ScalingReplay::new(recording, &model, args.nodes_ahead, comparison);
    args.format.print(&report, ScalingReplay::document)
}

impl Args {
    fn model(&self) -> Result<Model, Failure> {
        if self.min_replicas > self.max_replicas {
            return Err(Failure::input(format!(
                "--min-replicas {} is above --max-replicas {}",
                self.min_replicas, self.max_replicas
            )));
        }
        let usual = Model::default();
        let slo = self.slo.unwrap_or(usual.slo);
        let service_time = self.service_time.unwrap_or(usual.service_time);
        // A slower service gets a longer timeout, in proportion.
        let slower = slo.max(service_time).div_duration_f64(usual.slo).max(1.0);
        Ok(Model {
            pod_capacity: self.pod_capacity,
            service_time,
            slo,
            timeout: usual.timeout.mul_f64(slower),
            pod_startup: self.pod_startup.unwrap_or(usual.pod_startup),
            node_startup: self.node_startup.unwrap_or(usual.node_startup),
            pods_per_node: self.pods_per_node,
            min_replicas: self.min_replicas,
            max_replicas: self.max_replicas,
        })
    }
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim_end_matches('%').parse().ok();
    percent.filter(|percent| (1.0..=100.0).contains(percent)).ok_or("write 1 to 100, such as 75")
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

fn delay(text: &str) -> Result<Duration, &'static str> {
    let time = duration(text).ok().or_else(|| humantime::parse_duration(text).ok());
    time.filter(|time| *time <= MAX_TIME).ok_or("write a time from 0s to 1h")
}
