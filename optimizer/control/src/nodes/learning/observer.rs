//! Notices what happened to NodeClaims between one round and the next.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use spotwright_core::OfferingKey;
use spotwright_core::cluster::{Claim, ClusterSnapshot, Phase, StateNode};
use spotwright_core::time::{Time, since};
use spotwright_optimizer::Bytes;

use super::{History, Loss, SetbackKind};
use crate::nodes::policy::LivePolicy;

/// An interruption's Event names neither type nor zone, and can arrive after its node has gone.
const REMEMBERED_FOR: Duration = Duration::from_mins(10);
/// A node that Karpenter takes back later than this has served its purpose, and is no sign of a conflict.
const UNDO_WINDOW: Duration = Duration::from_mins(30);

/// Something to count and to tell the user about.
#[derive(Debug, Clone, PartialEq)]
pub enum LifecycleEvent {
    Interrupted { node_pool: String, loss: Loss },
    LaunchFailed { node_pool: String, loss: Loss },
    Undone { node_pool: String, claim: String, how: &'static str },
    KarpenterClaimed,
}

struct TrackedClaim {
    claim: Arc<Claim>,
    node: Option<String>,
    node_pool: String,
    offering: Option<OfferingKey>,
    seen: Time,
    /// True once its end has been accounted for.
    settled: bool,
}

impl TrackedClaim {
    fn loss(&self, at: Time) -> Option<Loss> {
        Some(Loss { offering: self.offering.clone()?, node_claim: self.claim.name.clone(), at })
    }
}

#[derive(Default)]
pub struct LifecycleObserver {
    claims: HashMap<String, TrackedClaim>,
    began: Option<Time>,
}

impl LifecycleObserver {
    /// Marks a claim whose end is our own doing, and so says nothing about its offering.
    pub fn ignore_end_of(&mut self, claim: &str) {
        if let Some(known) = self.claims.get_mut(claim) {
            known.settled = true;
        }
    }

    /// Adds what is new in `fleet` to `history`.
    pub fn observe(
        &mut self,
        fleet: &[StateNode],
        cluster: &ClusterSnapshot,
        policies: &[Arc<LivePolicy>],
        history: &mut History,
        now: Time,
    ) -> Vec<LifecycleEvent> {
        let began = *self.began.get_or_insert(now);
        let mut events = Vec::new();
        for node in fleet {
            let Some(claim) = &node.claim else { continue };
            let before = self.claims.get(&claim.name);
            let node_pool = node.pool().unwrap_or_default().to_owned();
            if before.is_none() && now > began && node.is_karpenters() {
                let opted_in = policies.iter().any(|policy| policy.names(&node_pool));
                events.extend(opted_in.then_some(LifecycleEvent::KarpenterClaimed));
            }
            let known = TrackedClaim {
                claim: claim.clone(),
                node: node.node_name().map(String::from).or(claim.node.clone()),
                node_pool,
                offering: node.offering.clone(),
                seen: now,
                // One that was already going when we began may have been withdrawn by the last leader.
                settled: before.map_or(now == began && claim.deleted.is_some(), |k| k.settled),
            };
            events.extend(undone(node, fleet, cluster, history, now));
            self.claims.insert(claim.name.clone(), known);
        }
        self.claims.retain(|_, known| since(known.seen, now) < REMEMBERED_FOR);

        // Karpenter deletes a claim at once when there is no capacity for it.
        for known in self.claims.values_mut().filter(|known| !known.settled) {
            let claim = &known.claim;
            let ended = claim.deleted.is_some() || known.seen < now;
            if ended && claim.order.is_some() && claim.provider_id.is_none() {
                known.settled = true;
                if let Some(loss) = known.loss(now) {
                    history.fail_launch(loss.clone());
                    let node_pool = known.node_pool.clone();
                    events.push(LifecycleEvent::LaunchFailed { node_pool, loss });
                }
            }
        }

        for event in cluster.interruptions.iter() {
            let by_node = || self.claims.values().find(|k| k.node.as_ref() == Some(&event.object));
            let Some(known) = self.claims.get(&event.object).or_else(by_node) else { continue };
            let Some(loss) = known.loss(event.at.unwrap_or(now).min(now)) else { continue };
            if history.interrupt(loss.clone(), fleet) {
                events
                    .push(LifecycleEvent::Interrupted { node_pool: known.node_pool.clone(), loss });
            }
        }

        observe_memory(fleet, history, now);
        history.forget_old(now);
        events
    }
}

/// A young node of ours that Karpenter finds at odds with its NodePool, or replaces although its pods are still there.
///
/// One that it only deletes, since its pods now fit elsewhere, is a saving.
fn undone(
    node: &StateNode,
    fleet: &[StateNode],
    cluster: &ClusterSnapshot,
    history: &mut History,
    now: Time,
) -> Option<LifecycleEvent> {
    let claim = node.claim.as_ref().filter(|claim| since(claim.created, now) < UNDO_WINDOW)?;
    let order = claim.order.as_ref()?;
    let pool = cluster.node_pools.get(node.pool()?)?;
    if order.node_pool_generation != pool.generation {
        return None;
    }
    let is_replacement =
        |other: &StateNode| other.is_karpenters() && other.phase == Phase::InFlight;
    let how = if claim.differs_from_pool {
        "found it drifted"
    } else if claim.consolidated
        && node.pods.len() >= order.pods
        && fleet.iter().any(is_replacement)
    {
        "consolidated it"
    } else {
        return None;
    };
    let (node_pool, claim) = (pool.name.clone(), claim.name.clone());
    let is_new = history.set_back_plan(SetbackKind::Undone, node, now);
    is_new.then_some(LifecycleEvent::Undone { node_pool, claim, how })
}

/// A pod must fit both what the kubelet reports and what Karpenter expected, or Karpenter adds a node.
fn observe_memory(fleet: &[StateNode], history: &mut History, now: Time) {
    let mut least: BTreeMap<(&str, &str), Bytes> = BTreeMap::new();
    for node in fleet.iter().filter(|node| node.phase == Phase::Initialized) {
        let (Some(claim), Some(pool), Some(offering)) = (&node.claim, node.pool(), &node.offering)
        else {
            continue;
        };
        let bytes = node.allocatable.memory.min(claim.allocatable.memory);
        if bytes.0 > 0 && !claim.drifted {
            let least = least.entry((pool, &offering.instance_type)).or_insert(bytes);
            *least = bytes.min(*least);
        }
    }
    for ((pool, instance_type), bytes) in least {
        history.observe_memory(pool, instance_type, bytes, now);
    }
}
