use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Bytes, Millicores};

/// What a node has or a pod requests.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Resources {
    /// CPU.
    pub cpu: Millicores,
    /// Memory.
    pub memory: Bytes,
    /// Ephemeral storage.
    pub ephemeral_storage: Bytes,
    /// Pod slots of a node; `None` is no limit. Not read on a pod, which always takes one.
    pub pods: Option<u32>,
    /// Block volumes that a node can attach, where `None` is no limit, or that a pod mounts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volumes: Option<u32>,
    /// Everything else by its Kubernetes name, such as `nvidia.com/gpu` or `hugepages-2Mi`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub extended: BTreeMap<String, u64>,
}

impl Resources {
    /// The largest part that these requests take of a node's CPU, memory or GPUs.
    pub fn largest_share(&self, node: &Self) -> f64 {
        let parts =
            [(self.cpu.0, node.cpu.0), (self.memory.0, node.memory.0), (self.gpus(), node.gpus())];
        parts.into_iter().map(|(part, whole)| part as f64 / whole.max(1) as f64).fold(0.0, f64::max)
    }

    /// The largest share of this CPU, memory or GPUs that `requests` take together, up to 1.
    pub fn filled_by<'a>(&self, requests: impl IntoIterator<Item = &'a Self>) -> f64 {
        let (mut sum, mut gpus) = (Self::default(), 0u64);
        for own in requests {
            sum.grow(own);
            gpus = gpus.saturating_add(own.gpus());
        }
        sum.largest_share(self).max(gpus as f64 / self.gpus().max(1) as f64).min(1.0)
    }

    /// The resource that most GPU pods request.
    pub const NVIDIA_GPU: &'static str = "nvidia.com/gpu";

    /// CPU and memory only.
    pub fn new(cpu: Millicores, memory: Bytes) -> Self {
        Self { cpu, memory, ..Self::default() }
    }

    /// Adds the CPU and memory of `more`.
    pub fn grow(&mut self, more: &Self) {
        self.cpu.0 = self.cpu.0.saturating_add(more.cpu.0);
        self.memory.0 = self.memory.0.saturating_add(more.memory.0);
    }

    /// GPUs of any vendor.
    pub fn gpus(&self) -> u64 {
        let gpus = self.extended.iter().filter(|(name, _)| name.ends_with("/gpu"));
        gpus.fold(0, |sum, (_, count)| sum.saturating_add(*count))
    }

    pub fn extended(&self, name: &str) -> u64 {
        self.extended.get(name).copied().unwrap_or(0)
    }
}
