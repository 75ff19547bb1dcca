//! A day of rising and falling load: the yardstick for the controller and for the simulator.
//!
//! Thirty Deployments of 100m to 4 vCPUs with 1 to 8 GiB for each vCPU. A third have zone spread, and half a
//! PodDisruptionBudget of one. The NodePool allows amd64 c, m and r types, spot and on-demand.

use serde_json::{Value, json};
use spotwright_optimizer::label;

use crate::cluster::objects::{daemon_sets, deployment, node_pool, requirement, with_pod_spec};
use crate::merged;

/// The load, as a multiple of each Deployment's first size.
pub const LEVELS: [f64; 4] = [1.0, 2.5, 1.4, 0.6];

#[derive(Debug, Clone)]
pub struct Day {
    pub seed: u64,
    /// Whether the NodePool allows no node of over 32 vCPUs.
    pub small_nodes: bool,
    services: Vec<Service>,
}

#[derive(Debug, Clone)]
struct Service {
    name: String,
    replicas: u32,
    millicores: u64,
    mib: u64,
    is_spread: bool,
    has_budget: bool,
}

impl Day {
    /// Every third seed has small nodes.
    pub fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let service = |n: usize| {
            let millicores = [100, 250, 500, 1000, 2000, 4000][random.usize(..6)];
            Service {
                name: format!("service-{n:02}"),
                replicas: random.u32(2..=10),
                millicores,
                mib: millicores * [1, 2, 4, 8][random.usize(..4)] * 1024 / 1000,
                is_spread: n.is_multiple_of(3),
                has_budget: n.is_multiple_of(2),
            }
        };
        Self { seed, small_nodes: seed.is_multiple_of(3), services: (0..30).map(service).collect() }
    }

    /// With Karpenter's default settings for disruption.
    pub fn node_pool(&self) -> Value {
        Self::node_pool_of(self.small_nodes.then_some(32))
    }

    pub fn node_pool_of(most_vcpus: Option<u32>) -> Value {
        let mut requirements = vec![
            requirement(label::ARCH, "In", &["amd64"]),
            requirement(label::CAPACITY_TYPE, "In", &["spot", "on-demand"]),
            requirement("karpenter.k8s.aws/instance-category", "In", &["c", "m", "r"]),
        ];
        if let Some(most) = most_vcpus {
            requirements.push(requirement(
                "karpenter.k8s.aws/instance-cpu",
                "Lt",
                &[&(most + 1).to_string()],
            ));
        }
        let mut pool = node_pool("default", requirements.into());
        pool["spec"]["disruption"] = json!({"consolidateAfter": "0s"});
        pool
    }

    /// Each Deployment's name and size at `level`.
    pub fn replicas(&self, level: f64) -> impl Iterator<Item = (&str, u32)> {
        let size = move |own: &Service| (f64::from(own.replicas) * level).round().max(1.0) as u32;
        self.services.iter().map(move |service| (&*service.name, size(service)))
    }

    pub fn pods(&self, level: f64) -> u32 {
        self.replicas(level).map(|(_, replicas)| replicas).sum()
    }

    pub fn deployments(&self, level: f64) -> Vec<Value> {
        let object = |(service, (name, replicas)): (&Service, (&str, u32))| {
            let (cpu, memory) = (format!("{}m", service.millicores), format!("{}Mi", service.mib));
            let spread = json!({"maxSkew": 1, "topologyKey": label::ZONE, "whenUnsatisfiable": "DoNotSchedule",
                "labelSelector": {"matchLabels": {"app": name}}});
            let spread = Vec::from_iter(service.is_spread.then_some(spread));
            let spec = json!({"topologySpreadConstraints": spread});
            with_pod_spec(deployment(name, replicas, &cpu, &memory), spec)
        };
        self.services.iter().zip(self.replicas(level)).map(object).collect()
    }

    pub fn disruption_budgets(&self) -> Vec<Value> {
        let budget = |Service { name, .. }: &Service| {
            json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": name},
                "spec": {"maxUnavailable": 1, "selector": {"matchLabels": {"app": name}}}})
        };
        self.services.iter().filter(|service| service.has_budget).map(budget).collect()
    }

    /// All its objects at `level`, as one list.
    pub fn manifests(&self, level: f64) -> Value {
        let objects = [self.deployments(level), self.disruption_budgets(), daemon_sets().into()];
        let items = [objects.concat(), vec![self.node_pool()]].concat();
        merged(json!({"apiVersion": "v1", "kind": "List"}), json!({"items": items}))
    }
}
