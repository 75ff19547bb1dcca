//! From a snapshot to a question for the optimizer.

use super::{ClusterSnapshot, StateNode};
use crate::{Policy, Request, Workload};

impl ClusterSnapshot {
    /// Asks for nodes for `pending` from any NodePool, beside those of `fleet`, under the default policy.
    pub fn request(&self, mut pending: Vec<Workload>, fleet: &[StateNode]) -> Request {
        if self.ignores_preferences {
            pending.iter_mut().for_each(|workload| workload.pod.drop_preferences());
        }
        let bought = fleet.iter().filter(|node| node.is_bought());
        Request {
            workloads: pending,
            daemon_sets: self.daemon_sets.clone(),
            daemon_sets_complete: !self.daemon_sets.is_empty(),
            node_pools: self.node_pools.iter().map(|pool| pool.plan.clone()).collect(),
            zone_names: self.zone_names.clone(),
            running_nodes: bought.map(StateNode::running_node).collect(),
            policy: Policy { overlays: self.overlays.clone(), ..Policy::default() },
            ..Request::default()
        }
    }
}
