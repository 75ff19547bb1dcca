//! A cluster's nodes as the pages draw them, whether they come from a dump or from the controller.

use serde::Serialize;
use spotwright_control::nodes::rebalancing::Breach;
use spotwright_core::cluster::StateNode;
use spotwright_optimizer::{CapacityType, Policy, Resources, label};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Fleet {
    pub nodes: Vec<Node>,
    /// The largest share of the pods that one spot pool may hold, by the strictest policy. 1 is no limit.
    pool_share_limit: f64,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Node {
    /// The Node's, or until there is one the NodeClaim's.
    name: String,
    node_claim: Option<String>,
    node_pool: Option<String>,
    instance_type: Option<String>,
    /// Its id, where it has one.
    zone: Option<String>,
    zone_name: Option<String>,
    capacity_type: &'static str,
    /// Dollars an hour.
    pub price: Option<f64>,
    /// The largest requested share of any resource.
    fill: f64,
    cpu_fill: f64,
    memory_fill: f64,
    pods: usize,
    claimed_by_spotwright: bool,
    pub fate: Fate,
    /// Why it still runs.
    pub reasons: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Fate {
    Starting,
    Leaving,
    /// A cheaper layout does without it.
    Replaceable,
    /// Something keeps it from moving at all.
    Blocked,
    /// It may be wasteful, but nothing cheaper was found.
    Kept,
    /// Nothing is known against it.
    InUse,
}

impl Fleet {
    pub fn new<'a>(
        nodes: Vec<Node>,
        states: &[StateNode],
        policies: impl IntoIterator<Item = &'a Policy>,
    ) -> Self {
        let limits = policies.into_iter().map(|policy| Breach::of(states, policy).share);
        Self { nodes, pool_share_limit: limits.fold(1.0, f64::min) }
    }
}

impl Node {
    pub fn new(state: &StateNode, price: Option<f64>, fate: Fate, reasons: Vec<String>) -> Self {
        let mut requested = Resources::default();
        state.all_pods().for_each(|pod| requested.grow(&pod.shape.requests));
        state.daemons.iter().for_each(|daemon| requested.grow(&daemon.pod.requests));
        let share = |part: u64, whole: u64| (part as f64 / whole.max(1) as f64).min(1.0);
        let label = |key| state.labels.get(key).cloned();
        Self {
            name: state.node_name().unwrap_or(&state.name).into(),
            node_claim: state.claim.as_ref().map(|claim| claim.name.clone()),
            node_pool: label(label::NODE_POOL),
            instance_type: label(label::INSTANCE_TYPE),
            zone: state.offering.as_ref().map(|key| key.zone.0.clone()).or(label(label::ZONE)),
            zone_name: label(label::ZONE),
            capacity_type: CapacityType::of_node(&state.labels).as_str(),
            price,
            fill: state.fill(),
            cpu_fill: share(requested.cpu.0, state.allocatable.cpu.0),
            memory_fill: share(requested.memory.0, state.allocatable.memory.0),
            pods: state.pods.iter().filter(|pod| !pod.terminating).count(),
            claimed_by_spotwright: state.is_ours(),
            fate,
            reasons,
        }
    }
}
