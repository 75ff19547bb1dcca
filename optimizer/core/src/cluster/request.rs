//! From a snapshot to a question for the optimizer.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::bystanders::Bystanders;
use super::{ClusterSnapshot, LivePod, StateNode};
use crate::{Elasticity, Policy, Request, RunningNode, Workload};

fn running_nodes(fleet: &[StateNode], bystanders: Option<&Bystanders>) -> Vec<RunningNode> {
    fleet
        .iter()
        .filter(|node| node.is_bought())
        .map(|node| node.running_node_with(bystanders))
        .collect()
}

impl ClusterSnapshot {
    /// Asks for nodes for `pending` from any NodePool, beside those of `fleet`, under the default policy.
    pub fn request(&self, pending: Vec<Workload>, fleet: &[StateNode]) -> Request {
        self.request_beside(pending, running_nodes(fleet, None))
    }

    /// As [`Self::request`], for no pod but these: those that have no bearing on them are listed only as sums.
    pub fn request_for(&self, pending: Vec<Workload>, fleet: &[StateNode]) -> Request {
        let running_nodes = running_nodes(fleet, Bystanders::to(&pending).as_ref());
        self.request_beside(pending, running_nodes)
    }

    fn request_beside(
        &self,
        mut pending: Vec<Workload>,
        mut running_nodes: Vec<RunningNode>,
    ) -> Request {
        if self.ignores_preferences {
            pending.iter_mut().for_each(|workload| workload.pod.drop_preferences());
        }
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

    /// The pods that are alike as one workload each, with an id of its own. One that waits for a volume is left out.
    pub fn workloads_of(&self, pods: &[Arc<LivePod>]) -> Vec<(Workload, Vec<Arc<LivePod>>)> {
        let mut alike: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for pod in pods {
            if let Some(volumes) = self.volume_selectors(pod) {
                alike.entry((&pod.workload, pod.shape_id, volumes)).or_default().push(pod.clone());
            }
        }
        let mut last = None;
        let workloads =
            alike.into_iter().enumerate().map(|(number, ((owner, _, volumes), pods))| {
                let mut workload = pods[0].as_workload(pods.len() as u32);
                workload.pod.node_selectors.extend(volumes);
                if last.replace(owner) == Some(owner) {
                    workload.id = format!("{owner}#{number}");
                }
                (workload, pods)
            });
        workloads.collect()
    }

    /// What in the cluster turns the workload's speed into fewer pods or fewer hours, if anything does.
    pub fn elasticity(&self, workload: &Workload) -> Option<Elasticity> {
        let id = workload.owner();
        let is_job = matches!(id.split('/').nth(1), Some("Job" | "CronJob"));
        self.autoscaled.get(id).copied().or(is_job.then_some(Elasticity::Job))
    }
}
