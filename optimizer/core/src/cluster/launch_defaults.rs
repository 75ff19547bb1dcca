//! What the cluster makes of a new node: its class, its overlays and the labels that it gains.

use std::collections::HashMap;

use crate::cluster::{ClusterSnapshot, StateNode};
use crate::{Catalog, InstanceType, Labels, LateLabels, NodeClass, NodeOverlay, Resources, label};

/// Worked out once for a whole fleet.
pub struct LaunchDefaults {
    /// By NodePool.
    classes: HashMap<String, NodeClass>,
    /// For a node of no NodePool.
    plain: NodeClass,
    overlays: Vec<NodeOverlay>,
    pub late: LateLabels,
}

impl LaunchDefaults {
    pub fn of(cluster: &ClusterSnapshot) -> Self {
        let classes =
            cluster.node_pools.iter().map(|pool| (pool.name.clone(), pool.plan.node_class.clone()));
        let selectors = cluster.daemons().flat_map(|daemon| &daemon.pod.node_selectors);
        let rules = selectors.flat_map(|selector| selector.terms.iter().flatten());
        let keys = rules.map(|rule| rule.key.as_str()).collect();
        Self {
            classes: classes.collect(),
            plain: NodeClass::default(),
            overlays: cluster.overlays.clone(),
            late: LateLabels::learn(cluster.nodes.iter().map(|node| &node.labels), &keys),
        }
    }

    fn class(&self, labels: &Labels) -> &NodeClass {
        labels.get(label::NODE_POOL).and_then(|pool| self.classes.get(pool)).unwrap_or(&self.plain)
    }

    /// Of a claim with these labels that has yet to launch.
    pub fn allocatable(&self, instance_type: &InstanceType, labels: &Labels) -> Resources {
        let mut allocatable = instance_type.allocatable(self.class(labels));
        let label = |key: &str| labels.get(key).map(String::as_str);
        allocatable.overlay(self.overlays.iter().filter(|overlay| overlay.selects(label)));
        allocatable
    }

    /// As the node's CSINode says, or else as its type allows.
    pub fn volume_slots(
        &self,
        state: &StateNode,
        cluster: &ClusterSnapshot,
        catalog: &Catalog,
    ) -> Option<u32> {
        let reported = state.node.as_ref().and_then(|node| cluster.volume_slots.get(&node.name));
        reported.map(|slots| **slots).or_else(|| {
            let instance_type = catalog.instance_type(state.labels.get(label::INSTANCE_TYPE)?)?;
            instance_type.volume_slots(self.class(&state.labels))
        })
    }
}
