//! How far a cluster is from the safety rules, and which nodes keep it near them.

use std::collections::HashSet;

use itertools::Itertools;
use spotwright_core::OfferingKey;
use spotwright_core::cluster::{ClusterSnapshot, Exposure, StateNode};
use spotwright_optimizer::{Market, Millicores, Policy};

use super::keeper::MOST_NODES;
use super::replay::{drained, is_dispensable};
use super::wave::Purpose;
use crate::nodes::learning::UNUSABLE_RISK;

/// The scheduler does not place pods as planned, so a pool may exceed its share by this part of it.
pub(super) const SHARE_TOLERANCE: f64 = 0.15;
/// With more nodes than this, the scheduler keeps replicas apart by itself.
const FEW_NODES: usize = 10;

#[derive(Debug, Clone, PartialEq)]
pub struct Breach {
    exposure: Exposure,
    /// The pods that a pool may hold, with the tolerance.
    allowed: usize,
    /// The pods that the largest pool holds beyond those.
    pub excess: usize,
    /// Workloads with every replica on one spot node, if the policy minds.
    together: usize,
    pub share: f64,
}

impl Breach {
    pub fn of(fleet: &[StateNode], policy: &Policy) -> Self {
        let exposure =
            Exposure::of(fleet.iter().map(|node| (node.offering.as_ref(), &node.pods[..])));
        let pods = fleet.iter().flat_map(|node| &node.pods);
        let cpu = pods.fold(0u64, |sum, pod| sum.saturating_add(pod.shape.requests.cpu.0));
        let share = policy.pool_share(Millicores(cpu)).unwrap_or(1.0);
        let limit = share * exposure.pods as f64;
        let allowed = limit.ceil().max(limit * (1.0 + SHARE_TOLERANCE)) as usize;
        let excess = exposure.pools.values().max().map_or(0, |most| most.saturating_sub(allowed));
        let together =
            if policy.spread_replicas == Some(false) { 0 } else { exposure.together.len() };
        Self { exposure, allowed, excess, together, share }
    }

    /// Whether a wave for this `purpose` may lead here from `before`. The pool share matters more.
    pub(super) fn is_acceptable(&self, before: &Self, purpose: Purpose) -> bool {
        match purpose {
            Purpose::Saving | Purpose::Risk => {
                self.excess <= before.excess && self.together <= before.together
            }
            Purpose::Safety if before.excess > 0 => self.excess < before.excess,
            Purpose::Safety => self.excess == 0 && self.together < before.together,
        }
    }

    /// Of `movable`, the nodes of a pool that is over its share, or else those with every replica of a workload.
    /// The fewest pods first.
    pub(super) fn nodes(&self, fleet: &[StateNode], movable: &[usize]) -> Vec<usize> {
        let is_in_breach = |at: &usize| match self.excess {
            0 => self.together > 0 && self.exposure.together.iter().any(|(_, host)| host == at),
            _ => fleet[*at].offering.as_ref() == self.exposure.largest_pool().map(|(pool, _)| pool),
        };
        movable
            .iter()
            .copied()
            .filter(is_in_breach)
            .sorted_by_key(|at| fleet[*at].pods.len())
            .collect()
    }

    /// Whether Karpenter would delete the node at `index`, and that could take the cluster further from the rules.
    pub(super) fn needs(
        &self,
        fleet: &[StateNode],
        index: usize,
        cluster: &ClusterSnapshot,
        policy: &Policy,
    ) -> bool {
        let node = &fleet[index];
        let others =
            self.exposure.pools.iter().filter(|(pool, _)| Some(*pool) != node.offering.as_ref());
        let could_overfill =
            others.map(|(_, pods)| pods + node.pods.len()).any(|pods| pods > self.allowed);
        fleet.len() <= if could_overfill { MOST_NODES } else { FEW_NODES }
            && is_dispensable(fleet, index, cluster)
            && drained(fleet, &[index], cluster, 0).map_or(could_overfill, |after| {
                !Self::of(&after, policy).is_acceptable(self, Purpose::Saving)
            })
    }
}

/// Closes the spot pools that are so likely to be interrupted that no wave should buy them, and returns them.
pub(super) fn close_pools_at_risk(market: &mut Market) -> HashSet<OfferingKey> {
    let mut closed = HashSet::new();
    for sold in &mut market.instance_types {
        for offering in sold.offerings.iter_mut().filter(|own| own.planned_risk() >= UNUSABLE_RISK)
        {
            offering.cap = Some(0);
            let (instance_type, zone) = (sold.name.clone(), offering.zone.clone());
            closed.insert(OfferingKey {
                instance_type,
                zone,
                capacity_type: offering.capacity_type,
            });
        }
    }
    closed
}
