//! Two clusters that have been checked, and what is to be played on them.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use spotwright_optimizer::Market;

use crate::experiment::cluster::Cluster;
use crate::experiment::record::{Setting, Setup, VERSION};
use crate::experiment::stimulus::{CPU_LIMIT, TARGET_CPU_PERCENT};
use crate::experiment::template::Template;
use crate::experiment::{Error, Pair, Record, Stimulus, Trial};

/// What the user asked for.
pub struct Design {
    /// One file for each cluster.
    pub kubeconfigs: Pair<PathBuf>,
    /// The load.
    pub stimulus: Stimulus,
    /// One run for each.
    pub seeds: Vec<u32>,
    /// The longest that one run may last, after its warm-up.
    pub duration: Duration,
    /// The NodePool that the experiment's own is a copy of.
    pub node_pool: String,
    /// The pods' image.
    pub image: String,
    /// Prices and scores the nodes of both sides.
    pub market: Arc<Market>,
    /// Adds Spotwright to neither side.
    pub control: bool,
    /// Consent to launch machines that are not simulated.
    pub buy_nodes: bool,
}

/// An experiment that is ready to run. Nothing has been created yet.
pub struct Experiment {
    pub(crate) design: Design,
    pub(crate) arms: Pair<Arm>,
}

pub(crate) struct Arm {
    pub cluster: Cluster,
    pub template: Template,
}

impl Experiment {
    /// Reads both clusters, and refuses what would be unsafe or meaningless.
    pub async fn prepare(design: Design) -> Result<Self, Error> {
        let mut most_cpu = 0;
        for &seed in &design.seeds {
            most_cpu = design.stimulus.script(seed, design.duration)?.most_cpu().max(most_cpu);
        }
        let clusters = Pair {
            baseline: Cluster::open("baseline", &design.kubeconfigs.baseline).await?,
            experimental: Cluster::open("experimental", &design.kubeconfigs.experimental).await?,
        };
        let identities = clusters.try_map(Cluster::identity).await?;
        if identities.baseline == identities.experimental {
            return Err(Error::Input(
                "both kubeconfigs lead to the same cluster; an experiment needs two".into(),
            ));
        }
        let arm = async |cluster, spotwright| {
            let template = Template::read(&cluster, &design.node_pool, spotwright).await?;
            Ok::<_, Error>(Arm { cluster, template })
        };
        let arms = Pair {
            baseline: arm(clusters.baseline, false).await?,
            experimental: arm(clusters.experimental, !design.control).await?,
        };
        let simulated = arms.map(|arm| arm.template.simulated());
        if simulated.baseline != simulated.experimental {
            return Err(Error::Input(
                "one cluster's machines are simulated and the other's are real".into(),
            ));
        }
        if !simulated.baseline && !design.buy_nodes {
            return Err(Error::Input(format!(
                "this launches real machines in each cluster, for pods of up to {most_cpu} vCPUs \
                 and under a limit of {CPU_LIMIT}; add --buy-nodes to go ahead"
            )));
        }
        Ok(Self { design, arms })
    }

    /// A record with no runs.
    pub fn record(&self) -> Record {
        let Design { stimulus, market, .. } = &self.design;
        let trace = match stimulus {
            Stimulus::Trace(trace) => Some(trace),
            Stimulus::Burst | Stimulus::Storm => None,
        };
        let Pair { baseline, experimental } = self.arms.map(|arm| {
            let autoscaler = match (trace, &arm.template.policy) {
                (None, _) => "none: the stimulus sets the replicas".into(),
                (Some(_), None) => format!("HPA at {TARGET_CPU_PERCENT}% of CPU"),
                (Some(_), Some(_)) => "PredictiveScaler".into(),
            };
            [arm.template.settings(), vec![("Autoscaler", autoscaler)]].concat()
        });
        let setting = |((name, baseline), (_, experimental)): ((&str, _), (&str, _))| Setting {
            name: name.into(),
            values: Pair { baseline, experimental },
        };
        let setup = Setup {
            stimulus: stimulus.kind(),
            trace: trace.map(|trace| trace.name.clone()),
            seconds: self.design.duration.as_secs_f64(),
            speed: trace.map_or(1.0, |trace| trace.speed.into()),
            control: self.design.control,
            simulated: self.arms.baseline.template.simulated(),
            region: market.region.clone(),
            prices_as_of: market.as_of.clone(),
            prices_estimated: market.estimated(),
            benchmark: market.cpu_benchmark.clone(),
            settings: baseline.into_iter().zip(experimental).map(setting).collect(),
        };
        Record { version: VERSION, setup, runs: Vec::new() }
    }

    /// One seed's run. Whatever becomes of [`Trial::play`], call [`Trial::clean_up`] after it.
    pub fn trial(&self, seed: u32) -> Result<Trial<'_>, Error> {
        Ok(Trial::new(self, self.design.stimulus.script(seed, self.design.duration)?))
    }
}
