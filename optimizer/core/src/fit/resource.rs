//! What pods use up on a node.

use std::collections::BTreeMap;

use crate::{Bytes, Millicores, Resources};

/// A resource that pods compete for. CPU and memory come first, as the solver expects.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resource {
    Cpu,
    Memory,
    Pods,
    Storage,
    Volumes,
    Extended(String),
}

impl Resource {
    /// What one pod with these requests takes, in order of resource and with no zero amounts.
    pub fn requested(requests: &Resources) -> impl Iterator<Item = (Self, u64)> {
        Self::amounts(requests, 1, requests.volumes.unwrap_or(0)).filter(|(_, amount)| *amount > 0)
    }

    fn amounts(of: &Resources, pods: u32, volumes: u32) -> impl Iterator<Item = (Self, u64)> {
        let standard = [
            (Self::Cpu, of.cpu.0),
            (Self::Memory, of.memory.0),
            (Self::Pods, pods.into()),
            (Self::Storage, of.ephemeral_storage.0),
            (Self::Volumes, volumes.into()),
        ];
        let extended = of.extended.iter().map(|(name, n)| (Self::Extended(name.clone()), *n));
        standard.into_iter().chain(extended)
    }

    /// What a message calls a request for `amount` of it.
    pub fn describe(&self, amount: u64) -> String {
        match self {
            Self::Cpu => format!("{} vCPUs", Millicores(amount).vcpus()),
            Self::Memory => format!("{:.2} GiB of memory", Bytes(amount).gib()),
            Self::Pods => "a pod beside the DaemonSets".into(),
            Self::Storage => format!(
                "{:.2} GiB of ephemeral-storage (a node class or --disk sets the disk's size)",
                Bytes(amount).gib()
            ),
            Self::Volumes => format!("{amount} attached volumes"),
            Self::Extended(name) => format!("{amount} {name}"),
        }
    }
}

/// What is still free on a node.
#[derive(Debug, Clone)]
pub struct FreeResources(BTreeMap<Resource, u64>);

impl FreeResources {
    pub fn new(allocatable: &Resources) -> Self {
        let slots = |limit: Option<u32>| limit.unwrap_or(u32::MAX);
        let (pods, volumes) = (slots(allocatable.pods), slots(allocatable.volumes));
        Self(Resource::amounts(allocatable, pods, volumes).collect())
    }

    pub fn get(&self, resource: &Resource) -> u64 {
        self.0.get(resource).copied().unwrap_or(0)
    }

    pub fn holds(&self, requests: &Resources) -> bool {
        Resource::requested(requests).all(|(resource, amount)| amount <= self.get(&resource))
    }

    pub fn take(&mut self, requests: &Resources) {
        for (resource, amount) in Resource::requested(requests) {
            self.0.entry(resource).and_modify(|free| *free = free.saturating_sub(amount));
        }
    }
}
