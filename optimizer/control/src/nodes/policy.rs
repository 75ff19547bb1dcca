//! A SpotPolicy, checked and parsed.

use std::sync::Arc;
use std::time::Duration;

use spotwright_core::cluster::StateNode;
use spotwright_core::time::Time;
use spotwright_core::{Policy, UsdPerHour};

#[derive(Debug, Clone, PartialEq)]
pub struct LivePolicy {
    pub name: String,
    pub uid: String,
    pub generation: Option<i64>,
    pub created: Option<Time>,
    pub node_pools: Vec<String>,
    /// Or what is wrong with them.
    pub settings: Result<Arc<Settings>, String>,
}

impl LivePolicy {
    pub fn names(&self, node_pool: &str) -> bool {
        self.node_pools.iter().any(|name| name == node_pool)
    }

    /// Whether it names the node's NodePool.
    pub fn covers(&self, node: &StateNode) -> bool {
        node.pool().is_some_and(|pool| self.names(pool))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    /// The mode is Observe.
    pub observes: bool,
    pub plan: Policy,
    pub timeout: Duration,
    pub batch_idle: Duration,
    pub batch_max: Duration,
    pub max_nodes_per_minute: usize,
    pub launch_timeout: Duration,
    pub max_price_age: Option<Duration>,
    pub hold: bool,
    pub steering: bool,
    pub allow_untested_karpenter: bool,
    pub launch_ahead_budget: Option<UsdPerHour>,
    pub rebalancing: Option<Rebalancing>,
    pub half_life: Duration,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Rebalancing {
    /// Whether nodes also move in a NodePool that consolidates only empty ones.
    pub overrules_when_empty: bool,
    /// 0.1 is 10%.
    pub min_gain: f64,
    pub after: Duration,
    pub max_nodes: usize,
    pub pod_move_cost: f64,
}

impl Settings {
    /// For claims whose policy has gone.
    pub const LAUNCH_TIMEOUT: Duration = Duration::from_secs(30);
}
