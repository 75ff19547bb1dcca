//! The pods that a reviewer buys nodes for, as its plans place them.

use std::collections::HashMap;

use spotwright_core::Catalog;
use spotwright_optimizer::{Market, NodeGroup, Placed, Pod, Request, RunningNode, Workload};

use crate::simulator::billing::Machines;

pub(super) struct Demand<'a> {
    catalog: Catalog<'a>,
    workloads: HashMap<&'a str, &'a Workload>,
    lowest_gpu_score: f64,
}

impl<'a> Demand<'a> {
    pub fn new(request: &'a Request, market: &'a Market) -> Self {
        let gpu_scores = market.instance_types.iter().filter_map(|t| Some(t.scores.gpu?.value));
        Self {
            catalog: Catalog::new(market),
            workloads: request.workloads.iter().map(|w| (w.id.as_str(), w)).collect(),
            lowest_gpu_score: gpu_scores.reduce(f64::min).unwrap_or(1.0),
        }
    }

    /// One node's work and GPU work in an hour, counted as in a plan's totals.
    pub fn work(&self, nodes: &NodeGroup) -> (f64, f64) {
        let gpu = self.catalog.instance_type(&nodes.instance_type).and_then(|t| t.scores.gpu);
        let gpu_score = gpu.map_or(self.lowest_gpu_score, |score| score.value);
        let (mut work, mut gpu_work) = (0.0, 0.0);
        for (workload, count) in self.on(&nodes.pods) {
            let (requests, count) = (&workload.pod.requests, f64::from(count));
            let cpu = if requests.cpu.0 == 0 { Pod::DEFAULT_CPU } else { requests.cpu };
            work += count * cpu.vcpus() * nodes.cpu_score;
            gpu_work += count * requests.gpus() as f64 * gpu_score;
        }
        (work, gpu_work)
    }

    /// Cuts `request` down to the pods of `lost`. The `rest` of the fleet counts towards caps, limits and spread.
    pub fn displaced(&self, mut request: Request, lost: &[NodeGroup], rest: &Machines) -> Request {
        let mut counts = HashMap::<&str, u32>::new();
        for (nodes, placed) in lost.iter().flat_map(|own| std::iter::repeat(own).zip(&own.pods)) {
            *counts.entry(&placed.workload).or_default() += placed.count * nodes.count;
        }
        for workload in &mut request.workloads {
            workload.count = counts.get(workload.id.as_str()).copied().unwrap_or(0);
        }
        request.workloads.retain(|workload| workload.count > 0);
        let each = rest.values().flat_map(|own| (0..own.nodes.count).map(|_| &own.nodes));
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
