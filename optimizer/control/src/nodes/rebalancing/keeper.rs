//! Which nodes Karpenter's own consolidation is kept off, by guards that expire.
//!
//! Karpenter deletes a node as soon as its pods fit on the others. That is mostly a saving, and is left to it.
//! But it knows no safety rule, and pods that it moves just before a wave restart twice.

use std::time::Duration;

use spotwright_core::cluster::{Owner, StateNode};
use spotwright_core::time::{Time, since};

use super::enlargement::promised;
use super::swing::Swing;
use super::{Look, Wave};
use crate::nodes::{ReconcileContext, ResolvedPolicy};

/// A fall by this share of the replicas within [`FALL_TIME`] calls for a look before any node goes.
const FALL: f64 = 0.1;
const FALL_TIME: Duration = Duration::from_mins(1);
/// The longest that Karpenter waits for a wave to begin, after a fall or after the last wave.
const DECIDING_TIME: Duration = Duration::from_secs(90);
/// With more nodes none is kept, and no fresh start is tried: a wave then takes few of them, and no one move changes a pool's share by much.
pub(super) const MOST_NODES: usize = 60;
/// What a look has found counts for no longer, so that looks that fail keep no node.
const LIFE: Duration = Duration::from_hours(1);

#[derive(Debug, Default)]
pub struct Keeper {
    /// The most replicas lately, and when.
    peak: (usize, Time),
    swing: Swing,
    /// Whether a wave ran in the last round.
    is_moving: bool,
    /// When Karpenter's latest wait began.
    deciding: Time,
    /// The last reason for Karpenter to wait, unless a look since then has found no wave.
    unsettled: Option<Time>,
    /// The nodes that the safety rules need, and when the look began that said so.
    needed: (Vec<String>, Time),
}

impl Keeper {
    /// Returns whether a fall in load calls for a look.
    pub fn note(&mut self, context: &ReconcileContext, resolved: &ResolvedPolicy) -> bool {
        let ReconcileContext { cluster, history, now, .. } = *context;
        if resolved.settings.rebalancing.is_none() {
            return false;
        }
        let (mut pods, mut load) = (0, 0.0);
        for pod in
            cluster.pods.iter().filter(|pod| pod.owner == Owner::Controller && !pod.terminating)
        {
            pods += usize::from(pod.is_replica());
            load += pod.shape.requests.cpu.vcpus();
        }
        self.swing.note(load, now);
        let (peak, at) = self.peak;
        let has_fallen = (pods as f64) < (1.0 - FALL) * peak as f64;
        if has_fallen || pods >= peak || since(at, now) >= FALL_TIME {
            self.peak = (pods, now);
        }
        let policy = &resolved.policy.name;
        // Karpenter would fill the room of new nodes that have no gate with the pods of other nodes.
        let is_open =
            |wave: &Wave| wave.policy == *policy && !wave.is_steered() && !wave.new.is_empty();
        let is_moving = history.is_moving(policy);
        let has_open_room = history.running_waves().any(is_open);
        let has_ended = std::mem::replace(&mut self.is_moving, is_moving) && !is_moving;
        // A wave then waits for longer than Karpenter could be kept waiting.
        let [has_fallen, has_ended] = [has_fallen, has_ended].map(|is| is && !self.is_restless());
        // However often the load falls, Karpenter has half of the time to itself.
        let is_heeded = has_fallen
            && !is_moving
            && !(DECIDING_TIME..DECIDING_TIME * 2).contains(&since(self.deciding, now));
        if has_open_room || has_ended || (is_heeded && since(self.deciding, now) >= DECIDING_TIME) {
            self.deciding = now;
        }
        if has_open_room || has_ended || is_heeded {
            self.unsettled = Some(now);
        }
        is_heeded
    }

    /// Whether the load keeps rising and falling.
    pub fn is_restless(&self) -> bool {
        self.swing.is_restless()
    }

    pub fn need(&mut self, nodes: Vec<String>, now: Time) {
        self.needed = (nodes, now);
    }

    pub fn looked(&mut self, look: &Look, began: Time) {
        self.unsettled.take_if(|since| look.waves.is_empty() && *since <= began);
        self.need(look.needed.clone(), began);
    }

    pub fn kept<'a>(
        &self,
        resolved: &ResolvedPolicy,
        fleet: &'a [StateNode],
        now: Time,
    ) -> Vec<&'a str> {
        if !resolved.provisions() || resolved.settings.rebalancing.is_none() {
            return Vec::new();
        }
        let own = || fleet.iter().filter(|node| resolved.policy.covers(node));
        let is_deciding = self.unsettled.is_some()
            && since(self.deciding, now) < DECIDING_TIME
            && own().count() <= MOST_NODES;
        let is_needed = |node: &StateNode| {
            self.needed.0.contains(&node.name) && since(self.needed.1, now) < LIFE
        };
        let is_kept = |node: &&StateNode| {
            let pool = resolved.pools.iter().find(|pool| Some(&*pool.name) == node.pool());
            let stays =
                |name: &String| own().any(|other| other.name == *name && other.takes_pods());
            if promised(node, now).iter().any(stays) {
                return true;
            }
            // Under WhenEmpty it removes only empty nodes, and those cost no restart.
            pool.filter(|pool| pool.replaces_underutilized && !node.pods.is_empty()).is_some_and(
                |pool| {
                    // A guard starts the NodePool's own wait anew, and a long one needs no help.
                    let is_hasty = pool.consolidate_after.is_some_and(|wait| wait < FALL_TIME);
                    (is_deciding && is_hasty) || is_needed(node)
                },
            )
        };
        own().filter(is_kept).map(|node| &*node.name).collect()
    }
}
