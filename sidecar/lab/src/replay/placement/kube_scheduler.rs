//! A model of kube-scheduler's default profile, for equal nodes in one zone and pods with no affinity.
//!
//! It filters on requests and the pod limit, and adds up the three plugins that tell such nodes apart:
//! `NodeResourcesFit` (least allocated), `NodeResourcesBalancedAllocation` and `PodTopologySpread`
//! with its built-in constraint on host names. Each rounds as the real one does.

use fastrand::Rng;
use spotwright_control::placement::{EXTENDER_WEIGHT, Load};

const MOST_PODS: usize = 110;
const TOP_SCORE: i64 = 100;
const SPREAD_WEIGHT: i64 = 2;
const SPREAD_MAX_SKEW: f64 = 3.0;
/// An extender scores to 10, and a plugin to 100.
const EXTENDER_SCALE: i64 = 10;

/// What the scheduler knows of a node.
#[derive(Debug, Clone, Default)]
struct Node {
    requested: Load,
    /// The workload of each of its pods.
    pods: Vec<usize>,
}

pub(super) struct KubeScheduler {
    capacity: Load,
    nodes: Vec<Node>,
    /// For each workload, its pods on each node.
    replicas: Vec<Vec<u8>>,
    search_from: usize,
    ties: Rng,
}

impl KubeScheduler {
    pub fn new(nodes: usize, capacity: Load, workloads: usize, seed: u64) -> Self {
        Self {
            capacity,
            nodes: vec![Node::default(); nodes],
            replicas: vec![vec![0; nodes]; workloads],
            search_from: 0,
            ties: Rng::with_seed(seed),
        }
    }

    /// In a cluster of over 100 nodes, the search stops early and goes on from there for the next pod.
    pub fn feasible(&mut self, request: Load) -> Vec<usize> {
        // Sums of floats drift, and a pod must still fit where it has just been.
        let room = self.capacity * (1.0 + 1e-9) - request;
        let fits = |node: &Node| {
            node.pods.len() < MOST_PODS
                && node.requested.cpu <= room.cpu
                && node.requested.memory <= room.memory
        };
        let count = self.nodes.len();
        let enough = (count * 50_usize.saturating_sub(count / 125).max(5) / 100).max(100);
        let order = (self.search_from..count).chain(0..self.search_from);
        let found: Vec<_> = order.filter(|at| fits(&self.nodes[*at])).take(enough).collect();
        if let Some(last) = found.get(enough - 1) {
            self.search_from = last + 1;
        }
        found
    }

    /// As a share of the node.
    pub fn requested(&self, node: usize) -> Load {
        self.nodes[node].requested.share_of(self.capacity)
    }

    /// The best of `candidates`, each a node with its extender's score. Ties fall at random.
    pub fn choose(
        &mut self,
        workload: usize,
        request: Load,
        candidates: &[(usize, u8)],
    ) -> Option<usize> {
        let replicas = &self.replicas[workload];
        let weight = (candidates.len() as f64 + 2.0).ln();
        let crowding =
            |count: u8| (f64::from(count) * weight + SPREAD_MAX_SKEW - 1.0).round() as i64;
        let counts = candidates.iter().map(|(node, _)| replicas[*node]);
        let (least, most) = (crowding(counts.clone().min()?), crowding(counts.max()?));

        let (mut best, mut chosen, mut tied) = (i64::MIN, None, 0_u32);
        for &(node, extender) in candidates {
            let requested = (self.nodes[node].requested + request).share_of(self.capacity);
            let spread = TOP_SCORE * (most + least - crowding(replicas[node])) / most;
            let score = least_allocated(requested)
                + balanced_allocation(requested)
                + SPREAD_WEIGHT * spread
                + i64::from(extender) * EXTENDER_SCALE * EXTENDER_WEIGHT;
            if score > best {
                (best, tied) = (score, 0);
            }
            if score == best {
                tied += 1;
                if self.ties.u32(..tied) == 0 {
                    chosen = Some(node);
                }
            }
        }
        chosen
    }

    pub fn bind(&mut self, node: usize, workload: usize, request: Load) {
        self.nodes[node].requested += request;
        self.nodes[node].pods.push(workload);
        self.replicas[workload][node] += 1;
    }

    pub fn release(&mut self, node: usize, workload: usize, request: Load) {
        let Node { requested, pods } = &mut self.nodes[node];
        if let Some(at) = pods.iter().position(|other| *other == workload) {
            pods.swap_remove(at);
            *requested = *requested - request;
            self.replicas[workload][node] -= 1;
        }
    }

    /// Each node's load, given the use of one pod of each workload.
    pub fn loads(&self, uses: &[Load]) -> Vec<Load> {
        self.nodes.iter().map(|node| node.pods.iter().map(|pod| uses[*pod]).sum()).collect()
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
        let mut scheduler = KubeScheduler::new(2, load(8.0, 8.0), 3, 0);
        scheduler.bind(0, 0, load(1.0, 1.0));
        scheduler.bind(1, 1, load(4.0, 4.0));
        let both = [(0, 0), (1, 0)];
        assert_eq!(scheduler.choose(2, load(1.0, 1.0), &both), Some(0));
        assert_eq!(scheduler.choose(0, load(1.0, 1.0), &both), Some(1));
        assert_eq!(scheduler.feasible(load(5.0, 1.0)), [0]);
    }
}
