//! From a snapshot to a question for the optimizer.

use super::{ClusterSnapshot, StateNode};
use crate::{Elasticity, Policy, Request, Workload};

impl ClusterSnapshot {
    /// Asks for nodes for `pending` from any NodePool, beside those of `fleet`, under the default policy.
    pub fn request(&self, mut pending: Vec<Workload>, fleet: &[StateNode]) -> Request {
        if self.ignores_preferences {
            pending.iter_mut().for_each(|workload| workload.pod.drop_preferences());
        }
        let bought = fleet.iter().filter(|node| node.is_bought());
        let mut running_nodes: Vec<_> = bought.map(StateNode::running_node).collect();
        let running = running_nodes.iter_mut().flat_map(|node| &mut node.pods);
        for workload in pending.iter_mut().chain(running) {
            workload.elastic = workload.elastic.or(self.elasticity(workload));
        }
        Request {
            workloads: pending,
            daemon_sets: self.daemon_sets.clone(),
            daemon_sets_complete: !self.daemon_sets.is_empty(),
            node_pools: self.node_pools.iter().map(|pool| pool.plan.clone()).collect(),
            zone_names: self.zone_names.clone(),
            running_nodes,
            policy: Policy { overlays: self.overlays.clone(), ..Policy::default() },
            ..Request::default()
        }
    }

    /// What in the cluster turns the workload's speed into fewer pods or fewer hours, if anything does.
    pub fn elasticity(&self, workload: &Workload) -> Option<Elasticity> {
        let id = workload.owner();
        let is_job = matches!(id.split('/').nth(1), Some("Job" | "CronJob"));
        self.autoscaled.get(id).copied().or(is_job.then_some(Elasticity::Job))
    }
}
