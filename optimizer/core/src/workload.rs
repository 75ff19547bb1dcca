//! Pods and their scheduling rules.

use super::{
    Bytes, Labels, Millicores, NodeSelector, PodSelector, Preference, Requirement, Resources,
    Speeds, Toleration,
};
use crate::fit::TopologyRule;

/// A number of identical pods.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Workload {
    /// `namespace/Kind/name`.
    pub id: String,
    /// How many pods.
    pub count: u32,
    /// What each of them is.
    pub pod: Pod,
    /// What turns faster nodes into fewer pods or fewer hours, if anything does. See [`Workload::elasticity`].
    pub elastic: Option<Elasticity>,
}

/// Why a workload's speed comes back as money, so that [`Objective::Auto`](crate::Objective::Auto) pays for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Elasticity {
    /// A HorizontalPodAutoscaler scales it on CPU.
    CpuAutoscaler,
    /// A PredictiveScaler scales it.
    PredictiveScaler,
    /// Its pods belong to a Job.
    Job,
    /// It has `spotwright.io/prefer`, or the policy has a preference.
    Preference,
    /// It was given as a number of pods, as with `--pods`.
    Given,
}

impl Elasticity {
    /// Its name in output.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::CpuAutoscaler => "cpu-autoscaler",
            Self::PredictiveScaler => "predictive-scaler",
            Self::Job => "job",
            Self::Preference => "preference",
            Self::Given => "given",
        }
    }
}

impl Workload {
    /// `count` pods in the namespace `default`, with no rules.
    pub fn new(id: impl Into<String>, count: u32, requests: Resources) -> Self {
        Self {
            id: id.into(),
            count,
            pod: Pod { namespace: "default".into(), requests, ..Pod::default() },
            elastic: None,
        }
    }

    /// Why it is elastic, if it is. `default` is the policy's preference.
    pub fn elasticity(&self, default: Preference) -> Option<Elasticity> {
        let prefers = self.pod.hardware.prefer.is_some() || default != Preference::default();
        self.elastic.or(prefers.then_some(Elasticity::Preference))
    }

    /// The id without the `#2` that tells apart replicas whose pods differ, as by their volumes' zones.
    pub fn owner(&self) -> &str {
        self.id.split_once('#').map_or(&self.id, |(owner, _)| owner)
    }

    /// The pods of all `workloads`.
    pub fn total<'a>(workloads: impl IntoIterator<Item = &'a Self>) -> u64 {
        workloads.into_iter().map(|workload| u64::from(workload.count)).sum()
    }
}

/// The parts of a pod that decide where it can run and what it gains there.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Pod {
    /// Its namespace.
    pub namespace: String,
    /// Its labels.
    pub labels: Labels,
    /// Effective requests: containers, init containers, sidecars and overhead together.
    pub requests: Resources,
    /// When not all pods can be placed, higher priorities come first.
    pub priority: i32,
    /// The node must match every one: `nodeSelector`, required node affinity, bound volumes.
    pub node_selectors: Vec<NodeSelector>,
    /// Preferred node affinity.
    pub preferred_nodes: Vec<PreferredNodes>,
    /// Tolerations.
    pub tolerations: Vec<Toleration>,
    /// Ports that it takes on the node.
    pub host_ports: Vec<HostPort>,
    /// Pods that it must run beside.
    pub affinity: Vec<PodAffinity>,
    /// Pods that it must stay away from.
    pub anti_affinity: Vec<PodAffinity>,
    /// Topology spread constraints.
    pub spread: Vec<Spread>,
    /// Its `spotwright.io/` annotations.
    pub hardware: Hardware,
}

impl Pod {
    /// CPU that a pod with no CPU and no memory request is planned with.
    pub const DEFAULT_CPU: Millicores = Millicores(100);
    /// Memory that such a pod is planned with.
    pub const DEFAULT_MEMORY: Bytes = Bytes::from_mib(128);

    pub fn has_no_requests(&self) -> bool {
        self.requests.cpu.0 == 0 && self.requests.memory.0 == 0
    }

    pub fn has_preferences(&self) -> bool {
        !self.preferred_nodes.is_empty() || TopologyRule::all_of(self).any(|rule| rule.preferred)
    }

    /// Leaves only the rules that are required.
    pub fn drop_preferences(&mut self) {
        self.preferred_nodes.clear();
        self.affinity.retain(|term| !term.preferred);
        self.anti_affinity.retain(|term| !term.preferred);
        self.spread.retain(|spread| !spread.preferred);
    }

    /// Its requests, or the defaults if it has none.
    pub fn planned_requests(&self) -> Resources {
        let mut requests = self.requests.clone();
        if self.has_no_requests() {
            (requests.cpu, requests.memory) = (Self::DEFAULT_CPU, Self::DEFAULT_MEMORY);
        }
        requests
    }

    pub fn is_selected_by(&self, selector: &PodSelector) -> bool {
        selector.matches(&self.namespace, &self.labels)
    }

    /// Whether it keeps other pods from taking `port` on its node.
    pub fn takes_port(&self, port: &HostPort) -> bool {
        self.host_ports.iter().any(|own| own.clashes_with(port))
    }

    pub fn required_on_node(&self) -> impl Iterator<Item = &Requirement> {
        self.node_selectors.iter().flat_map(|selector| selector.terms.iter().flatten())
    }

    /// Every node label that its rules read.
    pub fn node_label_keys(&self) -> impl Iterator<Item = &str> {
        let preferred = self.preferred_nodes.iter().flat_map(|term| &term.requirements);
        let selected = self.required_on_node().chain(preferred).map(|rule| rule.key.as_str());
        selected.chain(TopologyRule::all_of(self).map(|rule| rule.key))
    }
}

/// One term of preferred node affinity.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct PreferredNodes {
    /// Heavier terms are given up last.
    pub weight: i32,
    /// All must hold.
    pub requirements: Vec<Requirement>,
}

/// A port on the node.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct HostPort {
    /// The port number.
    pub port: u16,
    /// `TCP`, `UDP` or `SCTP`.
    pub protocol: String,
    /// `None` is every address.
    pub ip: Option<String>,
}

impl HostPort {
    pub fn clashes_with(&self, other: &Self) -> bool {
        self.port == other.port
            && self.protocol == other.protocol
            && (self.ip.is_none() || other.ip.is_none() || self.ip == other.ip)
    }
}

/// One term of pod affinity or anti-affinity.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct PodAffinity {
    /// The other pods.
    pub selector: PodSelector,
    /// The node label whose value defines "beside".
    pub topology_key: String,
    /// A preferred term is planned for, and given up if pods would otherwise have no place.
    pub preferred: bool,
}

/// One topology spread constraint.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Spread {
    /// The pods that are counted.
    pub selector: PodSelector,
    /// The node label whose values are the domains.
    pub topology_key: String,
    /// At least 1.
    pub max_skew: u32,
    /// With fewer domains than this, the emptiest counts as holding none.
    pub min_domains: Option<u32>,
    /// `whenUnsatisfiable: ScheduleAnyway`: planned for, and given up if pods would otherwise have no place.
    pub preferred: bool,
    /// `nodeAffinityPolicy: Ignore`.
    pub ignore_node_affinity: bool,
    /// `nodeTaintsPolicy: Honor`.
    pub honor_taints: bool,
}

/// What a pod asks of its hardware beyond requests.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Hardware {
    /// What counts as work. `None` takes the policy's preference.
    pub prefer: Option<Preference>,
    /// The name of a user's own benchmark, which stands in for the CPU score.
    pub score: Option<String>,
    /// Measured speeds on instance families, which replace the ratios of that score. A GPU pod's count for nothing.
    pub speed: Option<Speeds>,
    /// Least memory per GPU.
    pub min_gpu_memory: Option<Bytes>,
    /// An instance family. Nothing with a lower or unmeasured CPU score is used.
    pub min_cpu_score: Option<String>,
    /// Highest monthly risk, from 0 to 1. Pools of unknown risk are not used.
    pub max_interruption: Option<f64>,
    /// Largest share of the workload's pods on spot, from 0 to 1.
    pub max_spot_share: Option<f64>,
}
