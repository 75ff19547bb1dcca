//! A model of kube-scheduler's default profile: which of the nodes that a pod fits are looked at, and which one wins.
//!
//! It adds up `NodeResourcesFit` (least allocated), `NodeResourcesBalancedAllocation`, `PodTopologySpread` with its
//! built-in constraint on host names, and an extender's score. Each rounds as the real one does.

use fastrand::Rng;
use spotwright_control::placement::{EXTENDER_WEIGHT, Load};

/// A whole node, with room for rounding.
const FULL: f64 = 1.0 + 1e-10;
const TOP_SCORE: i64 = 100;
const SPREAD_WEIGHT: i64 = 2;
const HOST_MAX_SKEW: f64 = 3.0;
/// An extender scores to 10, and a plugin to 100.
const EXTENDER_SCALE: i64 = 10;

/// A node whose rules admit the pod.
#[derive(Debug, Clone, Copy, Default)]
pub struct Candidate {
    pub node: usize,
    /// With the pod, as a share of the node.
    pub requested: Load,
    /// Its pods of the same workload.
    pub siblings: u32,
    pub extender: u8,
}

pub struct Scheduler {
    search_from: usize,
    ties: Rng,
}

impl Scheduler {
    pub fn new(seed: u64) -> Self {
        Self { search_from: 0, ties: Rng::with_seed(seed) }
    }

    /// The candidates that hold the pod's requests. Among over 100 nodes it stops early, and goes on from there for the next pod.
    pub fn search(
        &mut self,
        nodes: usize,
        at: impl Fn(usize) -> Option<Candidate>,
    ) -> Vec<Candidate> {
        let enough = (nodes * 50_usize.saturating_sub(nodes / 125).max(5) / 100).max(100);
        let fits = |own: &Candidate| own.requested.cpu <= FULL && own.requested.memory <= FULL;
        let (from, mut found) =
            (self.search_from.min(nodes), Vec::with_capacity(nodes.min(enough)));
        found.extend((from..nodes).chain(0..from).filter_map(at).filter(fits).take(enough));
        if let Some(last) = found.get(enough - 1) {
            self.search_from = last.node + 1;
        }
        found
    }

    /// The best candidate's node. Ties fall at random.
    pub fn choose(&mut self, candidates: &[Candidate]) -> Option<usize> {
        let weight = (candidates.len() as f64 + 2.0).ln();
        let crowding =
            |count: u32| (f64::from(count) * weight + HOST_MAX_SKEW - 1.0).round() as i64;
        let counts = candidates.iter().map(|own| own.siblings);
        let (least, most) = (crowding(counts.clone().min()?), crowding(counts.max()?));

        let (mut best, mut chosen, mut tied) = (i64::MIN, None, 0_u32);
        for own in candidates {
            let spread = TOP_SCORE * (most + least - crowding(own.siblings)) / most;
            let score = least_allocated(own.requested)
                + balanced_allocation(own.requested)
                + SPREAD_WEIGHT * spread
                + i64::from(own.extender) * EXTENDER_SCALE * EXTENDER_WEIGHT;
            if score > best {
                (best, tied) = (score, 0);
            }
            if score == best {
                tied += 1;
                if self.ties.u32(..tied) == 0 {
                    chosen = Some(own.node);
                }
            }
        }
        chosen
    }
}

fn least_allocated(requested: Load) -> i64 {
    let free = |share: f64| ((1.0 - share).max(0.0) * TOP_SCORE as f64) as i64;
    (free(requested.cpu) + free(requested.memory)) / 2
}

fn balanced_allocation(requested: Load) -> i64 {
    let deviation = (requested.cpu.min(1.0) - requested.memory.min(1.0)).abs() / 2.0;
    ((1.0 - deviation) * TOP_SCORE as f64) as i64
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(cpu: f64, memory: f64) -> Load {
        Load { cpu, memory, storage: 0.0 }
    }

    #[test]
    fn scores_requests_as_the_two_resource_plugins_do() {
        assert_eq!(least_allocated(load(0.75, 0.5)), 37);
        assert_eq!(balanced_allocation(load(0.75, 0.5)), 87);
    }

    #[test]
    fn prefers_the_emptier_node_unless_it_holds_a_replica() {
        // Of two nodes of eight, the first has one taken and the second four.
        let choose = |siblings: [u32; 2], request: Load| {
            let mut scheduler = Scheduler::new(0);
            let found = scheduler.search(2, |node| {
                let requested = (Load::all([1.0, 4.0][node]) + request) * 0.125;
                Some(Candidate { node, requested, siblings: siblings[node], ..Default::default() })
            });
            (found.len(), scheduler.choose(&found))
        };
        assert_eq!(choose([0, 0], load(1.0, 1.0)), (2, Some(0)));
        assert_eq!(choose([1, 0], load(1.0, 1.0)), (2, Some(1)));
        assert_eq!(choose([1, 0], load(5.0, 1.0)), (1, Some(0)));
    }
}
