//! A whole cluster as one question for the optimizer, with the pods behind each of its workloads.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::{ClusterSnapshot, LivePod, StateNode};
use crate::{CapacityType, NodeSelector, Operator, Pod, Request, Requirement, label};

/// By node name, and then by the id of a workload in the request.
pub type PodsByNode = HashMap<String, HashMap<String, Vec<Arc<LivePod>>>>;

#[derive(Debug, Clone)]
pub struct WholeCluster {
    /// Its running nodes are in the fleet's order, and none is movable yet. Pods that differ have different ids.
    pub request: Request,
    pub pods: PodsByNode,
}

impl Pod {
    /// Adds a rule against spot nodes, which messages call `origin`.
    pub fn keep_off_spot(&mut self, origin: &str) {
        let rule = Requirement::new(label::CAPACITY_TYPE, Operator::NotIn, ["spot"]);
        self.node_selectors.push(NodeSelector::new(origin, vec![vec![rule]]));
    }
}

impl ClusterSnapshot {
    /// The workloads that have one replica, so that evicting it is an outage.
    pub fn single_replicas(&self) -> HashSet<&str> {
        let mut replicas = HashMap::<&str, usize>::new();
        for pod in self.pods.iter().filter(|pod| pod.is_replica() && !pod.terminating) {
            *replicas.entry(&pod.workload).or_default() += 1;
        }
        replicas.into_iter().filter(|(_, count)| *count == 1).map(|(id, _)| id).collect()
    }

    /// Pods on the nodes that `may_move` accepts count as their successors would: at their template's size and
    /// with their volumes' zones. A workload's only replica does not go from on-demand to spot.
    pub fn whole(
        &self,
        fleet: &[StateNode],
        may_move: impl Fn(&StateNode) -> bool,
    ) -> WholeCluster {
        let (mut request, singles) = (self.request(Vec::new(), fleet), self.single_replicas());
        let (mut ids, mut pods) = (BTreeMap::new(), PodsByNode::new());
        let bought = fleet.iter().filter(|state| state.is_bought());
        for (state, node) in bought.zip(&mut request.running_nodes).filter(|(s, _)| may_move(s)) {
            let is_on_demand = CapacityType::of_node(&state.labels) == CapacityType::OnDemand;
            let (mut workloads, own) =
                (BTreeMap::new(), pods.entry(state.name.clone()).or_default());
            for pod in state.pods.iter().filter(|pod| !pod.terminating) {
                let next = self.successor(pod);
                let volumes = self.volume_selectors(&next).unwrap_or_default();
                let off_spot = is_on_demand && singles.contains(&*pod.workload);
                let kinds: &mut Vec<_> = ids.entry(&pod.workload).or_default();
                let kind = (next.shape_id, volumes, off_spot);
                let number = kinds.iter().position(|known| *known == kind).unwrap_or_else(|| {
                    kinds.push(kind.clone());
                    kinds.len() - 1
                });
                let id = format!("{}#{}", pod.workload, number + 1);
                let workload = workloads.entry(id.clone()).or_insert_with(|| {
                    let mut workload = next.as_workload(0);
                    (workload.elastic, workload.id) = (self.elasticity(&workload), id.clone());
                    workload.pod.node_selectors.extend(kind.1);
                    if off_spot {
                        workload.pod.keep_off_spot("a single replica stays on-demand");
                    }
                    if self.ignores_preferences {
                        workload.pod.drop_preferences();
                    }
                    workload
                });
                workload.count += 1;
                own.entry(id).or_default().push(pod.clone());
            }
            node.pods = workloads.into_values().collect();
        }
        WholeCluster { request, pods }
    }
}
