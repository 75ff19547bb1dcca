//! Holds each new node for the pods that it was bought for.
//!
//! The claim gets a taint with no value, which no pod tolerates. While the node boots, each of its pods gets a
//! toleration for the claim's name. Once the node is ready the taint takes that value, the pods land, and the
//! taint is lifted. If we die before that the node stays empty, and Karpenter removes it and buys its own.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use spotwright_core::cluster::{BINDING_TIME, ClusterSnapshot, LivePod, Node, Phase, StateNode};
use spotwright_core::fit::{FreeResources, may_run, tolerates};
use spotwright_core::names;
use spotwright_core::time::{Time, since};
use spotwright_optimizer::{Hardware, Resources, Taint};

use crate::nodes::node_claim::NewClaim;
use crate::nodes::planner::Assignment;

/// Each pod costs one request, and all must be through within a node's boot.
const MOST_PODS: usize = 2000;
/// A node that takes longer than this to start may be waiting for a pod that our taint keeps off.
const LONGEST_RESERVATION: Duration = Duration::from_mins(3);
/// A pod needs other room once nothing has landed on its plan's nodes for this long: the scheduler's longest
/// back-off, and the 10 s by which Karpenter's record of a node's last pod may lag.
const LANDING_TIME: Duration = Duration::from_secs(20);

/// Identical pods are steered too if the scheduler could lose more than this share of the plan's work.
const TOLERABLE_LOSS: f64 = 0.005;

/// A pod, and the name of the reserved node that it is to tolerate.
pub type TolerationPatch = (Arc<LivePod>, String);

/// A node, and the value that its reservation is to take. `None` lifts it.
pub type TaintPatch = (Arc<Node>, Option<String>);

/// Reserves the claims, unless any pod would do for any of the nodes.
///
/// `others` are waiting pods that the plan leaves to Karpenter or to another policy.
pub(super) fn reserve(
    claims: &mut [NewClaim],
    others: &[Arc<LivePod>],
    plan: &Assignment,
    fleet: &[StateNode],
    cluster: &ClusterSnapshot,
) {
    let pods = || claims.iter().flat_map(|claim| &claim.pods);
    let Some(first) = pods().next().map(|pod| &pod.shape) else { return };
    let could_intrude = |pod: &&Arc<LivePod>| {
        plan.plan.nodes.iter().any(|group| {
            FreeResources::new(&group.allocatable).holds(&pod.shape.requests)
                && may_run(&pod.shape, &group.labels, &group.taints)
        })
    };
    let mut competing = pods()
        .chain(others.iter().filter(could_intrude))
        .chain(fleet.iter().flat_map(|node| &node.nominated));
    let interchangeable = competing.all(|pod| {
        let shape = &pod.shape;
        shape.hardware == Hardware::default()
            && shape.spread == first.spread
            && (&shape.requests, &shape.node_selectors) == (&first.requests, &first.node_selectors)
    });
    let needless = interchangeable && worst_loss(plan, &first.requests, cluster) <= TOLERABLE_LOSS;
    // A pod on a draining node is replaced by one that we have not seen.
    if needless || pods().count() > MOST_PODS || pods().any(|pod| pod.node.is_some()) {
        return;
    }
    for (claim, (group, _)) in claims.iter_mut().zip(plan.nodes()) {
        let mut daemons = cluster.daemons().map(|daemon_set| &daemon_set.pod);
        let blocks = daemons
            .any(|d| may_run(d, &group.labels, &group.taints) && !tolerates(d, &reservation()));
        // Such a node is not initialized until some DaemonSet has run on it. On others one only starts a little later.
        let needs_daemon = claim.pool.has_startup_taints
            || claim.pods.iter().any(|pod| !pod.shape.requests.extended.is_empty());
        claim.is_reserved = !(blocks && needs_daemon);
    }
}

/// The share of the work of identical pods that is lost if they fill the slowest nodes first.
///
/// A plan leaves its free resources on its slowest node, and kube-scheduler leaves some on each.
fn worst_loss(plan: &Assignment, requests: &Resources, cluster: &ClusterSnapshot) -> f64 {
    let weight = plan.request.policy.availability_weight;
    let pods: usize = plan.nodes().map(|(_, pods)| pods.len()).sum();
    let (mut planned, mut slots) = (0.0, Vec::new());
    for (group, own) in plan.nodes() {
        let work = group.cpu_score * (1.0 - weight * group.risk).max(0.0);
        planned += work * own.len() as f64;
        let mut free = FreeResources::new(&group.allocatable);
        let daemons = cluster.daemons().filter(|d| group.daemon_sets.contains(&d.id));
        daemons.for_each(|daemon_set| free.take(&daemon_set.pod.requests));
        let fits = || free.holds(requests).then(|| free.take(requests));
        slots.push((work, std::iter::from_fn(fits).take(pods).count()));
    }
    slots.sort_by(|a, b| a.0.total_cmp(&b.0));
    let slowest_first = slots.into_iter().flat_map(|(work, n)| std::iter::repeat_n(work, n));
    let worst: f64 = slowest_first.take(pods).sum();
    if planned > 0.0 { 1.0 - worst / planned } else { 0.0 }
}

fn reservation() -> Taint {
    let mut taint = Taint::default();
    taint.key = names::RESERVED.into();
    taint
}

/// DaemonSets that start on a reserved node only once its taint is lifted.
pub(in crate::nodes) fn intolerant_daemon_sets(
    cluster: &ClusterSnapshot,
    fleet: &[&StateNode],
) -> Vec<String> {
    let runs_here =
        |pod| fleet.is_empty() || fleet.iter().any(|node| may_run(pod, &node.labels, &node.taints));
    let all = cluster.daemons();
    let intolerant = all.filter(|d| !tolerates(&d.pod, &reservation()) && runs_here(&d.pod));
    intolerant.map(|daemon_set| daemon_set.id.clone()).collect()
}

/// The tolerations that pods still lack for the reserved nodes that they are nominated for.
pub fn tolerations(fleet: &[StateNode]) -> Vec<TolerationPatch> {
    let reserved = fleet.iter().filter(|node| node.is_reserved());
    reserved
        .flat_map(|node| intolerant_pods(node).map(|pod| (pod.clone(), node.name.clone())))
        .collect()
}

fn intolerant_pods(node: &StateNode) -> impl Iterator<Item = &Arc<LivePod>> {
    node.nominated.iter().filter(|pod| pod.node.is_none() && !pod.reserved.contains(&node.name))
}

/// Opens each ready node to its pods, and lifts the reservations that have served their purpose or run out.
///
/// A plan's nodes are released together, so that pods whose node is late do not take the gaps of the others.
/// `has_failed` says that tolerations cannot be added, so that waiting for them is of no use.
pub fn taints(fleet: &[StateNode], has_failed: bool, now: Time) -> Vec<TaintPatch> {
    let plan = |node: &'_ StateNode| node.order().map(|order| order.plan.clone());
    let ready_for = |node: &StateNode| node.claim.as_ref()?.initialized.map(|at| since(at, now));
    let reserved =
        || fleet.iter().filter(|node| node.is_reserved() && node.phase != Phase::Deleting);
    let is_landing = |node: &&StateNode| {
        let last_pod = node.claim.as_ref().and_then(|claim| claim.last_pod_event);
        ready_for(node).is_none_or(|time| time < LANDING_TIME)
            || last_pod.is_some_and(|at| since(at, now) < LANDING_TIME)
    };
    let landing: HashSet<_> = reserved().filter(is_landing).map(plan).collect();
    let waited_for = reserved().filter(|node| !node.nominated.is_empty()).map(plan);
    let awaited: HashSet<_> = waited_for.filter(|plan| landing.contains(plan)).collect();
    let patch = |state: &StateNode| {
        // Registration would put the taint back.
        let node = state
            .node
            .clone()
            .filter(|_| state.claim.as_ref().is_none_or(|claim| claim.registered))?;
        let is_overdue = state.created().is_none_or(|at| since(at, now) > LONGEST_RESERVATION)
            || (state.nominated.is_empty()
                && ready_for(state).is_some_and(|time| time >= BINDING_TIME));
        let lacks_tolerations = intolerant_pods(state).next().is_some();
        if is_overdue || !awaited.contains(&plan(state)) || (has_failed && lacks_tolerations) {
            return Some((node, None));
        }
        let is_closed = node.taints[node.reservation()?].value.is_empty();
        (is_closed && state.phase == Phase::Initialized && !lacks_tolerations)
            .then(|| (node, Some(state.name.clone())))
    };
    reserved().filter_map(patch).collect()
}
