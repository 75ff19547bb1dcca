//! A model of Karpenter's consolidation, after `pkg/controllers/disruption` of its v1.15.
//!
//! It makes one move at a time: it deletes the empty nodes, or else replaces as many nodes as it can by at most one,
//! or else tries each node alone. Nodes go in order of price over pods.

mod pass;

use std::collections::BTreeMap;
use std::time::Duration;

use spotwright_core::cluster::Phase;
use spotwright_core::time::{Time, since};

use self::pass::{Move, Pass, Resting};
use super::cluster::Cluster;

/// A pass that found nothing is made again no sooner, which only saves the simulation's time.
const PAUSE: Duration = Duration::from_mins(1);
/// For the same reason, a node whose move was worked out in vain rests for this long while it has the same pods.
const REST: Duration = Duration::from_mins(5);

pub(super) struct Consolidation {
    is_balanced: bool,
    /// The nodes that each booting node replaces.
    replacing: BTreeMap<String, Vec<String>>,
    /// Found in the last tick. It is made if it still holds.
    validating: Option<Vec<String>>,
    /// The state in which the last pass found nothing, and when.
    idle: (u64, Time),
    resting: Resting,
}

impl Consolidation {
    pub fn new(is_balanced: bool) -> Self {
        Self {
            is_balanced,
            replacing: BTreeMap::new(),
            validating: None,
            idle: (0, Time::MIN_UTC),
            resting: Resting::new(),
        }
    }

    pub fn run(&mut self, cluster: &mut Cluster) {
        self.finish_replacements(cluster);
        let is_due = cluster.changes != self.idle.0 && since(self.idle.1, cluster.now) >= PAUSE;
        let is_waiting = cluster
            .snapshot
            .node_pools
            .iter()
            .any(|pool| pool.consolidate_after.is_some_and(|wait| !wait.is_zero()));
        if !(self.validating.is_some()
            || is_due
            || (is_waiting && since(self.idle.1, cluster.now) >= REST))
        {
            return;
        }
        let validating = self.validating.take();
        if let Some(found) =
            validating.and_then(|names| Pass::new(cluster, self.is_balanced).validate(&names))
        {
            self.make(found, cluster);
        }
        self.resting.retain(|_, (_, at)| since(*at, cluster.now) < REST);
        let pass = Pass::new(cluster, self.is_balanced);
        self.validating = pass.find(&mut self.resting).map(|found| found.old);
        if self.validating.is_none() && !pass.is_short_of_budget() {
            self.idle = (cluster.changes, cluster.now);
        }
    }

    fn make(&mut self, Move { old, replacement }: Move, cluster: &mut Cluster) {
        let Some(offer) = replacement else {
            return old.iter().for_each(|name| cluster.delete(name));
        };
        set_phase(cluster, &old, Phase::Unschedulable);
        self.replacing.insert(cluster.launch(offer, None), old);
    }

    fn finish_replacements(&mut self, cluster: &mut Cluster) {
        self.replacing.retain(|new, old| {
            let phase = cluster.position(new).map(|at| cluster.fleet[at].phase);
            match phase {
                Some(Phase::InFlight) => return true,
                Some(Phase::Initialized) => old.iter().for_each(|name| cluster.delete(name)),
                _ => set_phase(cluster, old, Phase::Initialized),
            }
            false
        });
    }
}

fn set_phase(cluster: &mut Cluster, names: &[String], phase: Phase) {
    let nodes = cluster.fleet.iter_mut().filter(|node| names.contains(&node.name));
    nodes.filter(|node| node.phase != Phase::Deleting).for_each(|node| node.phase = phase);
}
