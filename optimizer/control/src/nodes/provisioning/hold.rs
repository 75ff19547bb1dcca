//! When Karpenter's own NodeClaims are held back, so that a plan need not race its batch window.
//!
//! An admission policy refuses them in a NodePool until a deadline that is never over 10 s ahead. The deadline must
//! be written within Karpenter's 1 s window, while a solve may take longer. So each round leaves a [`HoldIntent`],
//! and a task of its own applies that to every new snapshot.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use spotwright_core::cluster::{ClusterSnapshot, LivePod, Owner, Phase, Pool, StateNode};
use spotwright_core::fit::tolerates;
use spotwright_core::time::{Time, since};

use super::Batch;
use super::steering::is_steered;
use crate::nodes::rebalancing::is_emptying;
use crate::nodes::{ReconcileContext, ResolvedPolicy};

/// How far ahead a deadline is set. The policy's 10 s leave room for clocks that differ by two.
pub const HOLD_TIME: Duration = Duration::from_secs(7);
/// A round ends within this time even at the longest timeout. An older intent is that of a loop that hangs.
const INTENT_LIFE: Duration = Duration::from_secs(50);
/// For the last deadline to pass, and for Karpenter to try again 10 s after a refusal.
const TURN: Duration = Duration::from_secs(20);
/// The warning that a spot instance gets.
const INTERRUPTION_NOTICE: Duration = Duration::from_mins(2);

#[derive(Debug, Clone, Default)]
pub struct HoldIntent {
    /// Held for any unschedulable pod that is not among `settled`.
    pools: Vec<Arc<Pool>>,
    settled: HashSet<Arc<str>>,
    /// Held anyway: Karpenter would buy again for pods whose nodes are reserved, or that a wave is moving.
    busy: BTreeSet<String>,
    at: Time,
}

impl HoldIntent {
    /// The names of the NodePools to hold now.
    pub fn pools(&self, cluster: &ClusterSnapshot, now: Time) -> BTreeSet<String> {
        if since(self.at, now) > INTENT_LIFE {
            return BTreeSet::new();
        }
        let is_new = |pod: &&Arc<LivePod>| {
            is_waiting(pod) && pod.understood && !self.settled.contains(&pod.uid)
        };
        let new: Vec<_> = cluster.pods.iter().filter(is_new).collect();
        // An interrupted node's pods cannot wait for a plan.
        let is_urgent = is_interrupted(cluster, now);
        let is_wanted = |pool: &&Arc<Pool>| {
            new.iter().any(|pod| pool.plan.taints.iter().all(|taint| tolerates(&pod.shape, taint)))
        };
        let wanted = self.pools.iter().filter(|_| !is_urgent).filter(is_wanted);
        wanted.map(|pool| pool.name.clone()).chain(self.busy.clone()).collect()
    }
}

/// Whether a node that still runs has had a spot interruption warning.
pub(in crate::nodes) fn is_interrupted(cluster: &ClusterSnapshot, now: Time) -> bool {
    cluster.interruptions.iter().any(|event| {
        cluster.claims.get(&event.object).is_some()
            && event.at.is_some_and(|at| since(at, now) < INTERRUPTION_NOTICE)
    })
}

pub(super) fn is_waiting(pod: &LivePod) -> bool {
    pod.unschedulable_since.is_some() && pod.owner != Owner::Node && !pod.terminating
}

/// Gives Karpenter a turn for each pod that is left to it, however many others keep coming.
#[derive(Debug, Default)]
pub struct Turns {
    /// The pods that have had theirs, or are about to.
    ceded: HashSet<Arc<str>>,
    is_owed: bool,
    began: Option<Time>,
}

impl Turns {
    pub fn cede<'a>(&mut self, pods: impl IntoIterator<Item = &'a Arc<LivePod>>) {
        for pod in pods.into_iter().filter(|pod| is_waiting(pod)) {
            self.is_owed |= self.ceded.insert(pod.uid.clone());
        }
    }

    /// Whether no turn is owed or running, so that a hold may begin and last for a boot.
    pub fn is_ours(&self, now: Time) -> bool {
        !self.is_owed && self.began.is_none_or(|at| since(at, now) >= TURN)
    }

    /// What to hold until the next round.
    pub fn intent(
        &mut self,
        context: &ReconcileContext,
        policies: &[ResolvedPolicy],
        fleet: &[StateNode],
        batch: &Batch,
    ) -> HoldIntent {
        let ReconcileContext { cluster, history, now, .. } = *context;
        let waiting: Vec<_> = cluster.pods.iter().filter(|pod| is_waiting(pod)).collect();
        let uids: HashSet<_> = waiting.iter().map(|pod| &pod.uid).collect();
        self.ceded.retain(|uid| uids.contains(uid));
        self.cede(waiting.iter().copied().filter(|pod| !pod.understood));
        self.is_owed &= !self.ceded.is_empty();

        let holding =
            policies.iter().filter(|resolved| resolved.provisions() && resolved.settings.hold);
        let mut pools: Vec<_> = holding.flat_map(|resolved| resolved.pools.clone()).collect();
        let is_moving = |node: &StateNode| {
            is_emptying(node, now)
                && !node.pods.is_empty()
                && !is_interrupted(cluster, now)
                && history.running_waves().any(|wave| wave.replaces(node))
        };
        let is_busy = |node: &&StateNode| {
            let is_booting = node.phase == Phase::InFlight && is_steered(node, now);
            ((node.is_reserved() || node.is_gated() || is_booting) && !node.nominated.is_empty())
                || (self.is_ours(now) && is_moving(node))
        };
        let busy = fleet.iter().filter(is_busy).filter_map(StateNode::pool);
        let busy: BTreeSet<_> = busy
            .filter(|name| pools.iter().any(|pool| pool.name == *name))
            .map(String::from)
            .collect();
        if self.is_owed && busy.is_empty() {
            (self.is_owed, self.began) = (false, Some(now));
        }
        pools.retain(|_| self.is_ours(now));
        let settled =
            waiting.iter().filter(|pod| !batch.is_fresh(pod)).map(|pod| pod.uid.clone()).collect();
        HoldIntent { pools, settled, busy, at: now }
    }
}
