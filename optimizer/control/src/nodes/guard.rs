//! Pause pods that stand in for settings which would outlast us, as a cordon or an annotation on a node would.
//!
//! One kind *keeps* a new node: its timed `do-not-disrupt` stops Karpenter from removing the node while it is
//! empty. The other *fills* an old node of a wave, so that evicted pods do not land there and restart twice.
//! Both end by themselves, and any other pod may preempt them.

use std::sync::Arc;
use std::time::Duration;

use spotwright_core::Millicores;
use spotwright_core::cluster::{LivePod, Node, Phase, StateNode};
use spotwright_core::fit::Resource;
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
    /// The CPU that it fills. With none, it keeps its node.
    pub fills: Option<Millicores>,
}

/// The guards to create, and those to delete.
pub fn decide(context: &ReconcileContext, fleet: &[StateNode]) -> (Vec<Guard>, Vec<Arc<LivePod>>) {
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
        let keeps = history.running_waves().any(|wave| wave.launches(state))
            || (awaits_forecast && state.pods.is_empty() && is_hasty());
        let fills = !keeps && history.running_waves().any(|wave| wave.replaces(state));

        let is_wanted = |guard: &&Arc<LivePod>| {
            (if guard.do_not_disrupt { keeps } else { fills })
                && guard.created.is_none_or(|at| since(at, now) < RENEWAL)
        };
        let (wanted, spent): (Vec<_>, Vec<_>) =
            state.guards.iter().filter(|guard| !guard.terminating).partition(is_wanted);
        delete.extend(spent.into_iter().cloned());
        let filled: u64 = state.guards.iter().map(|guard| guard.shape.requests.cpu.0).sum();
        let gap = Millicores(state.free_resources().get(&Resource::Cpu).saturating_sub(filled));
        if (keeps && wanted.is_empty()) || (fills && gap >= LEAST_FILL) {
            create.push(Guard { node: node.clone(), fills: fills.then_some(gap) });
        }
    }
    (create, delete)
}
