//! The pods that have failed in the last hour.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use chrono::TimeDelta;
use spotwright_core::cluster::{LivePod, Owner, PodStatus};
use spotwright_core::time::Time;

const KEPT_FOR: TimeDelta = TimeDelta::hours(1);
/// Bounds the memory that a cluster full of crash loops takes.
const MOST_KEPT: usize = 20_000;

#[derive(Debug, Clone)]
pub struct Failure {
    pub at: Time,
    pub uid: Arc<str>,
    pub workload: Arc<str>,
    pub node: String,
    /// The pod itself is lost, where a crash only restarts a container.
    is_final: bool,
}

#[derive(Debug, Clone, Default)]
pub struct FailureLog {
    /// Oldest first.
    failures: VecDeque<Failure>,
    /// The pods with a final failure, which can fail no more.
    lost: HashSet<Arc<str>>,
}

impl FailureLog {
    /// Counts a failure if the pod's `new` status shows one that it did not have before.
    pub fn observe(&mut self, pod: &LivePod, new: PodStatus, now: Time) {
        if new.lost || (new.restarts > pod.status.restarts && new.crashes > pod.status.crashes) {
            self.add(pod, new.lost, now);
        }
    }

    /// A spot interruption fails those of `pods` that run on `node`.
    pub fn interrupt<'a>(
        &mut self,
        node: &str,
        pods: impl Iterator<Item = &'a Arc<LivePod>>,
        now: Time,
    ) {
        for pod in pods.filter(|pod| pod.status.running && pod.node.as_deref() == Some(node)) {
            self.add(pod, true, now);
        }
    }

    pub fn recent(&self, now: Time) -> impl Iterator<Item = &Failure> {
        self.failures.iter().filter(move |failure| now - failure.at < KEPT_FOR)
    }

    pub(super) fn is_lost(&self, pod: &LivePod) -> bool {
        pod.status.lost || self.lost.contains(&pod.uid)
    }

    /// Only pods that are assessed count: bound ones, other than those of DaemonSets.
    fn add(&mut self, pod: &LivePod, is_final: bool, at: Time) {
        let counts = pod.owner != Owner::Node && !self.is_lost(pod);
        let Some(node) = pod.node.clone().filter(|_| counts) else { return };
        let expired = self.failures.partition_point(|failure| at - failure.at >= KEPT_FOR);
        let excess = (self.failures.len() + 1).saturating_sub(MOST_KEPT);
        for old in self.failures.drain(..expired.max(excess)).filter(|old| old.is_final) {
            self.lost.remove(&old.uid);
        }
        let (uid, workload) = (pod.uid.clone(), pod.workload.clone());
        self.lost.extend(is_final.then(|| uid.clone()));
        self.failures.push_back(Failure { at, uid, workload, node, is_final });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spot_interruption_fails_the_pods_of_its_node_once() {
        let (status, now) = (PodStatus { running: true, ..PodStatus::default() }, Time::UNIX_EPOCH);
        let pods = [Arc::new(LivePod { node: Some("a".into()), status, ..LivePod::default() })];
        let mut log = FailureLog::default();
        let counts = ["b", "a", "a"].map(|node| {
            log.interrupt(node, pods.iter(), now);
            log.recent(now).count()
        });
        assert_eq!((counts, log.recent(now + KEPT_FOR).count()), ([0, 1, 1], 0));
    }
}
