//! A model of Karpenter's provisioning.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use spotwright_control::nodes::Pods;
use spotwright_core::cluster::{Phase, StateNode, Topology};
use spotwright_core::time::Time;
use spotwright_optimizer::{Error, karpenter_launches};

use super::cluster::Cluster;
use super::consolidation::Consolidation;

/// Pods for which nothing could be launched are tried again after this long.
const RETRY: Duration = Duration::from_mins(5);

pub(super) struct Karpenter {
    pub consolidation: Consolidation,
    /// The pods of its last pass.
    seen: HashSet<Arc<str>>,
    /// Before then, another pass for those alone would launch nothing.
    next_pass: Time,
}

impl Karpenter {
    pub fn new(is_balanced: bool) -> Self {
        Self {
            consolidation: Consolidation::new(is_balanced),
            seen: HashSet::new(),
            next_pass: Time::MIN_UTC,
        }
    }

    /// Launches nodes for those of `pods` that no node has room for, be it ready or on its way.
    pub fn provision(&mut self, cluster: &mut Cluster, pods: &Pods) -> Result<(), Error> {
        let is_booting = cluster.fleet.iter().any(|node| node.phase == Phase::InFlight);
        let are_seen = pods.iter().all(|pod| self.seen.contains(&pod.uid));
        if pods.is_empty() || (are_seen && (is_booting || cluster.now < self.next_pass)) {
            return Ok(());
        }
        self.seen = pods.iter().map(|pod| pod.uid.clone()).collect();
        let Cluster { snapshot, fleet, .. } = &*cluster;
        if snapshot.all_fit(
            pods,
            &mut Vec::from_iter(fleet.iter().map(StateNode::bin)),
            Topology::Checked,
        ) {
            return Ok(());
        }
        let workloads = snapshot.workloads_of(pods).into_iter().map(|(workload, _)| workload);
        let request = snapshot.request_for(workloads.collect(), fleet);
        let nodes = karpenter_launches(&cluster.cloud.market, request, cluster.random.u64(..))?;
        self.next_pass = if nodes.is_empty() { cluster.now + RETRY } else { cluster.now };
        for group in &nodes {
            let Some(offer) = cluster.cloud.offer_like(group) else { continue };
            (0..group.count).for_each(|_| _ = cluster.launch(offer, None));
        }
        Ok(())
    }
}
