//! A model of kube-scheduler's default profile, for equal nodes in one zone and pods with no affinity.
//!
//! It filters by the core's fit rule, and adds up the three plugins that tell such nodes apart:
//! `NodeResourcesFit` (least allocated), `NodeResourcesBalancedAllocation` and `PodTopologySpread`
//! with its built-in constraint on host names. Each rounds as the real one does.

use fastrand::Rng;
use spotwright_control::placement::{EXTENDER_WEIGHT, Load};
use spotwright_core::fit::FreeResources;
use spotwright_core::{Bytes, Millicores, Resources};

const MOST_PODS: u32 = 110;
/// A trace's CPU and memory may be in any unit, and fit is integer arithmetic. So a node counts as this many of each.
const UNITS_PER_NODE: f64 = 1e12;
const TOP_SCORE: i64 = 100;
const SPREAD_WEIGHT: i64 = 2;
const SPREAD_MAX_SKEW: f64 = 3.0;
/// An extender scores to 10, and a plugin to 100.
const EXTENDER_SCALE: i64 = 10;

/// What the scheduler knows of a node.
#[derive(Debug, Clone)]
struct Node {
    /// For filtering.
    free: FreeResources,
    /// For scoring, in the trace's units.
    requested: Load,
    /// The workload of each of its pods.
    pods: Vec<usize>,
}

pub(super) struct KubeScheduler {
    capacity: Load,
    allocatable: Resources,
    /// For each workload, what a pod requests, in the trace's units and in the node's.
    requests: Vec<(Load, Resources)>,
    nodes: Vec<Node>,
    /// For each workload, its pods on each node.
    replicas: Vec<Vec<u8>>,
    search_from: usize,
    ties: Rng,
}

impl KubeScheduler {
    pub fn new(nodes: usize, capacity: Load, requests: &[Load], seed: u64) -> Self {
        let resources = |share: Load| {
            let units = share * UNITS_PER_NODE;
            Resources::new(Millicores(units.cpu as u64), Bytes(units.memory as u64))
        };
        let mut allocatable = resources(Load::all(1.0));
        allocatable.pods = Some(MOST_PODS);
        let free = FreeResources::new(&allocatable);
        Self {
            capacity,
            allocatable,
            requests: requests.iter().map(|r| (*r, resources(r.share_of(capacity)))).collect(),
            nodes: vec![Node { free, requested: Load::ZERO, pods: Vec::new() }; nodes],
            replicas: vec![vec![0; nodes]; requests.len()],
            search_from: 0,
            ties: Rng::with_seed(seed),
        }
    }

    /// In a cluster of over 100 nodes, the search stops early and goes on from there for the next pod.
    pub fn feasible(&mut self, workload: usize) -> Vec<usize> {
        let fits = |at: &usize| self.nodes[*at].free.holds(&self.requests[workload].1);
        let count = self.nodes.len();
        let enough = (count * 50_usize.saturating_sub(count / 125).max(5) / 100).max(100);
        let order = (self.search_from..count).chain(0..self.search_from);
        let found: Vec<_> = order.filter(fits).take(enough).collect();
        if let Some(last) = found.get(enough - 1) {
            self.search_from = last + 1;
        }
        found
    }

    pub fn request(&self, workload: usize) -> Load {
        self.requests[workload].0
    }

    /// As a share of the node.
    pub fn requested(&self, node: usize) -> Load {
        self.nodes[node].requested.share_of(self.capacity)
    }

    /// The best of `candidates`, each a node with its extender's score. Ties fall at random.
    pub fn choose(&mut self, workload: usize, candidates: &[(usize, u8)]) -> Option<usize> {
        let (request, replicas) = (self.request(workload), &self.replicas[workload]);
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

    pub fn bind(&mut self, node: usize, workload: usize) {
        let (Node { free, requested, pods }, request) =
            (&mut self.nodes[node], &self.requests[workload]);
        *requested += request.0;
        free.take(&request.1);
        pods.push(workload);
        self.replicas[workload][node] += 1;
    }

    pub fn release(&mut self, node: usize, workload: usize) {
        let Node { free, requested, pods } = &mut self.nodes[node];
        if let Some(at) = pods.iter().position(|other| *other == workload) {
            pods.swap_remove(at);
            *requested = *requested - self.requests[workload].0;
            *free = FreeResources::new(&self.allocatable);
            pods.iter().for_each(|pod| free.take(&self.requests[*pod].1));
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
        let requests = [load(1.0, 1.0), load(4.0, 4.0), load(1.0, 1.0), load(5.0, 1.0)];
        let mut scheduler = KubeScheduler::new(2, load(8.0, 8.0), &requests, 0);
        scheduler.bind(0, 0);
        scheduler.bind(1, 1);
        let both = [(0, 0), (1, 0)];
        assert_eq!(scheduler.choose(2, &both), Some(0));
        assert_eq!(scheduler.choose(0, &both), Some(1));
        assert_eq!(scheduler.feasible(3), [0]);
    }
}
