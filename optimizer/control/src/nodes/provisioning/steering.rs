//! Holds each new node for the pods that it was bought for.
//!
//! The claim gets a taint, and while the node boots its pods are labelled for it. Once the node has registered it
//! gets a [gate](crate::nodes::guard::Kind::Gate), which takes over from the taint until the pods have landed.
//!
//! So no pod lands under the taint, which would outlast us. If we die before it is lifted the node stays empty, and
//! Karpenter removes it and buys its own. If we die later the pods land, and the gate ends by itself.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use spotwright_core::cluster::{BINDING_TIME, ClusterSnapshot, LivePod, Node, Phase, StateNode};
use spotwright_core::fit::{FreeResources, Resource, may_run, tolerates};
use spotwright_core::names;
use spotwright_core::time::{Time, since};
use spotwright_optimizer::{Hardware, Resources, Taint};

use super::hold::is_waiting;
use crate::nodes::guard::unadmitted;
use crate::nodes::node_claim::NewClaim;
use crate::nodes::planner::Assignment;

/// Each pod costs one request, and all must be through within a node's boot.
const MOST_PODS: usize = 2000;
/// A node that takes longer than this to start may be waiting for a pod that we keep off.
const LONGEST_RESERVATION: Duration = Duration::from_mins(3);
/// A pod needs other room once nothing has landed on its plan's nodes for this long: the scheduler's longest
/// back-off, and the 10 s by which Karpenter's record of a node's last pod may lag.
const LANDING_TIME: Duration = Duration::from_secs(20);

/// Identical pods are steered too if the scheduler could lose more than this share of the plan's work.
const TOLERABLE_LOSS: f64 = 0.005;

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
    let competing: Vec<_> = pods()
        .chain(others.iter().filter(could_intrude))
        .chain(fleet.iter().flat_map(|node| &node.nominated))
        .collect();
    // A pod that tolerates every taint would land under ours.
    if competing.iter().any(|pod| tolerates(&pod.shape, &reservation())) {
        return;
    }
    let interchangeable = competing.iter().all(|pod| {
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
        // Such a node is not initialized until some DaemonSet has run on it, so Karpenter would not remove it if we died.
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

/// Whether it was claimed with our taint, and so lately that its pods are still led to it.
pub(super) fn is_steered(node: &StateNode, now: Time) -> bool {
    node.was_reserved()
        && node.phase != Phase::Deleting
        && node.created().is_some_and(|at| since(at, now) <= LONGEST_RESERVATION)
}

/// The names of the new nodes that are to have a gate.
///
/// A plan's gates go together, so that pods whose node is late do not take the gaps of the others.
pub fn gates<'a>(
    cluster: &ClusterSnapshot,
    fleet: &'a [StateNode],
    now: Time,
) -> BTreeSet<&'a str> {
    let steered: Vec<_> = fleet.iter().filter(|node| is_steered(node, now)).collect();
    if steered.is_empty() {
        return BTreeSet::new();
    }
    let plan = |node: &&'a StateNode| node.order().map(|order| &order.plan);
    let ready_for = |node: &StateNode| node.claim.as_ref()?.initialized.map(|at| since(at, now));
    let expected = |node: &StateNode| node.nominated.iter().filter(|pod| is_waiting(pod)).count();
    let is_landing = |node: &&&StateNode| {
        let last_pod = node.claim.as_ref().and_then(|claim| claim.last_pod_event);
        ready_for(node).is_none_or(|time| time < LANDING_TIME)
            || last_pod.is_some_and(|at| since(at, now) < LANDING_TIME)
    };
    // On a node that is planned up to its limit of pods, the last of them needs the gate's slot.
    let awaits_pods = |node: &&&StateNode| {
        expected(node) > usize::from(node.free_resources().get(&Resource::Pods) == 0)
    };
    let landing: HashSet<_> = steered.iter().filter(is_landing).map(plan).collect();
    let awaited: HashSet<_> = steered.iter().filter(awaits_pods).map(plan).collect();
    let waiting = cluster.pods.iter().filter(|pod| is_waiting(pod)).count();
    let needs_gate = |node: &&'a StateNode| {
        let is_open = node.phase != Phase::InFlight && !node.is_reserved() && !node.is_gated();
        let has_served =
            expected(node) == 0 && ready_for(node).is_some_and(|time| time >= BINDING_TIME);
        let has_rivals = expected(node) < waiting;
        landing.contains(&plan(node))
            && awaited.contains(&plan(node))
            && has_rivals
            && !is_open
            && !has_served
    };
    steered.iter().copied().filter(needs_gate).map(|node| &*node.name).collect()
}

/// The nodes whose taint is to go: those that need none of the `gates`, and those whose own is ready for their pods.
///
/// The pods are admitted first, since it is the change of taints that makes kube-scheduler try them again.
pub fn lifts(fleet: &[StateNode], gates: &BTreeSet<&str>) -> Vec<Arc<Node>> {
    let needs_gate = |node: &StateNode| gates.contains(&*node.name);
    let is_due = |node: &&StateNode| {
        node.is_reserved()
            && node.phase != Phase::Deleting
            // Registration would put the taint back.
            && node.claim.as_ref().is_none_or(|claim| claim.registered)
            && (!needs_gate(node) || (node.is_gated() && unadmitted(node).next().is_none()))
    };
    let mut due: Vec<_> = fleet.iter().filter(is_due).collect();
    // kube-scheduler 1.34 does not retry a pod that gates alone have refused, not even for a new node. So where
    // every node has a gate, one keeps its taint until the last has come.
    let is_late = fleet.iter().any(|node| node.phase == Phase::InFlight && node.node.is_none());
    if is_late && fleet.iter().all(|node| node.node.is_none() || node.is_gated()) {
        due.iter().rposition(|node| needs_gate(node)).map(|last| due.remove(last));
    }
    due.into_iter().filter_map(|state| state.node.clone()).collect()
}
