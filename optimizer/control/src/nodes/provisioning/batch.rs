//! When to plan: once pods have stopped arriving, and before Karpenter does.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use spotwright_core::cluster::{ClusterSnapshot, LivePod, StateNode};
use spotwright_core::time::{Time, since};

use crate::nodes::ResolvedPolicy;

/// Pods that found no place are tried again this often if nothing else changes.
const RETRY: Duration = Duration::from_secs(30);
/// A pod that the scheduler has not tried within this time of its creation, or of the batch's last pod, is not about to join.
const FIRST_TRY: Duration = Duration::from_secs(5);
/// A pod that is untried for longer belongs to a scheduler that does not run.
const NEVER_TRIED: Duration = Duration::from_mins(1);

#[derive(Debug, Clone, Default)]
pub struct Batch {
    /// Pending pods that the last plan saw.
    planned: HashSet<Arc<str>>,
    /// Pods that have become pending since.
    fresh: HashSet<Arc<str>>,
    /// When the first and the last of those came.
    span: Option<(Time, Time)>,
    /// When the last plan was made, and on which nodes.
    last: Option<(Time, u64)>,
    /// The NodePools in which nodes may be claimed, each with its generation.
    pools: Vec<(String, i64)>,
}

impl Batch {
    /// Every pending pod is fresh again once the NodePools change: one is unusable for a moment after each edit,
    /// and Karpenter would buy for the pods that came then, long before the next retry.
    pub fn note(&mut self, pending: &[Arc<LivePod>], policies: &[ResolvedPolicy], now: Time) {
        let pools = policies.iter().filter(|own| own.provisions()).flat_map(|own| &own.pools);
        let pools = pools.map(|pool| (pool.name.clone(), pool.generation)).collect::<Vec<_>>();
        if self.pools != pools {
            self.pools = pools;
            self.planned.clear();
        }
        let uids: HashSet<_> = pending.iter().map(|pod| &pod.uid).collect();
        self.planned.retain(|uid| uids.contains(uid));
        self.fresh.retain(|uid| uids.contains(uid));
        if self.fresh.is_empty() {
            self.span = None;
        }
        for uid in uids {
            if !self.planned.contains(uid) && self.fresh.insert(uid.clone()) {
                self.span = Some((self.span.map_or(now, |(first, _)| first), now));
            }
        }
    }

    /// The shortest idle time and the shortest maximum of any policy. `None` with no policy.
    pub fn window(policies: &[ResolvedPolicy]) -> Option<(Duration, Duration)> {
        let settings = || policies.iter().map(|resolved| &resolved.settings);
        settings().map(|s| s.batch_idle).min().zip(settings().map(|s| s.batch_max).min())
    }

    /// Whether the scheduler has new pods still to try. It takes many seconds to refuse hundreds.
    pub fn is_more_coming(&self, cluster: &ClusterSnapshot, now: Time) -> bool {
        let Some((first, last)) = self.span else { return false };
        let mut untried = cluster.pods.iter().filter(|pod| pod.untried).flat_map(|pod| pod.created);
        untried.any(|at| {
            since(at, now) < NEVER_TRIED
                && since(at, first) < FIRST_TRY
                && since(at.max(last), now) < FIRST_TRY
        })
    }

    pub fn is_due(
        &self,
        (idle, max): (Duration, Duration),
        more_coming: bool,
        fleet: &[StateNode],
        now: Time,
    ) -> bool {
        match (self.span, self.last) {
            (Some((first, last)), _) => {
                (since(last, now) >= idle && !more_coming) || since(first, now) >= max
            }
            (None, Some((at, nodes))) if !self.planned.is_empty() => {
                since(at, now) >= RETRY || (since(at, now) >= idle && nodes != fingerprint(fleet))
            }
            (None, _) => false,
        }
    }

    pub fn is_fresh(&self, pod: &LivePod) -> bool {
        self.fresh.contains(&pod.uid)
    }

    /// Should these pods become pending again, even before the next round, they open a new batch.
    pub fn served(&mut self, pods: &[Arc<LivePod>]) {
        for pod in pods {
            self.planned.remove(&pod.uid);
        }
    }

    pub fn opened(&self) -> Option<Time> {
        self.span.map(|(first, _)| first)
    }

    pub fn close(&mut self, fleet: &[StateNode], now: Time) {
        self.planned.extend(self.fresh.drain());
        (self.span, self.last) = (None, Some((now, fingerprint(fleet))));
    }
}

fn fingerprint(fleet: &[StateNode]) -> u64 {
    let mut hasher = DefaultHasher::new();
    for node in fleet.iter().filter(|node| node.takes_pods()) {
        (&node.name, node.allocatable.cpu).hash(&mut hasher);
    }
    hasher.finish()
}
