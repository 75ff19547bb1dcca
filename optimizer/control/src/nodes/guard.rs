//! Pause pods that stand in for settings which would outlast us, as a cordon or an annotation on a node would.
//!
//! Each ends by itself.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use spotwright_core::Millicores;
use spotwright_core::cluster::{LivePod, Node, Phase, StateNode};
use spotwright_core::fit::Resource;
use spotwright_core::names::GUARD;
use spotwright_core::time::since;

use super::ReconcileContext;

/// How long a guard lasts. One that is still needed is replaced shortly before that.
pub const LIFE: Duration = Duration::from_mins(3);
const RENEWAL: Duration = Duration::from_secs(150);
/// A gap smaller than this takes hardly any pod.
const LEAST_FILL: Millicores = Millicores(50);
/// With at least this `consolidateAfter`, Karpenter leaves a headroom node for long enough without a guard.
const PATIENT: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, PartialEq)]
pub struct Guard {
    pub node: Arc<Node>,
    /// The name of the node's claim.
    pub claim: String,
    pub kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    /// Its timed `do-not-disrupt` stops Karpenter from consolidating the node, such as a new one that is still empty.
    Keep,
    /// It requests the free CPU of a wave's old node, so that evicted pods do not land there and restart twice.
    Fill(Millicores),
    /// It keeps its node too, and its anti-affinity keeps off every pod that we have not admitted.
    Gate,
}

/// A waiting pod that is to be let through a gate.
#[derive(Debug, Clone)]
pub struct Admission {
    pub pod: Arc<LivePod>,
    /// The name of the node's claim.
    pub claim: String,
    /// Whether kube-scheduler must be made to try the pod again. Lifting a node's taint does that anyway.
    pub needs_nudge: bool,
}

/// The admissions that pods lack for the nodes that they are nominated for.
///
/// A new node's gate may be still to come, or may have refused the pod just before it went.
pub fn admissions(fleet: &[StateNode]) -> Vec<Admission> {
    let mut admissions = Vec::new();
    for node in fleet.iter().filter(|node| node.is_gated() || node.was_reserved()) {
        admissions.extend(unadmitted(node).map(|pod| Admission {
            pod: pod.clone(),
            claim: node.name.clone(),
            needs_nudge: !node.is_reserved(),
        }));
    }
    admissions
}

pub(super) fn unadmitted(node: &StateNode) -> impl Iterator<Item = &Arc<LivePod>> {
    let waiting = node.nominated.iter().filter(|pod| pod.node.is_none());
    waiting.filter(|pod| pod.admitted_to.as_ref() != Some(&node.name))
}

/// The guards to create, and those to delete. `kept` names further nodes that Karpenter is not to consolidate.
/// `gates` names those that need a gate besides the nodes of waves.
pub fn decide(
    context: &ReconcileContext,
    fleet: &[StateNode],
    kept: &BTreeSet<&str>,
    gates: &BTreeSet<&str>,
) -> (Vec<Guard>, Vec<Arc<LivePod>>) {
    let ReconcileContext { cluster, history, now, .. } = *context;
    let (mut create, mut delete) = (Vec::new(), Vec::new());
    for state in fleet.iter().filter(|node| node.phase != Phase::Deleting) {
        let Some(node) = &state.node else { continue };
        let is_hasty = || {
            let pool = state.pool().and_then(|name| cluster.node_pools.get(name));
            pool.and_then(|pool| pool.consolidate_after).is_some_and(|wait| wait < PATIENT)
        };
        let awaits_forecast = state
            .order()
            .and_then(|order| order.ahead.as_ref())
            .is_some_and(|ahead| now < ahead.due);
        let waves = || history.running_waves();
        let filled: u64 = state.guards.iter().map(|guard| guard.shape.requests.cpu.0).sum();
        let gap = || Millicores(state.free_resources().get(&Resource::Cpu).saturating_sub(filled));
        // A guard would hold up the replacement of a node that has drifted, and takes two slots for pods as it is renewed.
        let may_keep = || {
            state.claim.as_ref().is_some_and(|claim| !claim.drifted)
                && state.free_resources().get(&Resource::Pods) >= 2
        };
        let kind = if gates.contains(&*state.name) || waves().any(|wave| wave.gates(state)) {
            Some(Kind::Gate)
        } else if waves().any(|wave| wave.launches(state))
            || (awaits_forecast && state.pods.is_empty() && is_hasty())
        {
            Some(Kind::Keep)
        } else if waves().any(|wave| wave.replaces(state)) {
            Some(Kind::Fill(gap()))
        } else {
            (kept.contains(&*state.name) && may_keep()).then_some(Kind::Keep)
        };

        let live = || state.guards.iter().filter(|guard| !guard.terminating);
        let is_of_kind = |guard: &LivePod| {
            kind.is_some_and(|kind| guard.shape.labels[GUARD] == <&str>::from(kind))
        };
        let is_fresh = |guard: &LivePod| guard.created.is_none_or(|at| since(at, now) < RENEWAL);
        let has_fresh = live().any(|guard| is_of_kind(guard) && is_fresh(guard));
        // A gate goes only once its successor stands. A fill must first give up its room.
        let is_spent = |guard: &&Arc<LivePod>| {
            !is_of_kind(guard) || (!is_fresh(guard) && (has_fresh || !guard.do_not_disrupt))
        };
        delete.extend(live().filter(is_spent).cloned());
        let is_needed = |kind: &Kind| match kind {
            Kind::Fill(gap) => *gap >= LEAST_FILL,
            Kind::Keep | Kind::Gate => !has_fresh,
        };
        let claim = state.name.clone();
        create.extend(kind.filter(is_needed).map(|kind| Guard { node: node.clone(), claim, kind }));
    }
    (create, delete)
}
