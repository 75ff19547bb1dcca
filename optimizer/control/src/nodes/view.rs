//! The cluster and the plan, as the controller posts them.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use spotwright_core::OfferingKey;
use spotwright_core::fit::Bin;
use spotwright_optimizer::{
    Labels, Market, Plan, Pod, Request, Resources, Taint, UsdPerHour, Workload,
};

#[derive(Debug, Clone, Default)]
pub struct FleetView {
    pub at: DateTime<Utc>,
    /// Every node and every claim on its way, whoever made it.
    pub nodes: Vec<NodeView>,
    /// How many pods the scheduler has refused.
    pub waiting_pods: usize,
    /// The CPU score per vCPU of the market's reference type.
    pub reference_cpu_score: Option<f64>,
    /// For each policy that can plan. The list is replaced only when the pods have changed or it has aged.
    pub demands: Arc<Vec<PolicyPods>>,
}

/// The pods on a policy's nodes, as if they had none. The other nodes stay, with their pods.
#[derive(Debug)]
pub struct PolicyPods {
    pub policy: String,
    pub market: Market,
    pub request: Request,
}

#[derive(Debug, Clone, Default)]
pub struct NodeView {
    /// The Node's name, once it has registered.
    pub name: Option<String>,
    pub claim: Option<String>,
    /// The SpotPolicy that names its NodePool.
    pub policy: Option<String>,
    pub claimed_by_spotwright: bool,
    pub created: Option<DateTime<Utc>>,
    pub initialized: Option<DateTime<Utc>>,
    /// Ready, and neither cordoned nor being deleted.
    pub open: bool,
    pub leaving: bool,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub allocatable: Resources,
    pub daemons: Vec<Workload>,
    pub pool: Option<OfferingKey>,
    pub price: Option<UsdPerHour>,
    /// Per vCPU.
    pub cpu_score: Option<f64>,
    /// The published band, raised by the interruptions that this cluster has seen.
    pub monthly_risk: Option<f64>,
    /// Bound pods, other than those of DaemonSets.
    pub pods: Vec<PodView>,
}

impl NodeView {
    pub fn bin(&self) -> Bin<'_> {
        let daemons = self.daemons.iter().map(|daemon| &daemon.pod);
        let mut bin = Bin::new(&self.labels, &self.taints, &self.allocatable, daemons);
        self.pods.iter().for_each(|pod| bin.add_bound(&pod.shape, pod.terminating));
        bin.is_open = self.open;
        bin
    }
}

#[derive(Debug, Clone)]
pub struct PodView {
    pub name: String,
    pub uid: Arc<str>,
    /// Such as `default/Deployment/web`. Bare pods share `default/Pod/*`.
    pub workload: Arc<str>,
    /// Namespace, labels, priority, requests and rules.
    pub shape: Arc<Pod>,
    /// The pod that an eviction would bring, with its volumes' zones. It is larger if this one was shrunk in place.
    ///
    /// `None` if a volume of its is unknown.
    pub successor: Option<Arc<Pod>>,
    pub created: Option<DateTime<Utc>>,
    pub terminating: bool,
    /// A controller would make another, and it is not marked `do-not-disrupt`.
    pub movable: bool,
}

#[derive(Debug)]
pub struct PostedPlan {
    pub at: DateTime<Utc>,
    pub policy: String,
    /// The reason of its Event, such as `Observed`, `Claimed` or `Rebalanced`.
    pub outcome: &'static str,
    pub summary: String,
    /// Dollars an hour below the model of Karpenter or, in a rebalance, the replaced nodes.
    pub saving: Option<f64>,
    /// Work per dollar over that of the model of Karpenter or, in a rebalance, of the replaced nodes.
    pub gain: Option<f64>,
    /// With what the cluster has learned.
    pub market: Market,
    pub request: Request,
    pub plan: Plan,
}
