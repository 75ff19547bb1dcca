//! What is simulated.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use spotwright_core::cluster::ClusterSnapshot;
use spotwright_k8s::manifests::ScalingRange;
use spotwright_optimizer::{Market, Policy, Resources, UsdPerHour, Workload};

use super::models::service::Model;
use super::models::{Prices, Recordings, Trace};
use super::{DAY, TICK};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Strategy {
    /// With the NodePools as they are
    #[default]
    Karpenter,
    /// With spot-to-spot consolidation, and the policy `Balanced`
    KarpenterBalanced,
    /// Beside Karpenter with the NodePools as they are
    Spotwright,
}

impl Strategy {
    pub const ALL: [Self; 3] = [Self::Karpenter, Self::KarpenterBalanced, Self::Spotwright];

    pub fn label(self) -> &'static str {
        match self {
            Self::Karpenter => "Karpenter",
            Self::KarpenterBalanced => "Karpenter, Balanced",
            Self::Spotwright => "Spotwright",
        }
    }
}

/// What Spotwright does, to be turned off one at a time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Part {
    /// Choosing the nodes for waiting pods
    Packing,
    /// Replacing running nodes in waves
    Rebalancing,
    /// Knowing that some types are faster
    Speed,
}

/// By default it is empty, and takes no time.
#[derive(Debug, Clone, Default)]
pub struct Scenario {
    /// As it is at the start.
    pub cluster: ClusterSnapshot,
    /// Pods that have no node yet.
    pub pending: Vec<Workload>,
    pub market: Market,
    pub policy: Policy,
    /// By workload. Any other keeps its number of pods.
    pub demands: BTreeMap<String, Demand>,
    /// In order of arrival.
    pub jobs: Vec<Job>,
    /// Daily spot prices. The scenario ends on their last day.
    pub prices: Option<Prices>,
    /// Without these, the market's own hold throughout.
    pub on_demand_prices: Option<Prices>,
    /// Whether the daily prices replace the market's. Otherwise those only rise and fall with them.
    pub replaces_prices: bool,
    /// The market whose risks the interruptions follow, if not the one that strategies see.
    pub actual_risk: Option<Market>,
    pub recordings: Recordings,
    pub length: Duration,
    pub tick: Duration,
    /// The times to start a node and a pod, and what a request takes and may take.
    pub model: Model,
    /// The share of a benchmark's speed-up that pods really get, from 0 to 1.
    pub real_speed_up: f64,
    pub interrupts: bool,
    pub seed: u64,
    /// The time that each search may take.
    pub timeout: Duration,
    /// The pause after a look that finds no wave, unless the load falls. For a reviewer, the days between its reviews.
    pub look_pause: Duration,
    /// Whether Spotwright has a PredictiveScaler beside each autoscaler.
    pub forecasts: bool,
    /// As in a SpotPolicy.
    pub launch_ahead_budget: Option<UsdPerHour>,
    pub without: Vec<Part>,
    /// Whether Spotwright's pods are also planned from scratch every hour, as a yardstick.
    pub fresh_plans: bool,
}

impl Scenario {
    /// A day in which no workload changes, with Spotwright's searches as long and as frequent as in a cluster.
    pub fn new(cluster: ClusterSnapshot, pending: Vec<Workload>, market: Market) -> Self {
        Self {
            policy: cluster.request(Vec::new(), &[]).policy,
            cluster,
            pending,
            market,
            length: DAY,
            tick: TICK,
            real_speed_up: 1.0,
            interrupts: true,
            timeout: spotwright_server::query::DEFAULT_TIMEOUT,
            ..Self::default()
        }
    }

    pub(super) fn has(&self, part: Part) -> bool {
        !self.without.contains(&part)
    }
}

#[derive(Debug, Clone)]
pub enum Demand {
    /// The number of replicas from each time on, in order.
    Steps(Vec<(Duration, u32)>),
    Traffic(Traffic),
}

/// Requests to a workload under a HorizontalPodAutoscaler on CPU.
///
/// The trace's mean keeps the workload's first replicas at the autoscaler's target.
#[derive(Debug, Clone)]
pub struct Traffic {
    /// It repeats once it has ended.
    pub trace: Arc<Trace>,
    /// How far into the trace it starts.
    pub offset: Duration,
    pub range: ScalingRange,
}

/// One pod that runs to completion.
#[derive(Debug, Clone, PartialEq)]
pub struct Job {
    pub start: Duration,
    pub requests: Resources,
    /// On a node of the cluster's first mean speed.
    pub duration: Duration,
}
