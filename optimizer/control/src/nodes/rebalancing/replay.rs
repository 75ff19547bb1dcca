//! Where a wave's pods would land. Evicted pods are made anew and cannot be steered, so kube-scheduler's choice is modelled.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use spotwright_core::cluster::{ClusterSnapshot, Owner, Phase, StateNode, Topology};
use spotwright_core::time::Time;

use crate::nodes::planner::Pods;
use crate::nodes::provisioning::is_draining;

/// The pods that would be made anew if the node went.
pub(super) fn successors(node: &StateNode, cluster: &ClusterSnapshot) -> Pods {
    let evicted = node.pods.iter().filter(|pod| !pod.terminating && pod.owner == Owner::Controller);
    evicted.map(|pod| cluster.successor(pod)).collect()
}

/// `fleet` once the drains under way are over, as far as their pods find room.
pub(super) fn settled(fleet: &[StateNode], cluster: &ClusterSnapshot, now: Time) -> Vec<StateNode> {
    let draining = fleet.iter().filter(|node| is_draining(node, now));
    let untried =
        cluster.pods.iter().filter(|pod| pod.untried && pod.owner == Owner::Controller).cloned();
    let pods: Pods = draining.flat_map(|node| successors(node, cluster)).chain(untried).collect();
    let mut after = fleet.to_vec();
    after
        .iter_mut()
        .for_each(|node| node.pods.retain(|pod| !pod.terminating && node.phase != Phase::Deleting));
    if !pods.is_empty() {
        let mut bins: Vec<_> = fleet.iter().map(StateNode::bin).collect();
        for (pod, at) in pods.iter().zip(cluster.schedule(&pods, &mut bins)) {
            at.inspect(|at| after[*at].pods.push(pod.clone()));
        }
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
