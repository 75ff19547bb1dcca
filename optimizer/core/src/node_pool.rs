//! NodePools, and nodes that already run.

use std::collections::{BTreeMap, BTreeSet};

use super::{Bytes, Labels, Millicores, NodeSelector, Requirement, Resources, Taint, Workload};

/// A Karpenter NodePool with its node class.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct NodePool {
    /// Its name.
    pub name: String,
    /// A pod uses a lighter pool only when no heavier one has a place for it.
    pub weight: i32,
    /// Labels of the template.
    pub labels: Labels,
    /// Requirements of the template.
    pub requirements: Vec<Requirement>,
    /// Taints of the template, without startup taints.
    pub taints: Vec<Taint>,
    /// The most that its nodes may add up to, running ones included.
    pub limits: Limits,
    /// Settings that change which types can launch, and their allocatable resources.
    pub node_class: NodeClass,
}

impl NodePool {
    /// Every node label that its template sets or constrains.
    pub fn label_keys(&self) -> impl Iterator<Item = &str> {
        self.labels.keys().chain(self.requirements.iter().map(|rule| &rule.key)).map(String::as_str)
    }
}

/// Bounds on the summed capacity of a NodePool's nodes.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// CPU.
    pub cpu: Option<Millicores>,
    /// Memory.
    pub memory: Option<Bytes>,
    /// Number of nodes.
    pub nodes: Option<u64>,
    /// Extended resources by name.
    pub extended: BTreeMap<String, u64>,
}

/// What a node class and the cluster's own settings make of a machine. `None` keeps the instance type's default.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct NodeClass {
    /// `kubelet.maxPods`.
    pub max_pods: Option<u32>,
    /// `kubelet.podsPerCore`.
    pub pods_per_core: Option<u32>,
    /// `kubelet.kubeReserved`.
    pub kube_reserved: Reservation,
    /// `kubelet.systemReserved`.
    pub system_reserved: Reservation,
    /// `memory.available` of `kubelet.evictionHard`.
    pub eviction_memory: Option<Threshold>,
    /// `nodefs.available` of `kubelet.evictionHard`.
    pub eviction_storage: Option<Threshold>,
    /// Size of the volume that holds pods' ephemeral storage.
    pub disk: Option<Bytes>,
    /// `instanceStorePolicy: RAID0`: local disks, where a type has them, hold ephemeral storage.
    pub use_local_disk: bool,
    /// True when the image reserves memory for the type's default pod slots, whatever `max_pods` is.
    pub reserve_for_default_pods: bool,
    /// Local disks hold ephemeral storage where they are larger than `disk`.
    pub use_larger_local_disk: bool,
    /// The node's own block volumes. `None` is one.
    pub block_devices: Option<u32>,
    /// Network interfaces that give pods no addresses.
    pub reserved_interfaces: u32,
    /// True when each pod needs an address of an interface, so that `max_pods` cannot raise the type's default.
    pub limited_by_addresses: bool,
    /// A bound on the pod slots that the other settings give.
    pub pod_ceiling: Option<u32>,
    /// The share of memory that the virtual machine takes, from 0 to 1.
    pub memory_overhead: Option<f64>,
    /// A node can launch only if it matches every one, as for its image's architecture.
    pub launchable: Vec<NodeSelector>,
    /// A type can launch only if it has all these [features](super::InstanceType::features).
    pub features: BTreeSet<String>,
    /// EKS Auto Mode: hardware labels are under `eks.amazonaws.com`, and networking runs outside pods.
    pub auto_mode: bool,
}

/// Resources that the kubelet holds back.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reservation {
    /// CPU.
    pub cpu: Option<Millicores>,
    /// Memory.
    pub memory: Option<Bytes>,
    /// Ephemeral storage.
    pub ephemeral_storage: Option<Bytes>,
}

/// An eviction threshold.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Threshold {
    /// A fixed amount.
    Bytes(Bytes),
    /// A share of capacity, from 0 to 1.
    Share(f64),
}

/// A node that runs, or has been claimed and is on its way.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct RunningNode {
    /// Its name. Must be unique.
    pub name: String,
    /// Its labels, which also tell its type, zone, capacity type and NodePool.
    pub labels: Labels,
    /// Its taints.
    pub taints: Vec<Taint>,
    /// True when it takes no new pods. It still uses up caps and limits.
    pub unschedulable: bool,
    /// True when a plan may delete it and move its pods. Otherwise it is pinned, as is one that the market does not price.
    pub movable: bool,
    /// Its capacity, which counts against NodePool limits.
    pub capacity: Resources,
    /// Its allocatable resources.
    pub allocatable: Resources,
    /// Pods bound to it, other than those of DaemonSets, under the ids of their workloads.
    pub pods: Vec<Workload>,
    /// DaemonSet and static pods that it runs or will run. They take resources but no part of a pool's share.
    pub daemons: Vec<Workload>,
}

impl RunningNode {
    /// Its pods and its daemons.
    pub fn residents(&self) -> impl Iterator<Item = &Workload> {
        self.pods.iter().chain(&self.daemons)
    }
}
