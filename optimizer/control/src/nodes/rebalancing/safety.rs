//! How far a cluster is from the safety rules, and which nodes keep it near them.

use std::collections::HashSet;

use itertools::Itertools;
use spotwright_core::OfferingKey;
use spotwright_core::cluster::{ClusterSnapshot, Exposure, StateNode};
use spotwright_optimizer::{Market, Millicores, Policy};

use super::keeper::MOST_NODES;
use super::replay::{drained, is_dispensable};
use super::wave::{Purpose, Wave};
use crate::nodes::learning::UNUSABLE_RISK;
use crate::nodes::{ReconcileContext, ResolvedPolicy};

/// The scheduler does not place pods as planned, so a pool may exceed its share by this part of it.
pub(super) const SHARE_TOLERANCE: f64 = 0.15;
/// Where pods land is only modelled, so a wave that has begun may exceed the pool share by this further part.
const LANDING_TOLERANCE: f64 = 0.05;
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

    pub(super) fn is_any(&self) -> bool {
        self.excess > 0 || self.together > 0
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

    /// Why a wave that has begun may no longer lead here from `before`. The pool share matters more.
    pub(super) fn objection(&self, before: &Self) -> Option<&'static str> {
        let overfill = self.excess.saturating_sub(before.excess) as f64;
        if overfill > LANDING_TOLERANCE * self.allowed as f64 {
            Some("it would now overfill a spot pool")
        } else if self.together > before.together && self.excess >= before.excess {
            Some("it would now put every replica of a workload on one spot node")
        } else {
            None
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

    /// The policy's nodes that Karpenter would delete, and that the safety rules need or that shelter pods from a pool at risk.
    pub(super) fn needed(
        &self,
        context: &ReconcileContext,
        resolved: &ResolvedPolicy,
        fleet: &[StateNode],
        at_risk: &HashSet<OfferingKey>,
    ) -> Vec<String> {
        let policy = &resolved.settings.plan;
        // With spot-to-spot consolidation, Karpenter would move pods back into a cheaper pool that is still at risk.
        let left_risk = |wave: &&Wave| {
            wave.purpose == Purpose::Risk
                && wave.old.iter().any(|old| at_risk.contains(&old.offering))
        };
        let is_refuge =
            |node| context.history.waves.iter().filter(left_risk).any(|wave| wave.launches(node));
        let own = fleet.iter().enumerate().filter(|(_, node)| resolved.policy.covers(node));
        own.filter(|(at, node)| is_refuge(node) || self.needs(fleet, *at, context.cluster, policy))
            .map(|(_, node)| node.name.clone())
            .collect()
    }
}

/// The spot pools that are so likely to be interrupted that their pods should leave.
pub(super) fn pools_at_risk(market: &Market) -> HashSet<OfferingKey> {
    let offerings = market
        .instance_types
        .iter()
        .flat_map(|sold| sold.offerings.iter().map(move |own| (sold, own)));
    let at_risk = offerings.filter(|(_, own)| own.planned_risk() >= UNUSABLE_RISK);
    at_risk
        .map(|(sold, own)| OfferingKey {
            instance_type: sold.name.clone(),
            zone: own.zone.clone(),
            capacity_type: own.capacity_type,
        })
        .collect()
}
