//! What the optimizer is asked.

use std::collections::BTreeMap;

use crate::{
    InstanceType, Market, Millicores, NodeClass, NodePool, Overhead, Policy, Resources,
    RunningNode, Workload, Zone, ZoneId, label,
};

/// The most pods that one request may hold.
pub const MAX_PODS: u64 = 10_000_000;
/// The most workloads that one request may hold.
pub const MAX_WORKLOADS: usize = 20_000;

/// Everything that a plan depends on, apart from the market.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Request {
    /// Pods that need a node. Ids must be unique.
    pub workloads: Vec<Workload>,
    /// Pods that run on every node they select. Their `count` is not read.
    pub daemon_sets: Vec<Workload>,
    /// True when `daemon_sets` are all that the cluster has, so that the market's assumed ones do not run.
    pub daemon_sets_complete: bool,
    /// With none, any offering that the policy allows may be bought.
    pub node_pools: Vec<NodePool>,
    /// The node class of new nodes when there is no NodePool.
    pub node_class: NodeClass,
    /// The account's names for zones, beyond those that the labels of running nodes give.
    pub zone_names: BTreeMap<ZoneId, String>,
    /// Nodes that run already. Their free resources cost nothing more, for as long as they stay.
    pub running_nodes: Vec<RunningNode>,
    /// The objective and its limits.
    pub policy: Policy,
}

impl Request {
    /// The zones of `market` in order of id, under the names that this request shows them to have.
    pub fn zones(&self, market: &Market) -> Vec<Zone> {
        let mut known = self.zone_names.clone();
        known.extend(self.running_nodes.iter().filter_map(|node| market.zone_in(&node.labels)));
        market.zones_named(known)
    }

    /// The node class of `pool`, or of nodes that belong to none.
    pub fn class_of<'a>(&'a self, pool: Option<&'a NodePool>) -> &'a NodeClass {
        pool.map_or(&self.node_class, |pool| &pool.node_class)
    }

    /// A running node's allocatable resources. It can attach the volumes that it reports, or else those that a new node of its type could.
    pub fn allocatable(
        &self,
        node: &RunningNode,
        instance_type: Option<&InstanceType>,
    ) -> Resources {
        let volumes = node.allocatable.volumes.or_else(|| {
            let name = node.labels.get(label::NODE_POOL);
            let pool = self.node_pools.iter().find(|pool| Some(&pool.name) == name);
            instance_type?.volume_slots(self.class_of(pool))
        });
        Resources { volumes, ..node.allocatable.clone() }
    }

    /// The market's assumed DaemonSets that a new node of `pool` runs, with their CPU.
    pub fn assumed_daemon_sets<'a>(
        &self,
        market: &'a Market,
        pool: Option<&NodePool>,
    ) -> Vec<(&'a String, Millicores)> {
        let assumes = self.policy.overhead == Overhead::Karpenter
            && !self.daemon_sets_complete
            && !self.class_of(pool).auto_mode;
        let is_given =
            |name: &str| self.daemon_sets.iter().any(|d| d.id.rsplit('/').next() == Some(name));
        let assumed = market.assumed_daemon_sets.iter().map(|(name, cpu)| (name, *cpu));
        assumed.filter(|(name, _)| assumes && !is_given(name)).collect()
    }
}
