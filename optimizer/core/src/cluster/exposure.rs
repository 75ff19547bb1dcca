//! What one spot interruption could take from a cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::LivePod;
use crate::{CapacityType, OfferingKey};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Exposure {
    /// All pods, on spot or not.
    pub pods: usize,
    /// The pods in each spot pool.
    pub pools: BTreeMap<OfferingKey, usize>,
    /// Workloads of two or more replicas that are all on one spot node, with that node's index.
    pub together: Vec<(Arc<str>, usize)>,
    /// Workloads whose only replica is on spot.
    pub single: Vec<Arc<str>>,
}

impl Exposure {
    /// Of nodes, each with its offering and its pods.
    pub fn of<'a>(
        nodes: impl IntoIterator<Item = (Option<&'a OfferingKey>, &'a [Arc<LivePod>])>,
    ) -> Self {
        let mut exposure = Self::default();
        // Each workload's replicas, and the spot node that has had them all so far.
        let mut workloads = BTreeMap::<&Arc<str>, (usize, Option<usize>)>::new();
        for (at, (offering, pods)) in nodes.into_iter().enumerate() {
            let pool = offering.filter(|key| key.capacity_type == CapacityType::Spot);
            let pods = || pods.iter().filter(|pod| !pod.terminating);
            exposure.pods += pods().count();
            if let Some(pool) = pool {
                *exposure.pools.entry(pool.clone()).or_default() += pods().count();
            }
            for pod in pods().filter(|pod| pod.is_replica()) {
                let (replicas, host) = workloads.entry(&pod.workload).or_insert((0, Some(at)));
                (*replicas, *host) = (*replicas + 1, host.filter(|h| *h == at && pool.is_some()));
            }
        }
        for (workload, own) in workloads {
            match own {
                (1, Some(_)) => exposure.single.push(workload.clone()),
                (_, Some(host)) => exposure.together.push((workload.clone(), host)),
                (_, None) => {}
            }
        }
        exposure
    }

    /// The spot pool with the most pods, and its share of all pods.
    pub fn largest_pool(&self) -> Option<(&OfferingKey, f64)> {
        let (pool, pods) = self.pools.iter().max_by_key(|(_, pods)| **pods)?;
        Some((pool, *pods as f64 / self.pods.max(1) as f64))
    }
}
