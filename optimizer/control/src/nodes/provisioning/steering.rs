//! Holds each new node for the pods that it was bought for.
//!
//! The claim gets a taint with its own name as the value, and its pods get the toleration, before the
//! claim exists. Karpenter's simulation and kube-scheduler then both reproduce the plan, with no help
//! from us, so the pods land even if we die. It is an ordinary taint, not a start-up taint: Karpenter
//! knows that other pods cannot use the node, and provisions for them as usual.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use spotwright_core::cluster::{ClusterSnapshot, LivePod, Node, Phase, StateNode};
use spotwright_core::fit::{FreeResources, may_run, tolerates};
use spotwright_core::names;
use spotwright_core::time::{Time, since};
use spotwright_optimizer::{Hardware, Resources, Taint, TaintEffect};

use crate::nodes::node_claim::NewClaim;
use crate::nodes::planner::Assignment;

/// Each pod costs one request before any claim can go out.
const MOST_PODS: usize = 2000;
/// Keeps a pod's list of tolerations short.
const MOST_TOLERATIONS: usize = 16;
/// A node that takes longer than this to start may be waiting for a pod that our taint keeps off.
const LONGEST_HOLD: Duration = Duration::from_mins(5);

/// Identical pods are steered too if the scheduler could lose more than this share of the plan's work.
const TOLERABLE_LOSS: f64 = 0.005;

/// Tolerations to append to a pod.
#[derive(Debug, Clone, PartialEq)]
pub struct TolerationPatch {
    pub pod: Arc<LivePod>,
    /// The nodes that it may use. The last is its nomination.
    pub nodes: Vec<String>,
    /// True if it may use any reserved node.
    pub any: bool,
}

/// Sets each claim's `reservation`, unless any pod would do for any of the nodes.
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
            && (&shape.requests, &shape.node_selectors) == (&first.requests, &first.node_selectors)
    });
    let needless = interchangeable && worst_loss(plan, &first.requests, cluster) <= TOLERABLE_LOSS;
    // A pod on a draining node is replaced by one that we have not seen.
    if needless || pods().count() > MOST_PODS || pods().any(|pod| pod.node.is_some()) {
        return;
    }
    for (claim, (group, _)) in claims.iter_mut().zip(plan.nodes()) {
        let mut daemons = cluster.daemons().map(|daemon_set| &daemon_set.pod);
        let hard = reservation(&claim.name);
        let blocks =
            daemons.any(|d| may_run(d, &group.labels, &group.taints) && !tolerates(d, &hard));
        claim.reservation = Some(if blocks { TaintEffect::PreferNoSchedule } else { hard.effect });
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

fn reservation(node: &str) -> Taint {
    let mut taint = Taint::default();
    (taint.key, taint.value) = (names::RESERVED.into(), node.into());
    taint
}

/// DaemonSets for whose sake a reservation is only a preference.
pub(in crate::nodes) fn intolerant_daemon_sets(
    cluster: &ClusterSnapshot,
    fleet: &[&StateNode],
) -> Vec<String> {
    let runs_here =
        |pod| fleet.is_empty() || fleet.iter().any(|node| may_run(pod, &node.labels, &node.taints));
    let all = cluster.daemons();
    let intolerant = all.filter(|d| !tolerates(&d.pod, &reservation("any")) && runs_here(&d.pod));
    intolerant.map(|daemon_set| daemon_set.id.clone()).collect()
}

/// The tolerations that let each pod onto its reserved node, be that new or already on its way.
pub fn tolerations(
    claims: &[NewClaim],
    plan: &Assignment,
    fleet: &[StateNode],
) -> Vec<TolerationPatch> {
    let reserved: HashSet<_> =
        fleet.iter().filter(|node| node.is_reserved()).map(|node| &node.name).collect();
    let new = claims.iter().filter(|c| c.reservation.is_some()).map(|c| (&c.name, &c.pods));
    let running = plan.on_running.iter().filter(|(name, _)| reserved.contains(name));
    let nominations: Vec<_> = new.chain(running.map(|(name, pods)| (name, pods))).collect();

    let mut nodes_of: BTreeMap<&str, BTreeSet<&String>> = BTreeMap::new();
    for (node, pods) in &nominations {
        for pod in *pods {
            nodes_of.entry(&pod.workload).or_default().insert(node);
        }
    }
    let patch = |node: &String, pod: &Arc<LivePod>| {
        // Under spread or affinity the order of binding decides which node a pod can take.
        let ordered = !(pod.shape.spread.is_empty() && pod.shape.affinity.is_empty());
        let others = nodes_of.get(&*pod.workload).filter(|_| ordered).into_iter().flatten();
        let mut nodes: Vec<_> =
            others.filter(|other| **other != node).map(|other| (*other).clone()).collect();
        let any = nodes.len() >= MOST_TOLERATIONS;
        if any {
            nodes.clear();
        }
        nodes.push(node.clone());
        TolerationPatch { pod: pod.clone(), nodes, any }
    };
    let all = nominations.iter().flat_map(|(node, pods)| pods.iter().map(|pod| patch(node, pod)));
    all.filter(|t| t.pod.node.is_none() && t.pod.reserved.last() != t.nodes.last()).collect()
}

/// Nodes whose reservation has served its purpose or run out.
///
/// A plan's nodes are released together, so that pods whose node is late do not take the gaps of the others.
pub fn to_release(fleet: &[StateNode], now: Time) -> Vec<Arc<Node>> {
    let plan = |node: &StateNode| Some(node.order()?.plan.clone());
    let mut awaited: HashMap<Option<String>, bool> = HashMap::new();
    for node in fleet.iter().filter(|node| node.is_reserved()) {
        *awaited.entry(plan(node)).or_default() |= !node.nominated.is_empty();
    }
    let done = |node: &&StateNode| match &node.claim {
        // Registration would put the taint back.
        Some(claim) if !claim.registered => false,
        Some(claim) if node.phase == Phase::InFlight => {
            node.nominated.is_empty() && awaited.get(&plan(node)) != Some(&true)
                || since(claim.created, now) > LONGEST_HOLD
        }
        _ => !node.is_arriving(now) || awaited.get(&plan(node)) != Some(&true),
    };
    let reserved = fleet.iter().filter(|node| node.is_reserved());
    reserved.filter(done).filter_map(|node| node.node.clone()).collect()
}
