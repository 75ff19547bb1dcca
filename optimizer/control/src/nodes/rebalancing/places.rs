//! Steers the pods that a wave evicts, where kube-scheduler's own choice would not fit the plan.
//!
//! An evicted pod is made anew under another name, so the plan is kept as a count for each node and workload.
//! Each of those nodes gets a gate. The new pod then waits, and is admitted to a node that has a place left for it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use spotwright_core::cluster::{ClusterSnapshot, Phase, StateNode};

use crate::nodes::learning::History;
use crate::nodes::planner::Pods;

/// By node and workload, the pods that it is to hold in the end.
pub type Places = BTreeMap<String, BTreeMap<String, usize>>;

/// The places on `node` of the workloads that `arriving` belong to. The node holds those pods already.
pub(super) fn on(node: &StateNode, arriving: &Pods) -> BTreeMap<String, usize> {
    arriving.iter().map(|pod| (pod.workload.to_string(), count(node, &pod.workload))).collect()
}

fn count(node: &StateNode, workload: &str) -> usize {
    node.all_pods().filter(|pod| *pod.workload == *workload && !pod.terminating).count()
}

/// For each pod, the node of `fleet` that has a place left for it and on which its rules hold.
pub(super) fn find(
    pods: &Pods,
    fleet: &[StateNode],
    history: &History,
    cluster: &ClusterSnapshot,
) -> Vec<Option<usize>> {
    let mut left = HashMap::<&str, BTreeMap<usize, usize>>::new();
    for (at, node) in fleet.iter().enumerate().filter(|(_, node)| node.takes_pods()) {
        let planned = history.running_waves().filter_map(|wave| wave.places.get(&node.name));
        for (workload, all) in planned.flatten() {
            let own = left.entry(workload).or_default().entry(at).or_default();
            *own = all.saturating_sub(count(node, workload)).max(*own);
        }
    }
    let (mut found, mut again) = (vec![None; pods.len()], true);
    if left.is_empty() {
        return found;
    }
    let mut bins: Vec<_> = fleet.iter().map(StateNode::bin).collect();
    bins.iter_mut().for_each(|bin| bin.is_open = false);
    // A spread can refuse a pod until another has been placed.
    while std::mem::take(&mut again) {
        for (pod, found) in pods.iter().zip(&mut found).filter(|(_, found)| found.is_none()) {
            let Some(left) = left.get_mut(&*pod.workload) else { continue };
            let mut open: Vec<_> = left.keys().copied().filter(|at| left[at] > 0).collect();
            open.sort_by_key(|at| {
                let node = &fleet[*at];
                (pod.admitted_to.as_ref() != Some(&node.name), node.phase != Phase::Initialized)
            });
            *found = open.into_iter().find(|at| {
                bins[*at].is_open = true;
                let is_placed = cluster.schedule(std::slice::from_ref(pod), &mut bins)[0].is_some();
                bins[*at].is_open = false;
                is_placed
            });
            if let Some(left) = found.and_then(|at| left.get_mut(&at)) {
                (*left, again) = (*left - 1, true);
            }
        }
    }
    found
}

/// Puts `pods` on `fleet`: in their places, or else wherever there is room. Says whether all found one.
pub(super) fn land(
    pods: &Pods,
    fleet: &mut [StateNode],
    history: &History,
    cluster: &ClusterSnapshot,
) -> bool {
    let mut others = Pods::new();
    for (pod, at) in pods.iter().zip(find(pods, fleet, history, cluster)) {
        at.map_or(&mut others, |at| &mut fleet[at].pods).push(pod.clone());
    }
    let mut bins: Vec<_> = fleet.iter().map(StateNode::bin).collect();
    let found = cluster.schedule(&others, &mut bins);
    for (pod, at) in others.into_iter().zip(&found) {
        at.inspect(|at| fleet[*at].pods.push(pod));
    }
    found.iter().all(Option::is_some)
}

/// Takes out of `pending` the pods that a wave has a place for, and nominates those that wait for it.
pub fn nominate(
    pending: &mut Pods,
    fleet: &mut [StateNode],
    history: &History,
    cluster: &ClusterSnapshot,
) {
    let steered = || history.running_waves().filter(|wave| wave.is_steered());
    if steered().next().is_none() {
        return;
    }
    // Those that are still to be evicted had their place when the drain began.
    let leaving = fleet.iter().filter(|node| steered().any(|wave| wave.replaces(node)));
    let leaving: Vec<_> = leaving.filter_map(StateNode::node_name).collect();
    pending.retain(|pod| pod.node.as_deref().is_none_or(|node| !leaving.contains(&node)));
    let mut waiting: Pods = pending.extract_if(.., |pod| pod.node.is_none()).collect();
    if waiting.is_empty() {
        return;
    }
    // Those that are on their way keep their places.
    waiting.sort_by_key(|pod| (Reverse(pod.admitted_to.is_some()), pod.unschedulable_since));
    // kube-scheduler counts a pod in a spread until it is evicted.
    let mut seen = fleet.to_vec();
    for node in seen.iter_mut().filter(|node| node.phase == Phase::Deleting) {
        node.phase = Phase::Unschedulable;
    }
    for (pod, at) in waiting.iter().zip(find(&waiting, &seen, history, cluster)) {
        at.map_or(&mut *pending, |at| &mut fleet[at].nominated).push(pod.clone());
    }
}
