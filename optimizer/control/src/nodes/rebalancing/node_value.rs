//! What a node costs and what its pods do there, on one scale for running and planned nodes.
//!
//! A plan's own objective value is no such scale, since under `auto` it depends on the request's other pods.

use std::collections::BTreeMap;
use std::sync::Arc;

use spotwright_core::OfferingKey;
use spotwright_core::cluster::{ClusterSnapshot, LivePod, StateNode};
use spotwright_optimizer::{
    Elasticity, Hardware, InstanceType, Labels, Market, Objective, Offering, Overhead, Pod, Policy,
    Request, Workload,
};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct NodeValue {
    pub cost: f64,
    /// The part of the cost that falls on the pods whose speed counts.
    pub speed_cost: f64,
    /// The work of those pods: risk-discounted, under each one's preference. On a node with GPU pods it is their GPU work.
    pub work: f64,
}

/// Values nodes by planning their pods on a market that sells nothing else.
pub(super) struct Valuer<'a> {
    market: &'a Market,
    cluster: &'a ClusterSnapshot,
    /// `market` with no offerings. It keeps every type, since one with no score takes the lowest.
    bare_market: Market,
    /// The SpotPolicy's own.
    objective: Objective,
    policy: Policy,
}

impl<'a> Valuer<'a> {
    pub fn new(market: &'a Market, cluster: &'a ClusterSnapshot, settings: &Policy) -> Self {
        let mut bare_market = market.clone();
        bare_market
            .instance_types
            .iter_mut()
            .for_each(|instance_type| instance_type.offerings.clear());
        let mut policy = Policy::default();
        policy.drop_safety_rules();
        // With only elastic pods in a request, `auto` is work per dollar too, under its own weight for risk.
        if settings.objective != Objective::Auto {
            policy.objective = Objective::WorkPerDollar;
        }
        policy.overhead = Overhead::None;
        (policy.allow_burstable, policy.omits_what_ifs) = (true, true);
        policy.availability_weight = settings.availability_weight;
        policy.prefer = settings.prefer;
        policy.node_cost = settings.node_cost;
        policy.discounts = settings.discounts.clone();
        policy.overlays = settings.overlays.clone();
        Self { market, cluster, bare_market, objective: settings.objective, policy }
    }

    /// `None` if the market does not know the node.
    ///
    /// Its pods count at the size that they would have after a move, so that regrowth is no gain in work.
    pub fn value(&mut self, node: &StateNode) -> Option<NodeValue> {
        let (key, on_gpus) = (node.offering.as_ref()?, uses_gpus(node));
        let (.., offering) = self.find(key)?;
        let label = |key: &str| node.labels.get(key).map(String::as_str);
        let cost = self.policy.price_of_node(&key.instance_type, offering, label).0;

        let pods: Vec<_> = node.pods.iter().map(|pod| self.cluster.successor(pod)).collect();
        let (elastic, fixed) = self.split(&pods, on_gpus);
        let room = |workloads: &[Workload]| -> f64 {
            let each = |pods: &Workload| pods.pod.requests.largest_share(&node.allocatable);
            // A pod that requests nothing still takes a slot.
            workloads.iter().map(|pods| each(pods).max(1e-6) * f64::from(pods.count)).sum()
        };
        let speed_cost =
            cost * room(&elastic) / (room(&elastic) + room(&fixed)).max(f64::MIN_POSITIVE);

        let work = self.plan_work(key, &node.labels, elastic)?;
        Some(NodeValue { cost, speed_cost, work })
    }

    /// As [`NodeValue::work`], for `pods` on a node of this offering with these labels.
    pub fn work(
        &mut self,
        key: &OfferingKey,
        labels: &Labels,
        pods: &[Arc<LivePod>],
        on_gpus: bool,
    ) -> Option<f64> {
        self.plan_work(key, labels, self.split(pods, on_gpus).0)
    }

    /// Whether the speed of any of the node's pods counts.
    pub fn counts_speed(&self, node: &StateNode) -> bool {
        self.counted_amount(&node.pods, uses_gpus(node)) > 0.0
    }

    /// The vCPUs, or the GPUs, of those of `pods` whose speed counts.
    pub fn counted_amount(&self, pods: &[Arc<LivePod>], on_gpus: bool) -> f64 {
        amount(&self.split(pods, on_gpus).0)
    }

    /// The pods whose speed the objective pays for, and the rest. Beside GPU pods, others are in neither.
    fn split(&self, pods: &[Arc<LivePod>], on_gpus: bool) -> (Vec<Workload>, Vec<Workload>) {
        let mut alike = BTreeMap::new();
        for pod in pods.iter().filter(|pod| has_gpus(pod) == on_gpus) {
            let key = (&pod.workload, pod.shape_id);
            alike.entry(key).or_insert_with(|| pod.as_workload(0)).count += 1;
        }
        alike.into_values().partition(|workload| match self.objective {
            Objective::Cost => false,
            Objective::Auto => {
                let preference = workload.elasticity(self.policy.prefer);
                self.cluster.elasticity(workload).or(preference).is_some()
            }
            _ => true,
        })
    }

    /// The offering, with its type and that type's index.
    fn find(&self, key: &OfferingKey) -> Option<(usize, &'a InstanceType, &'a Offering)> {
        let mut types = self.market.instance_types.iter().enumerate();
        let (index, instance_type) = types.find(|(_, own)| own.name == key.instance_type)?;
        let mut offerings = instance_type.offerings.iter();
        let offering =
            offerings.find(|o| o.zone == key.zone && o.capacity_type == key.capacity_type)?;
        Some((index, instance_type, offering))
    }

    fn plan_work(
        &mut self,
        key: &OfferingKey,
        labels: &Labels,
        workloads: Vec<Workload>,
    ) -> Option<f64> {
        if workloads.is_empty() {
            return Some(0.0);
        }
        let (index, instance_type, offering) = self.find(key)?;
        let mut offering = offering.clone();
        offering.cap = Some(1);

        let mut request = Request::default();
        request.policy = self.policy.clone();
        request.policy.architectures = vec![instance_type.arch.clone()];
        let label = |key: &str| labels.get(key).map(String::as_str);
        request.policy.overlays.retain(|overlay| overlay.selects(label));
        request.policy.overlays.iter_mut().for_each(|overlay| overlay.requirements.clear());
        request.workloads = workloads.into_iter().enumerate().map(unbound).collect();
        self.bare_market.instance_types.get_mut(index)?.offerings.push(offering);
        let plan = spotwright_optimizer::plan(&self.bare_market, &request, &|| false);
        self.bare_market.instance_types.get_mut(index)?.offerings.clear();
        let plan = plan.ok().filter(|plan| plan.unplaced.is_empty())?;
        let totals = &plan.totals;
        Some(if plan.demand.gpus > 0 {
            totals.gpu_work
        } else {
            plan.objective_value * totals.cost.0
        })
    }
}

pub(super) fn uses_gpus(node: &StateNode) -> bool {
    node.pods.iter().any(|pod| has_gpus(pod))
}

fn has_gpus(pod: &LivePod) -> bool {
    pod.shape.requests.gpus() > 0
}

/// What scores are multiplied by: the GPUs of pods that have any, and the vCPUs of others.
fn amount(workloads: &[Workload]) -> f64 {
    let each = |Pod { requests, .. }: &Pod| match (requests.gpus(), requests.cpu.0) {
        (0, 0) => Pod::DEFAULT_CPU.vcpus(),
        (0, _) => requests.cpu.vcpus(),
        (gpus, _) => gpus as f64,
    };
    workloads.iter().map(|pods| each(&pods.pod) * f64::from(pods.count)).sum()
}

/// The pods are there already, so only their requests and what they count as work matter.
fn unbound((index, workload): (usize, Workload)) -> Workload {
    let Pod { mut requests, hardware: Hardware { prefer, score, speed, .. }, .. } = workload.pod;
    requests.volumes = None;
    let mut plain = Workload::new(format!("default/Pod/{index}"), workload.count, requests);
    (plain.pod.hardware.prefer, plain.pod.hardware.score) = (prefer, score);
    plain.pod.hardware.speed = speed;
    plain.elastic = Some(Elasticity::Given);
    plain
}
