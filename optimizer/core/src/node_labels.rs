//! The labels of a new node that depend on more than its type: those of EKS Auto Mode, and those gained after launch.

use std::collections::{BTreeMap, BTreeSet};

use crate::{InstanceType, Labels, NodePool, Request, Resources, label};

const KARPENTER_HARDWARE: &str = "karpenter.k8s.aws/instance-";
pub const AUTO_MODE_HARDWARE: &str = "eks.amazonaws.com/instance-";

/// Karpenter sets these to `true` on every node as it starts.
const ON_EVERY_NODE: [&str; 2] = ["karpenter.sh/initialized", "karpenter.sh/registered"];
/// NVIDIA's GPU operator and Node Feature Discovery set these to `true` where they find an NVIDIA GPU.
const ON_NVIDIA_NODES: [&str; 11] = [
    "feature.node.kubernetes.io/pci-0302_10de.present",
    "feature.node.kubernetes.io/pci-10de.present",
    "nvidia.com/gpu.deploy.container-toolkit",
    "nvidia.com/gpu.deploy.dcgm",
    "nvidia.com/gpu.deploy.dcgm-exporter",
    "nvidia.com/gpu.deploy.device-plugin",
    "nvidia.com/gpu.deploy.driver",
    "nvidia.com/gpu.deploy.gpu-feature-discovery",
    "nvidia.com/gpu.deploy.node-status-exporter",
    "nvidia.com/gpu.deploy.operator-validator",
    "nvidia.com/gpu.present",
];

impl InstanceType {
    /// Its label `key` on a node of `pool`. With no NodePool, Auto Mode's name for a label works too.
    pub fn label_in(&self, pool: Option<&NodePool>, key: &str) -> Option<&str> {
        let auto_mode = pool.map(|pool| pool.node_class.auto_mode);
        let value = match key.strip_prefix(AUTO_MODE_HARDWARE) {
            Some(name) if auto_mode != Some(false) => {
                self.labels.get(&format!("{KARPENTER_HARDWARE}{name}"))
            }
            _ if auto_mode == Some(true) && key.starts_with(KARPENTER_HARDWARE) => None,
            _ => self.labels.get(key),
        };
        value.map(String::as_str)
    }

    /// All its labels on a node of `pool`.
    pub fn labels_in(&self, pool: Option<&NodePool>) -> Labels {
        if !pool.is_some_and(|pool| pool.node_class.auto_mode) {
            return self.labels.clone();
        }
        let renamed = |key: &String| key.replacen(KARPENTER_HARDWARE, AUTO_MODE_HARDWARE, 1);
        self.labels.iter().map(|(key, value)| (renamed(key), value.clone())).collect()
    }
}

/// Labels that nodes gain once they run. Karpenter launches no node for a pod that needs one, but DaemonSets follow them.
#[derive(Debug, Clone, Default)]
pub struct LateLabels {
    /// By NodePool, the labels that most of its running nodes have.
    usual: BTreeMap<String, Labels>,
}

impl LateLabels {
    /// Learns the usual values of `keys` from the labels of running nodes.
    pub fn learn<'a>(nodes: impl Iterator<Item = &'a Labels>, keys: &BTreeSet<&str>) -> Self {
        let mut by_pool: BTreeMap<&String, Vec<&Labels>> = BTreeMap::new();
        for (pool, labels) in
            nodes.filter_map(|labels| Some((labels.get(label::NODE_POOL)?, labels)))
        {
            by_pool.entry(pool).or_default().push(labels);
        }
        let usual_in = |nodes: &[&Labels]| {
            let mut counts: BTreeMap<_, usize> = BTreeMap::new();
            for pair in nodes.iter().flat_map(|n| keys.iter().filter_map(|k| n.get_key_value(*k))) {
                *counts.entry(pair).or_default() += 1;
            }
            let usual = counts.into_iter().filter(|(_, count)| 2 * count > nodes.len());
            usual.map(|((key, value), _)| (key.clone(), value.clone())).collect()
        };
        let usual = by_pool.into_iter().map(|(pool, nodes)| (pool.clone(), usual_in(&nodes)));
        Self { usual: usual.collect() }
    }

    /// For the labels that the request's DaemonSets select by.
    pub fn of(request: &Request) -> Self {
        let rules = request.daemon_sets.iter().flat_map(|daemon| daemon.pod.required_on_node());
        let keys = rules.map(|rule| rule.key.as_str()).collect();
        Self::learn(request.running_nodes.iter().map(|node| &node.labels), &keys)
    }

    /// The value that a new node of `pool` with this `capacity` will gain for `key`.
    pub fn get(&self, pool: Option<&str>, capacity: &Resources, key: &str) -> Option<&str> {
        if ON_NVIDIA_NODES.contains(&key) {
            return (capacity.extended(Resources::NVIDIA_GPU) > 0).then_some("true");
        }
        if ON_EVERY_NODE.contains(&key) {
            return Some("true");
        }
        // A label of the hardware is there from the start, or never.
        let learned = self.usual.get(pool?)?.get(key).filter(|_| !key.contains("/instance-"));
        learned.map(String::as_str)
    }
}
