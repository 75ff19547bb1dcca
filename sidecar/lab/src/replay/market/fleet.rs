//! The nodes that a strategy holds.

use std::collections::{BTreeMap, HashMap};

use spotwright_core::Catalog;
use spotwright_optimizer::{Market, NodeGroup, Placed, Pod, Request, RunningNode, Workload};

use crate::simulator::models::hazard::Hazard;

/// Identical nodes, launched on one day.
#[derive(Debug, Clone)]
pub(super) struct Launched {
    pub nodes: NodeGroup,
    /// The number of the day of their launch.
    pub since: u32,
    pub each: NodeLoad,
    /// `None` in a pool that has a recording.
    pub hazard: Option<Hazard>,
}

/// What one node carries. Work is an hour's, counted as in a plan's totals.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct NodeLoad {
    pub pods: f64,
    pub work: f64,
    pub gpu_work: f64,
}

impl Launched {
    pub fn count(&self) -> f64 {
        self.nodes.count.into()
    }

    /// Whether one of these can stand for one of `wanted` with no pod moving.
    pub fn serves_as(&self, wanted: &NodeGroup) -> bool {
        let own = &self.nodes;
        (&own.instance_type, &own.zone, own.capacity_type)
            == (&wanted.instance_type, &wanted.zone, wanted.capacity_type)
            && (&own.node_pool, &own.commitment, &own.pods)
                == (&wanted.node_pool, &wanted.commitment, &wanted.pods)
    }
}

/// The replay's pods, by workload.
pub(super) struct Demand<'a> {
    request: &'a Request,
    catalog: Catalog<'a>,
    workloads: HashMap<&'a str, &'a Workload>,
    lowest_gpu_score: f64,
}

impl<'a> Demand<'a> {
    pub fn new(request: &'a Request, market: &'a Market) -> Self {
        let gpu_scores = market.instance_types.iter().filter_map(|t| Some(t.scores.gpu?.value));
        Self {
            request,
            catalog: Catalog::new(market),
            workloads: request.workloads.iter().map(|w| (w.id.as_str(), w)).collect(),
            lowest_gpu_score: gpu_scores.reduce(f64::min).unwrap_or(1.0),
        }
    }

    pub fn load(&self, nodes: &NodeGroup) -> NodeLoad {
        let gpu = self.catalog.instance_type(&nodes.instance_type).and_then(|t| t.scores.gpu);
        let gpu_score = gpu.map_or(self.lowest_gpu_score, |score| score.value);
        let mut load = NodeLoad::default();
        for (workload, count) in self.on(&nodes.pods) {
            let (requests, count) = (&workload.pod.requests, f64::from(count));
            let cpu = if requests.cpu.0 == 0 { Pod::DEFAULT_CPU } else { requests.cpu };
            load.pods += count;
            load.work += count * cpu.vcpus() * nodes.cpu_score;
            load.gpu_work += count * requests.gpus() as f64 * gpu_score;
        }
        load
    }

    /// A request for the pods of `lost` alone. The rest of the fleet counts towards caps, limits and spread.
    pub fn displaced(&self, lost: &[NodeGroup], fleet: &[Launched]) -> Request {
        let mut counts = BTreeMap::<&str, u32>::new();
        for nodes in lost {
            for placed in &nodes.pods {
                *counts.entry(&placed.workload).or_default() += placed.count * nodes.count;
            }
        }
        let mut request = self.request.clone();
        for workload in &mut request.workloads {
            workload.count = counts.get(workload.id.as_str()).copied().unwrap_or(0);
        }
        request.workloads.retain(|workload| workload.count > 0);
        let each = fleet
            .iter()
            .flat_map(|launched| (0..launched.nodes.count).map(move |_| &launched.nodes));
        request.running_nodes.extend(each.enumerate().map(|(at, nodes)| self.running(at, nodes)));
        request
    }

    fn running(&self, number: usize, nodes: &NodeGroup) -> RunningNode {
        let mut node = RunningNode::default();
        node.name = format!("replayed-{number}");
        (node.labels, node.taints) = (nodes.labels.clone(), nodes.taints.clone());
        node.labels.insert(spotwright_optimizer::label::HOSTNAME.into(), node.name.clone());
        node.unschedulable = true;
        node.allocatable = nodes.allocatable.clone();
        let instance_type = self.catalog.instance_type(&nodes.instance_type);
        node.capacity = instance_type.map(|t| t.kubelet.capacity.clone()).unwrap_or_default();
        for (workload, count) in self.on(&nodes.pods) {
            let mut pods = workload.clone();
            pods.count = count;
            node.pods.push(pods);
        }
        node
    }

    fn on<'s>(&'s self, pods: &'s [Placed]) -> impl Iterator<Item = (&'s Workload, u32)> {
        pods.iter().filter_map(|on| Some((*self.workloads.get(on.workload.as_str())?, on.count)))
    }
}
