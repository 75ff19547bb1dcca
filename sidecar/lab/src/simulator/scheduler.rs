//! How pods leave nodes and come to them.

use std::sync::Arc;

use spotwright_control::nodes::Pods;
use spotwright_core::cluster::{LivePod, Phase, StateNode};

use super::cluster::Cluster;

impl Cluster<'_> {
    /// Evicts from the nodes that are being deleted, and removes those that are empty.
    ///
    /// Every evicted pod comes back, even one of no controller, so that losing a pod saves nothing.
    pub fn drain(&mut self) {
        for at in (0..self.fleet.len()).rev() {
            if self.fleet[at].phase != Phase::Deleting {
                continue;
            }
            let ends = self.machines[&self.fleet[at].name].ends;
            let mut pods = self.fleet[at].pods.clone();
            self.random.shuffle(&mut pods);
            for pod in pods {
                if ends.is_some_and(|at| at <= self.now) || self.may_evict(&pod) {
                    self.remove_pod(&pod);
                    self.add_like(&self.snapshot.successor(&pod));
                    self.outcome.pods_interrupted += u64::from(ends.is_some());
                    self.outcome.pods_restarted += u64::from(ends.is_none());
                }
            }
            if self.fleet[at].pods.is_empty() {
                self.remove(at);
            }
        }
    }

    fn may_evict(&self, pod: &LivePod) -> bool {
        let group = &self.groups[&pod.workload];
        let mut others = group.replicas.iter().filter(|other| other.pod.uid != pod.uid);
        !group.has_budget
            || others.all(|other| other.running.is_some_and(|(ready, _)| ready <= self.now))
    }

    /// Binds the waiting pods. A node that is reserved or gated takes only those that are nominated for it.
    pub fn bind(&mut self) {
        let nominated =
            Vec::from_iter(self.fleet.iter_mut().map(|node| std::mem::take(&mut node.nominated)));
        let is_closed = |node: &StateNode| node.is_reserved() || node.is_gated();
        let is_filled =
            |node: &StateNode| node.guards.iter().any(|guard| guard.shape.requests.cpu.0 > 0);
        let mut steered: Vec<_> = (nominated.into_iter().enumerate())
            .filter(|(at, _)| {
                self.fleet[*at].phase == Phase::Initialized && is_closed(&self.fleet[*at])
            })
            .flat_map(|(at, pods)| pods.into_iter().map(move |pod| (pod, at)))
            .filter(|(pod, _)| self.waiting.contains_key(&pod.uid))
            .collect();
        if !self.waiting.is_empty() && (self.scheduled != self.changes || !steered.is_empty()) {
            // A pod counts in a spread until it is evicted.
            let deleting =
                Vec::from_iter(self.fleet.iter().map(|node| node.phase == Phase::Deleting));
            self.set_phase(&deleting, Phase::Unschedulable);
            let mut bins = Vec::from_iter(self.fleet.iter().map(StateNode::bin));
            bins.iter_mut().for_each(|bin| bin.is_open = false);
            let (mut bound, mut before) = (Vec::new(), usize::MAX);
            // A spread can refuse a pod until another has been bound.
            while steered.len() < std::mem::replace(&mut before, steered.len()) {
                bound.extend(steered.extract_if(.., |(pod, at)| {
                    bins[*at].is_open = true;
                    let fits =
                        self.snapshot.schedule(std::slice::from_ref(pod), &mut bins)[0].is_some();
                    bins[*at].is_open = false;
                    fits
                }));
            }
            for (bin, node) in bins.iter_mut().zip(&self.fleet) {
                bin.is_open =
                    node.phase == Phase::Initialized && !is_closed(node) && !is_filled(node);
            }
            let mut others = self.waiting.clone();
            bound.iter().for_each(|(pod, _)| _ = others.remove(&pod.uid));
            let mut others = Pods::from_iter(others.into_values());
            self.random.shuffle(&mut others);
            let found = self.snapshot.schedule(&others, &mut bins);
            bound.extend(others.into_iter().zip(found).filter_map(|(pod, at)| Some((pod, at?))));
            self.set_phase(&deleting, Phase::Deleting);
            bound.into_iter().for_each(|(pod, at)| self.start(&pod, at));
            self.scheduled = self.changes;
        }
        for at in 0..self.fleet.len() {
            let node = &self.fleet[at];
            if node.node.is_some() && node.claim.as_ref().is_some_and(|claim| !claim.registered) {
                // That lifts its reservation.
                self.edit_claim(at, |claim| claim.registered = true);
                self.changes += 1;
            }
        }
    }

    fn set_phase(&mut self, chosen: &[bool], phase: Phase) {
        self.fleet
            .iter_mut()
            .zip(chosen)
            .filter(|(_, is)| **is)
            .for_each(|(node, _)| node.phase = phase);
    }

    fn start(&mut self, pod: &LivePod, at: usize) {
        let (name, now) = (self.fleet[at].name.clone(), self.now);
        let running =
            (now + self.scenario.model.pod_startup, self.cloud.speed(&self.fleet[at], &pod.shape));
        let mut pod = LivePod { node: Some(name), unschedulable_since: None, ..pod.clone() };
        pod.status.startup = self.scenario.model.pod_startup.as_secs().try_into().ok();
        let pod = Arc::new(pod);
        self.waiting.remove(&pod.uid);
        self.fleet[at].pods.push(pod.clone());
        self.edit_claim(at, |claim| claim.last_pod_event = Some(now));
        self.put_pod(pod, Some(running));
    }
}
