//! A model of kube-scheduler's default profile: which of the nodes that a pod fits are looked at, and which one wins.
//!
//! It adds up `NodeResourcesFit` (least allocated), `NodeResourcesBalancedAllocation`, `PodTopologySpread` with its
//! built-in constraint on host names, and an extender's score. Each rounds as the real one does.

use fastrand::Rng;
use spotwright_control::placement::{EXTENDER_WEIGHT, Load};

const TOP_SCORE: i64 = 100;
const SPREAD_WEIGHT: i64 = 2;
const HOST_MAX_SKEW: f64 = 3.0;
/// An extender scores to 10, and a plugin to 100.
const EXTENDER_SCALE: i64 = 10;

/// A node that the pod fits.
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

    /// In a cluster of over 100 nodes, the search stops early and goes on from there for the next pod.
    pub fn search(
        &mut self,
        nodes: usize,
        fit: impl FnMut(usize) -> Option<Candidate>,
    ) -> Vec<Candidate> {
        let enough = (nodes * 50_usize.saturating_sub(nodes / 125).max(5) / 100).max(100);
        let (from, mut found) =
            (self.search_from.min(nodes), Vec::with_capacity(nodes.min(enough)));
        found.extend((from..nodes).chain(0..from).filter_map(fit).take(enough));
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
        let choose = |siblings| {
            let emptier =
                Candidate { requested: load(0.25, 0.25), siblings, ..Candidate::default() };
            let fuller =
                Candidate { node: 1, requested: load(0.625, 0.625), ..Candidate::default() };
            Scheduler::new(0).choose(&[emptier, fuller])
        };
        assert_eq!([0, 1].map(choose), [Some(0), Some(1)]);
    }
}
