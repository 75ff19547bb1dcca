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
        let names = [Self::Cpu, Self::Memory, Self::Pods, Self::Storage, Self::Volumes];
        let extended = requests.extended.iter().map(|(name, n)| (Self::Extended(name.clone()), *n));
        names.into_iter().zip(taken_by(requests)).chain(extended).filter(|(_, amount)| *amount > 0)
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
pub struct FreeResources {
    /// In the order of [`Resource`].
    standard: [u64; 5],
    extended: BTreeMap<String, u64>,
}

impl FreeResources {
    pub fn new(allocatable: &Resources) -> Self {
        let slots = |limit: Option<u32>| limit.unwrap_or(u32::MAX);
        let standard = standard(allocatable, slots(allocatable.pods), slots(allocatable.volumes));
        Self { standard, extended: allocatable.extended.clone() }
    }

    pub fn get(&self, resource: &Resource) -> u64 {
        let [cpu, memory, pods, storage, volumes] = self.standard;
        match resource {
            Resource::Cpu => cpu,
            Resource::Memory => memory,
            Resource::Pods => pods,
            Resource::Storage => storage,
            Resource::Volumes => volumes,
            Resource::Extended(name) => self.extended.get(name).copied().unwrap_or(0),
        }
    }

    #[inline]
    pub fn holds(&self, requests: &Resources) -> bool {
        let has = |(name, amount): (&String, &u64)| amount <= self.extended.get(name).unwrap_or(&0);
        taken_by(requests).iter().zip(&self.standard).all(|(amount, free)| amount <= free)
            && requests.extended.iter().all(has)
    }

    #[inline]
    pub fn take(&mut self, requests: &Resources) {
        let less = |free: &mut u64, amount: u64| *free = free.saturating_sub(amount);
        self.standard.iter_mut().zip(taken_by(requests)).for_each(|(free, own)| less(free, own));
        for (name, amount) in &requests.extended {
            self.extended.get_mut(name).into_iter().for_each(|free| less(free, *amount));
        }
    }
}

fn standard(of: &Resources, pods: u32, volumes: u32) -> [u64; 5] {
    [of.cpu.0, of.memory.0, pods.into(), of.ephemeral_storage.0, volumes.into()]
}

fn taken_by(requests: &Resources) -> [u64; 5] {
    standard(requests, 1, requests.volumes.unwrap_or(0))
}
