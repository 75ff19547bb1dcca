//! Nodes that Karpenter has launched and that are not yet initialized.

use spotwright_core::cluster::Node;
use spotwright_core::{Taint, label};

use crate::objects::UnresolvedPool;
use crate::objects::identity::Key;

/// Taints that every node may have while it starts.
const OF_EVERY_START: [&str; 3] = [
    "karpenter.sh/unregistered",
    "node.cloudprovider.kubernetes.io/uninitialized",
    "node.kubernetes.io/not-ready",
];

/// Takes the taints that will lift by themselves off a starting node, as Karpenter does when it plans.
pub(super) fn lift_startup_taints(node: &mut Node, pools: &[(Key, UnresolvedPool)]) {
    let Some(name) = node.labels.get(label::NODE_POOL).filter(|_| !node.initialized) else {
        return;
    };
    let pool = pools.iter().find(|(key, _)| key.name == *name);
    let lifts = |taint: &Taint| match pool {
        _ if OF_EVERY_START.contains(&taint.key.as_str()) => true,
        Some((_, pool)) => pool
            .startup_taints
            .iter()
            .any(|own| (&own.key, own.effect) == (&taint.key, taint.effect)),
        // Cilium and the storage drivers name their startup taints so.
        None => taint.key.ends_with("/agent-not-ready"),
    };
    node.taints.retain(|taint| !lifts(taint));
}
