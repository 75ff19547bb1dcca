//! Which pods wait, and which of them already have a node coming.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use spotwright_core::cluster::{ClusterSnapshot, LivePod, Owner, Phase, StateNode, Topology};
use spotwright_core::time::{Time, since};

use crate::nodes::learning::History;
use crate::nodes::planner::Pods;
use crate::nodes::rebalancing::places;

/// After this many nodes were claimed for a pod in vain, something is at work that we do not model.
const MOST_PURCHASES: u8 = 5;
/// An interrupted node has two minutes. Pods that stay longer are held by something, and need no node yet.
const DRAIN_TIME: Duration = Duration::from_mins(2);

/// A pod that has not bound this long after a wave admitted it is refused there: kube-scheduler retries within 10 s.
const ADMISSION_TIME: Duration = Duration::from_secs(15);

#[derive(Debug, Default)]
pub struct Nominations {
    by_pod: HashMap<Arc<str>, Nomination>,
    /// The node that a wave has admitted each waiting pod to, and since when.
    admissions: HashMap<Arc<str>, (String, Time)>,
}

#[derive(Debug, Default)]
struct Nomination {
    node: String,
    purchases: u8,
}

impl Nominations {
    /// Nominates waiting pods for the nodes of `fleet`, and returns the pending ones.
    pub fn fill(
        &mut self,
        cluster: &ClusterSnapshot,
        fleet: &mut [StateNode],
        history: &History,
        now: Time,
    ) -> Pods {
        let waiting = waiting(cluster, fleet, now);
        let uids: HashSet<_> = waiting.iter().map(|pod| &pod.uid).collect();
        self.by_pod.retain(|uid, _| uids.contains(uid));

        // A scale-up admits its pods while their nodes boot, and its gates have their own time limit.
        let steered: HashSet<_> = (fleet.iter())
            .filter(|node| node.was_reserved())
            .filter(|node| !history.running_waves().any(|wave| wave.gates(node)))
            .map(|node| node.name.clone())
            .collect();
        let earlier = std::mem::take(&mut self.admissions);
        for pod in waiting.iter().filter(|pod| pod.node.is_none()) {
            let Some(node) = pod.admitted_to.as_ref().filter(|node| !steered.contains(*node))
            else {
                continue;
            };
            let known = earlier.get(&pod.uid).filter(|(known, _)| known == node);
            self.admissions.insert(pod.uid.clone(), known.cloned().unwrap_or((node.clone(), now)));
        }
        let refuser = |pod: &LivePod| {
            let (node, at) = self.admissions.get(&pod.uid)?;
            (since(*at, now) >= ADMISSION_TIME).then_some(node)
        };

        let mut arriving: HashMap<_, _> = (fleet.iter_mut())
            .filter(|node| node.is_arriving(now) || (node.takes_pods() && node.is_gated()))
            .map(|node| (node.name.clone(), (node.free_resources(), node)))
            .collect();
        let mut pending = Vec::new();
        for pod in waiting {
            let nomination = self.by_pod.get(&pod.uid);
            // A steered pod carries its nomination, so that a new leader finds it.
            let carried = pod
                .admitted_to
                .as_ref()
                .filter(|node| pod.node.is_none() && steered.contains(*node));
            let name = nomination.map(|nomination| &nomination.node).or(carried);
            let name = name.filter(|name| refuser(&pod) != Some(*name));
            match name.and_then(|name| arriving.get_mut(name)) {
                Some((free, node)) if free.holds(&pod.shape.requests) => {
                    free.take(&pod.shape.requests);
                    node.nominated.push(pod);
                }
                _ if nomination
                    .is_some_and(|nomination| nomination.purchases >= MOST_PURCHASES) => {}
                _ => pending.push(pod),
            }
        }
        let refused: Pods = pending.extract_if(.., |pod| refuser(pod).is_some()).collect();
        places::nominate(&mut pending, fleet, history, cluster);
        pending.extend(refused);
        pending
    }

    pub fn nominate(&mut self, pods: &[Arc<LivePod>], node: &str, bought: bool) {
        for pod in pods {
            let nomination = self.by_pod.entry(pod.uid.clone()).or_default();
            nomination.node = node.into();
            nomination.purchases = nomination.purchases.saturating_add(bought.into());
        }
    }
}

/// Whether its pods are about to need another node.
pub(in crate::nodes) fn is_draining(node: &StateNode, now: Time) -> bool {
    let deleted = node.claim.as_ref().and_then(|claim| claim.deleted);
    node.phase == Phase::Deleting && deleted.is_some_and(|at| since(at, now) < DRAIN_TIME)
}

/// Takes out the pods of draining nodes whose successors will find room, and nominates them for it.
///
/// The scheduler knows none of our safety rules, so a node bought to keep those would stay empty.
pub(super) fn leave_to_scheduler(
    cluster: &ClusterSnapshot,
    pending: &mut Pods,
    fleet: &mut Cow<[StateNode]>,
) {
    let displaced: Pods = pending
        .extract_if(.., |pod| pod.node.is_some())
        .map(|pod| cluster.successor(&pod))
        .collect();
    if displaced.is_empty() {
        return;
    }
    let mut bins: Vec<_> = fleet.iter().map(StateNode::bin).collect();
    bins.iter_mut().zip(fleet.iter()).for_each(|(bin, node)| bin.is_open &= !node.is_held());
    for (pod, bin) in cluster.first_fit(&displaced, &mut bins, Topology::Checked) {
        bin.map_or(&mut *pending, |at| &mut fleet.to_mut()[at].nominated).push(pod);
    }
}

/// The pods that Karpenter would provision for: the unschedulable ones, and those on nodes being deleted.
fn waiting(cluster: &ClusterSnapshot, fleet: &[StateNode], now: Time) -> Pods {
    let unschedulable = cluster.pods.iter().filter(|pod| pod.unschedulable_since.is_some());
    let displaced =
        (fleet.iter().filter(|node| is_draining(node, now)).flat_map(|node| &node.pods))
            .filter(|pod| pod.owner == Owner::Controller && !pod.do_not_disrupt);
    let plannable =
        |pod: &&Arc<LivePod>| pod.owner != Owner::Node && !pod.terminating && pod.understood;
    unschedulable.chain(displaced).filter(plannable).cloned().collect()
}

/// Takes out the pods that Karpenter has already provisioned for, and nominates them for its nodes.
///
/// Each of its passes covers every pod that waits at that moment.
pub(super) fn leave_to_karpenter(
    cluster: &ClusterSnapshot,
    pending: &mut Pods,
    fleet: &mut Cow<[StateNode]>,
    now: Time,
) {
    let theirs = fleet.iter().filter(|node| node.is_karpenters() && node.is_arriving(now));
    let Some(pass) = theirs.filter_map(|node| node.created()).max() else {
        return;
    };
    let waits_since = |pod: &LivePod| {
        pod.unschedulable_since.or_else(|| {
            let on = |node: &&StateNode| node.node_name() == pod.node.as_deref();
            fleet.iter().find(on)?.claim.as_ref()?.deleted
        })
    };
    let ceded: Pods = pending.extract_if(.., |pod| waits_since(pod) <= Some(pass)).collect();
    let mut open: Vec<_> =
        fleet.to_mut().iter_mut().filter(|node| node.takes_pods() && !node.is_reserved()).collect();
    let mut bins: Vec<_> = open.iter().map(|node| node.bin()).collect();
    for (pod, bin) in cluster.first_fit(&ceded, &mut bins, Topology::Trusted) {
        if let Some(node) = bin.and_then(|bin| open.get_mut(bin)) {
            node.nominated.push(pod);
        }
    }
}
