//! Whether a pod fits on a node, by requests, selectors and taints.
//!
//! This is bookkeeping for nodes that are already chosen. Rules between pods are the optimizer's.

use std::cmp::Reverse;
use std::sync::Arc;

use spotwright_optimizer::{Labels, Pod, Resources, Taint, TaintEffect};

use crate::objects::LivePod;

/// What is still free on a node.
#[derive(Debug, Clone)]
pub(crate) struct Room(Resources);

impl Room {
    pub fn new(allocatable: &Resources) -> Self {
        Self(allocatable.clone())
    }

    pub fn holds(&self, requests: &Resources) -> bool {
        let free = &self.0;
        requests.cpu <= free.cpu
            && requests.memory <= free.memory
            && requests.ephemeral_storage <= free.ephemeral_storage
            && free.pods != Some(0)
            && free.volumes.is_none_or(|slots| requests.volumes.unwrap_or(0) <= slots)
            && requests.extended.iter().all(|(name, n)| n <= free.extended.get(name).unwrap_or(&0))
    }

    pub fn take(&mut self, requests: &Resources) {
        let free = &mut self.0;
        free.cpu.0 = free.cpu.0.saturating_sub(requests.cpu.0);
        free.memory.0 = free.memory.0.saturating_sub(requests.memory.0);
        free.ephemeral_storage.0 =
            free.ephemeral_storage.0.saturating_sub(requests.ephemeral_storage.0);
        free.pods = free.pods.map(|slots| slots.saturating_sub(1));
        free.volumes =
            free.volumes.map(|slots| slots.saturating_sub(requests.volumes.unwrap_or(0)));
        for (name, n) in &requests.extended {
            if let Some(left) = free.extended.get_mut(name) {
                *left = left.saturating_sub(*n);
            }
        }
    }
}

/// A node as first fit sees it.
#[derive(Debug, Clone)]
pub(crate) struct Bin<'a> {
    pub labels: &'a Labels,
    pub taints: &'a [Taint],
    pub room: Room,
}

pub(crate) fn tolerates(pod: &Pod, taint: &Taint) -> bool {
    taint.effect == TaintEffect::PreferNoSchedule
        || pod.tolerations.iter().any(|t| t.tolerates(taint))
}

/// Whether the pod's selectors and tolerations let it onto such a node.
pub(crate) fn may_run(pod: &Pod, labels: &Labels, taints: &[Taint]) -> bool {
    pod.node_selectors.iter().all(|selector| selector.matches(labels))
        && taints.iter().all(|taint| tolerates(pod, taint))
}

/// Packs as Karpenter does: by descending CPU, then memory, each pod into the first bin that holds it.
///
/// Returns each pod with the index of its bin.
pub(crate) fn first_fit(
    pods: &[Arc<LivePod>],
    bins: &mut [Bin<'_>],
) -> Vec<(Arc<LivePod>, Option<usize>)> {
    let mut pods = pods.to_vec();
    pods.sort_by_key(|pod| Reverse((pod.shape.requests.cpu, pod.shape.requests.memory)));
    let place = |pod: Arc<LivePod>| {
        let shape = &pod.shape;
        let mut fitting = bins.iter_mut().enumerate().filter(|(_, bin)| {
            bin.room.holds(&shape.requests) && may_run(shape, bin.labels, bin.taints)
        });
        let index = fitting.next().map(|(index, bin)| {
            bin.room.take(&shape.requests);
            index
        });
        (pod, index)
    };
    pods.into_iter().map(place).collect()
}
