//! The cluster and the plan, as the controller posts them.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use spotwright_core::OfferingKey;
use spotwright_core::cluster::StateNode;
use spotwright_optimizer::{Market, Plan, Request, UsdPerHour};

use super::spend::kept;
use super::{ReconcileContext, ResolvedPolicy};
use crate::Blocker;
use crate::nodes::rebalancing::{IdleNode, Wave};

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
    /// Every SpotPolicy, whether it can plan or not.
    pub policies: Vec<PolicyView>,
}

#[derive(Debug, Clone)]
pub struct PolicyView {
    pub name: String,
    /// Why it buys no node, if it buys none.
    pub blocker: Option<Blocker>,
    /// Whether it looks for a cheaper layout of its running nodes.
    pub rebalances: bool,
}

/// The pods on a policy's nodes, as if they had none. The other nodes stay, with their pods.
#[derive(Debug)]
pub struct PolicyPods {
    pub policy: String,
    pub market: Market,
    pub request: Request,
}

/// A node, with what the market and the policies say of it.
#[derive(Debug, Clone, Default)]
pub struct NodeView {
    pub state: StateNode,
    /// The SpotPolicy that names its NodePool.
    pub policy: Option<String>,
    pub claimed_by_spotwright: bool,
    pub pool: Option<OfferingKey>,
    pub price: Option<UsdPerHour>,
    /// Per vCPU.
    pub cpu_score: Option<f64>,
    /// The published band, raised by the interruptions that this cluster has seen.
    pub monthly_risk: Option<f64>,
}

impl Deref for NodeView {
    type Target = StateNode;

    fn deref(&self) -> &StateNode {
        &self.state
    }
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

/// What rebalancing has found and done.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct RebalancingView {
    /// By policy, what its last look found.
    pub findings: BTreeMap<String, Findings>,
    /// Those under way and the latest that have ended, the oldest first.
    pub waves: Vec<Wave>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Findings {
    /// When the look began.
    pub at: DateTime<Utc>,
    /// Dollars an hour for the policy's nodes under the best plan.
    pub best_cost: f64,
    /// Waves that pay, and have not begun.
    pub proposed: Vec<Wave>,
    pub idle: Vec<IdleNode>,
}

impl Findings {
    /// As they stand now. A node that was bought for new pods since the look is no waste.
    #[must_use]
    pub fn updated(
        mut self,
        context: &ReconcileContext,
        resolved: &ResolvedPolicy,
        fleet: &[StateNode],
    ) -> Self {
        let waves = &context.history.waves;
        self.proposed.retain(|proposed| waves.iter().all(|wave| wave.id != proposed.id));
        self.idle.retain(|idle| fleet.iter().any(|node| node.name == idle.name));
        let added = kept(resolved, fleet).filter(|node| {
            node.created() > Some(self.at) && !waves.iter().any(|wave| wave.launches(node))
        });
        let prices =
            added.filter_map(|node| context.catalog.price(&node.labels, &resolved.settings.plan));
        self.best_cost += prices.map(|price| price.hourly.0).sum::<f64>();
        self
    }
}
