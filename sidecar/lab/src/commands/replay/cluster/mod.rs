//! `spotwright replay cluster`.

mod jobs_file;

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;
use rayon::prelude::*;
use spotwright_cli::commands::plan::settings;
use spotwright_core::Catalog;
use spotwright_k8s::manifests::{Dump, Text, gather};
use spotwright_optimizer::{CapacityType, UsdPerHour, Workload};
use spotwright_proto::v1::{File, PlanRequest};
use spotwright_server::failure::Failure;
use spotwright_server::flags::short_duration;
use spotwright_server::query::audit::DUMP_COMMAND;
use spotwright_server::query::figures::quantity;
use spotwright_server::query::{Question, region};
use spotwright_server::{markets, terminal};

use super::price_file;
use crate::report::ClusterReplay;
use crate::simulator::models::service::delay;
use crate::simulator::{DAY, Demand, Outcome, Part, Scenario, Strategy, Traffic, simulate};
use crate::trace;

const MAX_DAYS: f64 = 31.0;
const MAX_PODS: u64 = 100_000;
/// In a cluster it is seconds, but a week of such looks would take days to simulate.
const LOOK_PAUSE: Duration = Duration::from_mins(30);

#[derive(Debug, clap::Args)]
#[group(skip)]
#[command(allow_negative_numbers = true, after_help = format!("To make a dump:\n  {DUMP_COMMAND}"))]
pub struct Args {
    /// A cluster's dump, or manifests with their NodePools: files, folders, or - for standard input
    #[arg(value_name = "DUMP", required = true)]
    paths: Vec<PathBuf>,
    /// Requests over time, as `replay scaling` reads them. The autoscaled workloads take the traces in turn; repeatable
    #[arg(long, value_name = "TRACE")]
    traffic: Vec<PathBuf>,
    /// Jobs that arrive: a table with the columns start_s, duration_s, vcpus and memory_gib
    #[arg(long, value_name = "FILE")]
    jobs: Option<PathBuf>,
    /// Daily spot prices, as `replay market` reads them. The market's prices move as these do over their last days
    #[arg(long, value_name = "FILE")]
    prices: Option<PathBuf>,
    /// How long to simulate, up to 31
    #[arg(long, value_name = "N", default_value = "7", value_parser = days)]
    days: Duration,
    /// A snapshot, or a CSV of offers [default: the fetched snapshot of the nodes' region, or the bundled estimates for us-east-1]
    #[arg(long, value_name = "FILE")]
    market: Option<PathBuf>,
    /// The market's region [default: the nodes']
    #[arg(long, value_name = "NAME")]
    region: Option<String>,
    /// Settings, discounts and commitments, as a SpotPolicy
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// How to print the result
    #[arg(short, long, value_name = "FORMAT", default_value = "table", ignore_case = true)]
    output: Format,

    /// Simulate only these
    #[arg(
        long,
        value_name = "NAME",
        value_delimiter = ',',
        ignore_case = true,
        help_heading = "Model"
    )]
    strategy: Vec<Strategy>,
    /// Turn these parts of Spotwright off
    #[arg(
        long,
        value_name = "PART",
        value_delimiter = ',',
        ignore_case = true,
        help_heading = "Model"
    )]
    without: Vec<Part>,
    /// Give Spotwright a PredictiveScaler beside each autoscaler
    #[arg(long, help_heading = "Model")]
    forecasts: bool,
    /// Dollars an hour for nodes that are launched ahead of forecast pods [default: none]
    #[arg(long, requires = "forecasts", value_name = "USD", value_parser = dollars, help_heading = "Model")]
    launch_ahead_budget: Option<UsdPerHour>,
    /// Also plan Spotwright's pods from scratch every hour, to show how far the bill is from the best
    #[arg(long, help_heading = "Model")]
    fresh_plans: bool,
    /// How much of a benchmark's speed-up the pods really get
    #[arg(long, value_name = "PERCENT", default_value = "100", value_parser = share, help_heading = "Model")]
    real_speed_up: f64,
    /// From a node's launch until it takes pods
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = delay, help_heading = "Model")]
    node_startup: Duration,
    /// From a pod's binding until it is ready
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = delay, help_heading = "Model")]
    pod_startup: Duration,
    /// The CPU time of each of Spotwright's searches. In a cluster it is 2s
    #[arg(long, value_name = "DURATION", default_value = "30ms", value_parser = short_duration, help_heading = "Model")]
    timeout: Duration,
    /// For interruptions, and the order in which pods are evicted and bound
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = "Model")]
    seed: u64,

    #[command(flatten)]
    settings: settings::Args,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Html,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let (scenario, mut warnings) = args.scenario()?;
    let warn = |warning: &String| terminal::warn(warning);
    warnings.iter().for_each(warn);
    let is_asked = |own: &Strategy| args.strategy.is_empty() || args.strategy.contains(own);
    let strategies =
        simulate_all(&scenario, &Vec::from_iter(Strategy::ALL.into_iter().filter(is_asked)))?;
    let unplaced = strategies.iter().filter(|own| own.pods_waiting > 0).map(|own| {
        format!(
            "{}: the bill leaves out {} for which no node could be launched",
            own.name.label(),
            quantity(own.pods_waiting as u64, "pod")
        )
    });
    warnings.extend(unplaced.inspect(warn));
    let replay = ClusterReplay::new(&scenario, strategies, warnings);
    match args.output {
        Format::Table => terminal::print(&replay.document().to_text()),
        Format::Json => terminal::print_json(&replay),
        Format::Html => terminal::print(&replay.document().to_html()),
    }
}

fn simulate_all(scenario: &Scenario, strategies: &[Strategy]) -> Result<Vec<Outcome>, Failure> {
    let style = ProgressStyle::with_template("simulating {wide_bar} {percent}%, {eta} left");
    let bar = ProgressBar::new(scenario.length.as_secs() * strategies.len() as u64);
    style.into_iter().for_each(|style| bar.set_style(style));
    let progress = |time: Duration| bar.inc(time.as_secs());
    // Spotwright takes the longest, so it starts first.
    let runs = strategies.par_iter().rev().map(|own| simulate(scenario, *own, &progress));
    let outcomes: Vec<_> = runs.collect();
    bar.finish_and_clear();
    Ok(outcomes.into_iter().rev().try_collect()?)
}

impl Args {
    fn question(&self) -> Result<Question, Failure> {
        let file = |Text { name, text }| File { name, text };
        let request = PlanRequest {
            files: gather(&self.paths)?.into_iter().map(file).collect(),
            policy_file: self.policy.as_deref().map(Text::read).transpose()?.map(file),
            settings: Some(self.settings.message()),
            region: self.region.clone().unwrap_or_default(),
            ..PlanRequest::default()
        };
        Question::parse_audit(request, None)
    }

    /// With the warnings.
    fn scenario(&self) -> Result<(Scenario, Vec<String>), Failure> {
        let mut question = self.question()?;
        let markets = markets::load_for(self.market.as_deref(), &question)?;
        let market = region::market(&markets, &question)?;
        let (dump, mut warnings) = (
            question.dump.take().unwrap_or_default(),
            [&question.warnings[..], &market.notes].concat(),
        );
        let pods =
            dump.cluster.pods.rows.len() as u64 + Workload::total(&question.request.workloads);
        if dump.cluster.node_pools.rows.is_empty() {
            return Err(Failure::input(format!(
                "the input has no NodePools, so no node could be launched; `{DUMP_COMMAND}` gets all that is needed"
            )));
        } else if pods == 0 && self.jobs.is_none() {
            return Err(Failure::input(
                "the input has no pods; give a dump with its Pods, or --jobs",
            ));
        }
        let demands = self.demands(&dump, &question.request.workloads, &mut warnings)?;
        let most = demands
            .keys()
            .filter_map(|id| dump.ranges.get(id))
            .map(|range| u64::from(range.most))
            .sum::<u64>();
        if pods > MAX_PODS || most > 10 * MAX_PODS {
            return Err(Failure::input(format!(
                "the input has {pods} pods and its autoscalers allow {most}; the limits of a replay are {MAX_PODS} and ten times that"
            )));
        }
        let (catalog, policy) = (Catalog::new(market), question.request.policy);
        if let count @ 1.. =
            dump.fleet.iter().filter(|node| catalog.price(&node.labels, &policy).is_none()).count()
        {
            warnings.push(format!(
                "every bill leaves out {} that the market does not price",
                quantity(count as u64, "node")
            ));
        }
        let jobs = self.jobs.as_deref().map(|path| jobs_file::read(path, self.days));
        let prices = self
            .prices
            .as_deref()
            .map(|path| price_file::read(path, &market.region, CapacityType::Spot, &mut warnings));
        let mut scenario = Scenario {
            jobs: jobs.transpose().map_err(Failure::input)?.unwrap_or_default(),
            prices: prices.transpose()?,
            policy,
            demands,
            length: self.days,
            real_speed_up: self.real_speed_up,
            seed: self.seed,
            timeout: self.timeout,
            look_pause: LOOK_PAUSE,
            forecasts: self.forecasts,
            fresh_plans: self.fresh_plans,
            launch_ahead_budget: self.launch_ahead_budget,
            without: self.without.clone(),
            ..Scenario::new(dump.cluster, question.request.workloads, (**market).clone())
        };
        (scenario.model.node_startup, scenario.model.pod_startup) =
            (self.node_startup, self.pod_startup);
        Ok((scenario, warnings))
    }

    /// Each further workload on a trace starts a day later in it, so that they share its rhythm but not its noise.
    fn demands(
        &self,
        dump: &Dump,
        pending: &[Workload],
        warnings: &mut Vec<String>,
    ) -> Result<BTreeMap<String, Demand>, Failure> {
        let mut traces = Vec::new();
        for path in &self.traffic {
            let loaded = trace::read(path, None)?;
            warnings.extend(loaded.warnings);
            if loaded.trace.seconds() < self.days.as_secs_f64() {
                warnings
                    .push(format!("{} is shorter than the replay, so it repeats", path.display()));
            }
            traces.push(Arc::new(loaded.trace));
        }
        let waiting = pending.iter().filter(|own| own.count > 0).map(Workload::owner);
        let with_pods: HashSet<_> =
            dump.cluster.pods.iter().map(|pod| &*pod.workload).chain(waiting).collect();
        let ranges = dump
            .ranges
            .iter()
            .filter(|(id, range)| range.least < range.most && with_pods.contains(id.as_str()));
        let demands: BTreeMap<_, _> = (ranges.zip(traces.iter().cycle()).enumerate())
            .map(|(number, ((id, range), trace))| {
                let whole_days = (trace.seconds() / DAY.as_secs_f64()).max(1.0) as usize;
                let offset = DAY * (number / traces.len() % whole_days) as u32;
                (
                    id.clone(),
                    Demand::Traffic(Traffic { trace: trace.clone(), offset, range: *range }),
                )
            })
            .collect();
        if demands.is_empty() && !traces.is_empty() {
            warnings.push("--traffic drives nothing, since no workload has both pods and an autoscaler with room to scale".into());
        }
        Ok(demands)
    }
}

fn days(text: &str) -> Result<Duration, String> {
    let days = text.trim().parse().ok().filter(|days| (0.01..=MAX_DAYS).contains(days));
    days.map(|days| DAY.mul_f64(days))
        .ok_or(format!("write a number of days from 0.01 to {MAX_DAYS}"))
}

fn share(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim_end_matches('%').parse::<f64>().ok();
    percent
        .filter(|percent| (0.0..=100.0).contains(percent))
        .map(|percent| percent / 100.0)
        .ok_or("write 0 to 100, such as 50")
}

fn dollars(text: &str) -> Result<UsdPerHour, &'static str> {
    let usd = text.trim_start_matches('$').parse().ok().filter(|usd| (1e-6..=1e9).contains(usd));
    usd.map(UsdPerHour).ok_or("write dollars an hour above 0, such as 2")
}
