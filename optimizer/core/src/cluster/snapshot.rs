//! A cluster at one moment.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::{
    Claim, ContainerSizes, DisruptionBudget, Interruption, Karpenter, LivePod, Node, Pool, Storage,
    Table, VolumeClaim,
};
use crate::fit::{Bin, Bins};
use crate::{Elasticity, NodeOverlay, NodeSelector, Pod, Resources, Workload, ZoneId};

/// Everything in a cluster that a decision about nodes depends on. A clone is cheap.
#[derive(Debug, Clone, Default)]
pub struct ClusterSnapshot {
    pub node_pools: Table<Pool>,
    pub claims: Table<Claim>,
    /// The latest claims to go. One with no capacity can come and go between two snapshots.
    pub departed_claims: Arc<VecDeque<Arc<Claim>>>,
    pub nodes: Table<Node>,
    pub pods: Table<LivePod>,
    pub daemon_sets: Vec<Workload>,
    /// The workloads whose number of pods follows their speed, by id, with what scales them.
    pub autoscaled: Arc<BTreeMap<String, Elasticity>>,
    /// The pod templates of ReplicaSets and of StatefulSets.
    pub replica_sets: Table<ContainerSizes>,
    pub stateful_sets: Table<ContainerSizes>,
    /// The volumes that each node can attach, from its CSINode.
    pub volume_slots: Table<u32>,
    pub volume_claims: Table<VolumeClaim>,
    pub volumes: Table<Storage>,
    pub storage_classes: Table<Storage>,
    pub disruption_budgets: Table<DisruptionBudget>,
    pub interruptions: Table<Interruption>,
    pub karpenters: Vec<Karpenter>,
    /// Those that Karpenter applies.
    pub overlays: Vec<NodeOverlay>,
    /// Karpenter's `PREFERENCE_POLICY=Ignore`.
    pub ignores_preferences: bool,
    /// The account's names for zones, as the subnets of node classes give them.
    pub zone_names: BTreeMap<ZoneId, String>,
    /// The kinds that have never been listed. No decision is sound until there are none.
    pub unread: Vec<&'static str>,
}

/// Whether rules between pods on different nodes are checked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Topology {
    /// The bins must then be the whole cluster.
    Checked,
    /// For pods that a scheduler has placed already, where only their requests are to be counted.
    Trusted,
}

impl ClusterSnapshot {
    pub fn daemons(&self) -> impl Iterator<Item = &Workload> {
        self.daemon_sets.iter()
    }

    /// The pod that takes the place of `pod` when it is evicted: one that was shrunk in place comes back at its template's size.
    pub fn successor(&self, pod: &Arc<LivePod>) -> Arc<LivePod> {
        let template = pod.controller.as_ref().and_then(|key| {
            let (namespace, rest) = key.split_once('/')?;
            match rest.split_once('/')? {
                ("ReplicaSet", name) => self.replica_sets.get(&format!("{namespace}/{name}")),
                ("StatefulSet", name) => self.stateful_sets.get(&format!("{namespace}/{name}")),
                _ => None,
            }
        });
        let Some(more) = pod.sizes.regrowth(template.map(|sizes| &**sizes)) else {
            return pod.clone();
        };
        let mut requests = pod.shape.requests.clone();
        requests.grow(&more);
        Arc::new(pod.requesting(requests))
    }

    /// A pod is read as if each of its claims were for block storage. This corrects those whose claims are not.
    pub fn with_attachments_counted(mut self) -> Self {
        let corrected = |(key, pod): (&Arc<str>, &Arc<LivePod>)| {
            let is_unattached = |name: &&String| {
                let claim = self.volume_claims.get(&format!("{}/{name}", pod.shape.namespace));
                claim.and_then(|claim| self.source_of(claim)).is_some_and(|source| !source.attaches)
            };
            let fewer = pod.volumes.iter().filter(is_unattached).count() as u32;
            let counted = pod.shape.requests.volumes.filter(|_| fewer > 0)?;
            let mut requests: Resources = pod.shape.requests.clone();
            requests.volumes = Some(counted.saturating_sub(fewer)).filter(|left| *left > 0);
            Some((key.clone(), Arc::new(pod.requesting(requests))))
        };
        let pods: Vec<_> = self.pods.rows.iter().filter_map(corrected).collect();
        if !pods.is_empty() {
            Arc::make_mut(&mut self.pods.rows).extend(pods);
        }
        self
    }

    /// A claim's volume, or else the class that will make one.
    fn source_of(&self, claim: &VolumeClaim) -> Option<&Arc<Storage>> {
        match &claim.volume {
            Some(volume) => self.volumes.get(volume),
            None => self.storage_classes.get(claim.class.as_ref()?),
        }
    }

    /// Where a pod's volumes let it run. `None` if it waits for a volume, which no node would cure.
    pub fn volume_selectors(&self, pod: &LivePod) -> Option<Vec<NodeSelector>> {
        let mut selectors = Vec::new();
        for (number, name) in pod.volumes.iter().enumerate() {
            let claim = self.volume_claims.get(&format!("{}/{name}", pod.shape.namespace))?;
            let source =
                self.source_of(claim).filter(|s| claim.volume.is_some() || s.waits_for_pod)?;
            // Volumes go by number, so that the pods of a StatefulSet in one zone come out alike.
            selectors.extend(source.selector(&number.to_string()));
        }
        Some(selectors)
    }

    /// The pod's requests and all its rules, those of its volumes too. `None` if it waits for a volume.
    pub fn constraints(&self, pod: &LivePod) -> Option<Arc<Pod>> {
        let (selectors, mut shape) = (self.volume_selectors(pod)?, pod.shape.clone());
        if !selectors.is_empty() {
            Arc::make_mut(&mut shape).node_selectors.extend(selectors);
        }
        Some(shape)
    }

    /// Packs as Karpenter does: by descending CPU, then memory, each pod into the first bin where it fits.
    ///
    /// Returns each pod with the index of its bin.
    pub fn first_fit(
        &self,
        pods: &[Arc<LivePod>],
        bins: &mut [Bin<'_>],
        topology: Topology,
    ) -> Vec<(Arc<LivePod>, Option<usize>)> {
        let mut placed: Vec<_> = pods.iter().map(|pod| (pod.clone(), None)).collect();
        placed.sort_by_key(|(pod, _)| Reverse((pod.shape.requests.cpu, pod.shape.requests.memory)));
        // A pod may fit only once another has its place, so the rest are tried again while any finds one.
        let (mut bins, mut again) = (Bins::new(bins), true);
        while std::mem::take(&mut again) {
            for (pod, bin) in placed.iter_mut().filter(|(_, bin)| bin.is_none()) {
                let Some(shape) = self.constraints(pod) else { continue };
                *bin = match topology {
                    Topology::Checked => bins.feasible(&shape).first().copied(),
                    Topology::Trusted => bins.first_admitting(&shape),
                };
                if let Some(at) = *bin {
                    bins.add(at, &shape);
                    again = topology == Topology::Checked;
                }
            }
        }
        placed
    }

    /// Places pods as kube-scheduler would if they came in this order. Returns each pod's bin.
    pub fn schedule(&self, pods: &[Arc<LivePod>], bins: &mut [Bin<'_>]) -> Vec<Option<usize>> {
        let (mut bins, mut placed, mut again) = (Bins::new(bins), vec![None; pods.len()], true);
        // A pod that is refused is tried again whenever another has been bound.
        while std::mem::take(&mut again) {
            for (pod, bin) in pods.iter().zip(&mut placed).filter(|(_, bin)| bin.is_none()) {
                let Some(shape) = self.constraints(pod) else { continue };
                *bin = bins.best(&shape);
                if let Some(at) = *bin {
                    bins.add(at, &shape);
                    again = true;
                }
            }
        }
        placed
    }

    /// Whether [`Self::first_fit`] finds a bin for every pod.
    pub fn all_fit(&self, pods: &[Arc<LivePod>], bins: &mut [Bin<'_>], topology: Topology) -> bool {
        self.first_fit(pods, bins, topology).iter().all(|(_, bin)| bin.is_some())
    }
}
