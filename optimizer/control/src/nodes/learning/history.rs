//! The facts that outlive a restart, and their stored form.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use spotwright_core::OfferingKey;
use spotwright_core::cluster::{Phase, StateNode};
use spotwright_core::time::{Time, since};
use spotwright_optimizer::{Bytes, CapacityType};

use crate::nodes::rebalancing::Wave;
use crate::referee::Disruption;

/// Version 2 added the waves and the referee's disruptions, which the first release would drop.
const VERSION: u32 = 2;
/// Ended waves that are kept, for the status and the dashboard.
const MOST_WAVES: usize = 50;
/// Longer than any sensible half-life needs.
const KEPT_FOR: Duration = Duration::from_hours(7 * 24);
/// Entries per list. Four full lists stay under a ConfigMap's 1 MiB.
const MOST_ENTRIES: usize = 1000;
/// Claims of one plan fail together, and that is one failure.
const SAME_FAILURE: Duration = Duration::from_mins(1);
/// EC2 reclaims a wave of capacity within minutes.
const STORM_WINDOW: Duration = Duration::from_mins(10);
/// An observation that has not changed is dated again this often, to spare the API server.
const MEMORY_REFRESH: Duration = Duration::from_hours(24);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct History {
    pub interruptions: Vec<Loss>,
    pub launch_failures: Vec<Loss>,
    /// When interruptions last hit most pools at once.
    pub storm: Option<Time>,
    pub memory: Vec<ObservedMemory>,
    pub setbacks: Vec<Setback>,
    /// The oldest first. One is stored before any of its nodes is claimed, so that any leader can finish it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waves: Vec<Wave>,
    /// What counts against the referee's budgets.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub disruptions: Vec<Disruption>,
}

/// A node that was taken away, or never launched.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Loss {
    #[serde(flatten)]
    pub offering: OfferingKey,
    pub node_claim: String,
    pub at: Time,
}

/// The least allocatable memory that nodes of a type reported.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ObservedMemory {
    pub node_pool: String,
    pub instance_type: String,
    pub bytes: Bytes,
    pub at: Time,
}

/// A plan that Karpenter did not carry out, or took back.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Setback {
    pub kind: SetbackKind,
    pub plan: String,
    pub node_pool: String,
    /// An edit of the NodePool may be the cure, so only setbacks of its present generation count.
    pub node_pool_generation: i64,
    pub at: Time,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SetbackKind {
    Stuck,
    Undone,
}

#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("it has version {0}, and this release reads version {VERSION}")]
    Newer(u32),
    #[error("it is not what Spotwright wrote: {0}")]
    Malformed(#[from] serde_json::Error),
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    version: u32,
    #[serde(flatten)]
    history: T,
}

impl History {
    pub fn from_json(text: &str) -> Result<Self, Unreadable> {
        let Stored { version, history } = serde_json::from_str::<Stored<serde_json::Value>>(text)?;
        if version > VERSION {
            return Err(Unreadable::Newer(version));
        }
        Ok(serde_json::from_value(history)?)
    }

    pub fn to_json(&self) -> serde_json::Result<String> {
        serde_json::to_string(&Stored { version: VERSION, history: self })
    }

    pub fn running_waves(&self) -> impl Iterator<Item = &Wave> {
        self.waves.iter().filter(|wave| wave.end.is_none())
    }

    /// Whether a wave of this policy runs.
    pub fn is_moving(&self, policy: &str) -> bool {
        self.running_waves().any(|wave| wave.policy == policy)
    }

    /// Returns false if that node was counted before.
    pub fn interrupt(&mut self, loss: Loss, fleet: &[StateNode]) -> bool {
        if self.interruptions.iter().any(|known| known.node_claim == loss.node_claim) {
            return false;
        }
        let at = loss.at;
        self.interruptions.push(loss);
        if self.is_storm(fleet, at) {
            self.storm = self.storm.max(Some(at));
        }
        true
    }

    /// Over half of the pools in use, and at least two, lost a tenth of all spot nodes, and at least three.
    fn is_storm(&self, fleet: &[StateNode], now: Time) -> bool {
        let lost: Vec<_> =
            self.interruptions.iter().filter(|loss| since(loss.at, now) < STORM_WINDOW).collect();
        let spared: Vec<_> = fleet
            .iter()
            .filter(|node| node.phase != Phase::InFlight)
            .filter(|node| lost.iter().all(|loss| loss.node_claim != node.name))
            .filter_map(|node| node.offering.as_ref())
            .filter(|offering| offering.capacity_type == CapacityType::Spot)
            .collect();
        let hit: BTreeSet<_> = lost.iter().map(|loss| &loss.offering).collect();
        let in_use: BTreeSet<_> = hit.iter().chain(&spared).collect();
        hit.len() >= 2
            && hit.len() * 2 > in_use.len()
            && lost.len() >= 3
            && lost.len() * 10 >= lost.len() + spared.len()
    }

    pub fn fail_launch(&mut self, loss: Loss) {
        let repeats = |known: &Loss| {
            known.offering == loss.offering && since(known.at, loss.at) < SAME_FAILURE
        };
        if !self.launch_failures.iter().any(repeats) {
            self.launch_failures.push(loss);
        }
    }

    /// Returns false if that plan was counted before.
    pub fn set_back(&mut self, setback: Setback) -> bool {
        let new = self.setbacks.iter().all(|s| (s.kind, &s.plan) != (setback.kind, &setback.plan));
        if new {
            self.setbacks.push(setback);
        }
        new
    }

    /// Counts a setback against the plan that `node` was claimed for.
    pub(in crate::nodes) fn set_back_plan(
        &mut self,
        kind: SetbackKind,
        node: &StateNode,
        at: Time,
    ) -> bool {
        let Some((order, pool)) = node.order().zip(node.pool()) else { return false };
        let (plan, node_pool_generation) = (order.plan.clone(), order.node_pool_generation);
        self.set_back(Setback { kind, plan, node_pool: pool.into(), node_pool_generation, at })
    }

    pub(super) fn observe_memory(
        &mut self,
        node_pool: &str,
        instance_type: &str,
        bytes: Bytes,
        at: Time,
    ) {
        let mut known = self.memory.iter_mut();
        match known.find(|seen| seen.node_pool == node_pool && seen.instance_type == instance_type)
        {
            Some(known) if known.bytes == bytes && since(known.at, at) < MEMORY_REFRESH => {}
            Some(known) => (known.bytes, known.at) = (bytes, at),
            None => self.memory.push(ObservedMemory {
                node_pool: node_pool.into(),
                instance_type: instance_type.into(),
                bytes,
                at,
            }),
        }
    }

    /// Adds the facts of an older history that this one lacks.
    pub fn absorb(&mut self, older: Self) {
        fn join<T>(own: &mut Vec<T>, mut older: Vec<T>, same: impl Fn(&T, &T) -> bool) {
            older.retain(|old| !own.iter().any(|entry| same(entry, old)));
            own.splice(..0, older);
        }
        join(&mut self.interruptions, older.interruptions, |a, b| a.node_claim == b.node_claim);
        join(&mut self.launch_failures, older.launch_failures, |a, b| a.node_claim == b.node_claim);
        join(&mut self.memory, older.memory, |a, b| {
            (&a.node_pool, &a.instance_type) == (&b.node_pool, &b.instance_type)
        });
        join(&mut self.setbacks, older.setbacks, |a, b| (a.kind, &a.plan) == (b.kind, &b.plan));
        join(&mut self.waves, older.waves, |a, b| a.id == b.id);
        join(&mut self.disruptions, older.disruptions, PartialEq::eq);
        self.storm = self.storm.max(older.storm);
    }

    pub fn forget_old(&mut self, now: Time) {
        fn trim<T>(list: &mut Vec<T>, now: Time, at: impl Fn(&T) -> Time) {
            list.retain(|entry| since(at(entry), now) < KEPT_FOR);
            list.drain(..list.len().saturating_sub(MOST_ENTRIES));
        }
        trim(&mut self.interruptions, now, |loss| loss.at);
        trim(&mut self.launch_failures, now, |loss| loss.at);
        trim(&mut self.memory, now, |memory| memory.at);
        trim(&mut self.setbacks, now, |setback| setback.at);
        let mut surplus = self.waves.len().saturating_sub(MOST_WAVES);
        self.waves.retain(|wave| {
            let is_dropped =
                wave.end.is_some() && (surplus > 0 || since(wave.began, now) >= KEPT_FOR);
            surplus = surplus.saturating_sub(is_dropped.into());
            !is_dropped
        });
        self.storm = self.storm.filter(|at| since(*at, now) < KEPT_FOR);
    }
}
