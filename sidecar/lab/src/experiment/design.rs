//! Two clusters that have been checked, and what is to be played on them.

use std::path::PathBuf;
use std::time::Duration;

use spotwright_optimizer::Market;
use spotwright_server::failure::Failure;
use spotwright_server::flags::duration;

use crate::experiment::arm::Arm;
use crate::experiment::cluster::Cluster;
use crate::experiment::record::{Setting, Setup, VERSION};
use crate::experiment::stimulus::{CPU_LIMIT, TARGET_CPU_PERCENT};
use crate::experiment::{Pair, Record, Stimulus, Trial};

/// Bounds what a mistyped `--duration` can cost.
const LONGEST_RUN: Duration = Duration::from_hours(24);

/// The clusters, and how to run on them.
#[derive(Debug, Clone, clap::Args)]
pub struct Design {
    /// The cluster with Karpenter and HPA alone; the file's current context is used
    #[arg(long, value_name = "FILE")]
    pub baseline_kubeconfig: PathBuf,
    /// The cluster that also runs Spotwright
    #[arg(long, value_name = "FILE")]
    pub experimental_kubeconfig: PathBuf,
    /// The NodePool to copy in each cluster; it is not changed or used itself
    #[arg(long, value_name = "NAME", default_value = "default")]
    pub node_pool: String,
    /// One run for each
    #[arg(long, value_name = "N", value_delimiter = ',', default_value = "1,2,3")]
    pub seeds: Vec<u32>,
    /// The longest that one run may last [default: 10m for a burst, 30m for a storm, 1h for a trace]
    #[arg(long, value_name = "DURATION", value_parser = run_length)]
    pub duration: Option<Duration>,
    /// Use Spotwright on neither side, to see how much the clusters differ by themselves
    #[arg(long)]
    pub control: bool,
    /// Agree to launch real machines, which cost money
    #[arg(long)]
    pub buy_nodes: bool,
    /// Prices and scores for both sides: a snapshot or a CSV of offers [default: the bundled estimates]
    #[arg(long, value_name = "FILE")]
    pub market: Option<PathBuf>,
    /// The market's region [default: the market's own]
    #[arg(long, value_name = "NAME")]
    pub region: Option<String>,
    /// A copy of Kubernetes's resource-consumer, which the pods run
    #[arg(
        long,
        value_name = "IMAGE",
        default_value = "registry.k8s.io/e2e-test-images/resource-consumer:1.13"
    )]
    pub image: String,
}

/// An experiment that is ready to run. Nothing has been created yet.
pub struct Experiment {
    pub(crate) design: Design,
    stimulus: Stimulus,
    /// The longest that one run may last, after its warm-up.
    duration: Duration,
    /// Prices and scores the nodes of both sides.
    pub(crate) market: Market,
    pub(crate) arms: Pair<Arm>,
}

impl Experiment {
    /// Reads both clusters, and refuses what would be unsafe or meaningless.
    pub async fn prepare(design: Design, stimulus: Stimulus) -> Result<Self, Failure> {
        let market = spotwright_market::load(design.market.as_deref(), design.region.as_deref());
        let market = market.map_err(Failure::input)?;
        let duration = design.duration.unwrap_or(stimulus.default_duration());
        let mut most_cpu = 0;
        for &seed in &design.seeds {
            most_cpu = stimulus.script(seed, duration)?.most_cpu().max(most_cpu);
        }
        let clusters = Pair {
            baseline: Cluster::open("baseline", &design.baseline_kubeconfig).await?,
            experimental: Cluster::open("experimental", &design.experimental_kubeconfig).await?,
        };
        let identities = clusters.try_map(Cluster::identity).await?;
        if identities.baseline == identities.experimental {
            return Err(Failure::Input(
                "both kubeconfigs lead to the same cluster; an experiment needs two".into(),
            ));
        }
        let (pool, spotwright) = (&design.node_pool, !design.control);
        let arms = Pair {
            baseline: Arm::read(clusters.baseline, pool, false).await?,
            experimental: Arm::read(clusters.experimental, pool, spotwright).await?,
        };
        let simulated = arms.map(|arm| arm.simulated());
        if simulated.baseline != simulated.experimental {
            return Err(Failure::Input(
                "one cluster's machines are simulated and the other's are real".into(),
            ));
        }
        if !simulated.baseline && !design.buy_nodes {
            return Err(Failure::Input(format!(
                "this launches real machines in each cluster, for pods of up to {most_cpu} vCPUs \
                 and under a limit of {CPU_LIMIT}; add --buy-nodes to go ahead"
            )));
        }
        Ok(Self { design, stimulus, duration, market, arms })
    }

    /// A record with no runs.
    pub fn record(&self) -> Record {
        let Self { stimulus, market, .. } = self;
        let trace = match stimulus {
            Stimulus::Trace(trace) => Some(trace),
            Stimulus::Burst | Stimulus::Storm => None,
        };
        let Pair { baseline, experimental } = self.arms.map(|arm| {
            let autoscaler = match (trace, &arm.policy) {
                (None, _) => "none: the stimulus sets the replicas".into(),
                (Some(_), None) => format!("HPA at {TARGET_CPU_PERCENT}% of CPU"),
                (Some(_), Some(_)) => "PredictiveScaler".into(),
            };
            [arm.settings(), vec![("Autoscaler", autoscaler)]].concat()
        });
        let setting = |((name, baseline), (_, experimental)): ((&str, _), (&str, _))| Setting {
            name: name.into(),
            values: Pair { baseline, experimental },
        };
        let setup = Setup {
            stimulus: stimulus.kind(),
            trace: trace.map(|trace| trace.name.clone()),
            seconds: self.duration.as_secs_f64(),
            speed: trace.map_or(1.0, |trace| trace.speed.into()),
            control: self.design.control,
            simulated: self.arms.baseline.simulated(),
            region: market.region.clone(),
            prices_as_of: market.as_of.clone(),
            prices_estimated: market.estimated(),
            benchmark: market.cpu_benchmark.clone(),
            settings: baseline.into_iter().zip(experimental).map(setting).collect(),
        };
        Record { version: VERSION, setup, runs: Vec::new() }
    }

    /// One seed's run. Whatever becomes of [`Trial::play`], call [`Trial::clean_up`] after it.
    pub fn trial(&self, seed: u32) -> Result<Trial<'_>, Failure> {
        Ok(Trial::new(self, self.stimulus.script(seed, self.duration)?))
    }
}

fn run_length(text: &str) -> Result<Duration, &'static str> {
    let length = duration(text)?;
    let allowed = Duration::from_secs(1)..=LONGEST_RUN;
    allowed.contains(&length).then_some(length).ok_or("write a time from 1s to 24h")
}
