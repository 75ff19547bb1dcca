//! Where a wave's pods would land. Where they are not steered, kube-scheduler's choice is modelled.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use spotwright_core::cluster::{ClusterSnapshot, Owner, Phase, StateNode, Topology};
use spotwright_core::time::{Time, since};

use super::places::land;
use crate::nodes::ReconcileContext;
use crate::nodes::planner::Pods;
use crate::nodes::provisioning::is_draining;

/// A drain that takes longer is stuck, and no room is kept for its pods.
const LONGEST_DRAIN: Duration = Duration::from_mins(10);

/// The pods that would be made anew if the node went.
pub(super) fn successors(node: &StateNode, cluster: &ClusterSnapshot) -> Pods {
    let evicted = node.pods.iter().filter(|pod| !pod.terminating && pod.owner == Owner::Controller);
    evicted.map(|pod| cluster.successor(pod)).collect()
}

/// Whether pods are still leaving it. A PodDisruptionBudget can make a drain take many minutes.
pub(in crate::nodes) fn is_emptying(node: &StateNode, now: Time) -> bool {
    let deleted = node.claim.as_ref().and_then(|claim| claim.deleted);
    let has_pods = node.pods.iter().any(|pod| pod.owner == Owner::Controller);
    is_draining(node, now) || (has_pods && deleted.is_some_and(|at| since(at, now) < LONGEST_DRAIN))
}

/// `fleet` once the drains under way are over, as far as their pods find room.
pub(super) fn settled(fleet: &[StateNode], context: &ReconcileContext) -> Vec<StateNode> {
    let ReconcileContext { cluster, history, now, .. } = *context;
    let draining = fleet.iter().filter(|node| is_emptying(node, now));
    let untried =
        cluster.pods.iter().filter(|pod| pod.untried && pod.owner == Owner::Controller).cloned();
    let pods: Pods = draining.flat_map(|node| successors(node, cluster)).chain(untried).collect();
    let mut after = fleet.to_vec();
    after
        .iter_mut()
        .for_each(|node| node.pods.retain(|pod| !pod.terminating && node.phase != Phase::Deleting));
    if !pods.is_empty() {
        land(&pods, &mut after, history, cluster);
    }
    after
}

/// `fleet` after the nodes at `old` are drained one by one, or `None` if a pod finds no place.
///
/// Each `seed` is another order in which the pods of a node are made anew.
pub(super) fn drained(
    fleet: &[StateNode],
    old: &[usize],
    cluster: &ClusterSnapshot,
    seed: u64,
) -> Option<Vec<StateNode>> {
    let mut bins: Vec<_> = fleet.iter().map(StateNode::bin).collect();
    old.iter().for_each(|at| bins[*at].is_open = false);
    let mut landed = Vec::new();
    for at in old {
        let mut pods = successors(&fleet[*at], cluster);
        pods.sort_by_cached_key(|pod| {
            BuildHasherDefault::<DefaultHasher>::default().hash_one((seed, &pod.name))
        });
        bins[*at].drain();
        let places = cluster.schedule(&pods, &mut bins).into_iter().collect::<Option<Vec<_>>>()?;
        landed.extend(places.into_iter().zip(pods));
    }
    let mut after = fleet.to_vec();
    old.iter().for_each(|at| (after[*at].phase, after[*at].pods) = (Phase::Deleting, Vec::new()));
    landed.into_iter().for_each(|(at, pod)| after[at].pods.push(pod));
    Some(after)
}

/// Whether Karpenter would delete the node at `index`, since its pods fit on the others.
pub(super) fn is_dispensable(fleet: &[StateNode], index: usize, cluster: &ClusterSnapshot) -> bool {
    let node = &fleet[index];
    let pool = node.pool().and_then(|name| cluster.node_pools.get(name));
    let mut bins: Vec<_> = fleet.iter().map(StateNode::bin).collect();
    bins[index].drain();
    (node.pods.is_empty() || pool.is_some_and(|pool| pool.replaces_underutilized))
        && cluster.all_fit(&node.pods, &mut bins, Topology::Checked)
}
