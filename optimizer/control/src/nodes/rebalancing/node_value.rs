//! What a running node costs and does, on the same scale as a plan.

use spotwright_core::cluster::{ClusterSnapshot, StateNode};
use spotwright_optimizer::{
    Hardware, Market, Objective, Overhead, Plan, Pod, Policy, Request, Workload,
};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct NodeValue {
    pub cost: f64,
    /// Risk-discounted, under each pod's preference. Where pods use GPUs, it is their GPU work.
    pub work: f64,
}

impl NodeValue {
    /// Of a plan for the most work per dollar.
    pub fn of(plan: &Plan) -> Self {
        let cost = plan.totals.cost.0;
        let work =
            if plan.demand.gpus > 0 { plan.totals.gpu_work } else { plan.objective_value * cost };
        Self { cost, work }
    }
}

/// Values nodes by planning their pods on a market that sells nothing else.
pub(super) struct Valuer<'a> {
    market: &'a Market,
    /// `market` with no offerings. It keeps every type, since one with no score takes the lowest.
    bare_market: Market,
    policy: Policy,
}

impl<'a> Valuer<'a> {
    pub fn new(market: &'a Market, settings: &Policy) -> Self {
        let mut bare_market = market.clone();
        bare_market
            .instance_types
            .iter_mut()
            .for_each(|instance_type| instance_type.offerings.clear());
        let mut policy = Policy::default();
        policy.objective = Objective::WorkPerDollar;
        policy.overhead = Overhead::None;
        policy.allow_burstable = true;
        policy.availability_weight = settings.availability_weight;
        policy.prefer = settings.prefer;
        policy.node_cost = settings.node_cost;
        policy.discounts = settings.discounts.clone();
        policy.overlays = settings.overlays.clone();
        Self { market, bare_market, policy }
    }

    /// `None` if the market does not know the node.
    ///
    /// Its pods count at the size that they would have after a move, so that regrowth is no gain in work.
    pub fn value(&mut self, node: &StateNode, cluster: &ClusterSnapshot) -> Option<NodeValue> {
        let key = node.offering.as_ref()?;
        let index = self.market.instance_types.iter().position(|t| t.name == key.instance_type)?;
        let instance_type = self.market.instance_types.get(index)?;
        let mut offerings = instance_type.offerings.iter();
        let mut offering =
            offerings.find(|o| o.zone == key.zone && o.capacity_type == key.capacity_type)?.clone();
        offering.cap = Some(1);

        let mut request = Request::default();
        request.policy = self.policy.clone();
        request.policy.architectures = vec![instance_type.arch.clone()];
        let label = |key: &str| node.labels.get(key).map(String::as_str);
        request.policy.overlays.retain(|overlay| overlay.selects(label));
        request.policy.overlays.iter_mut().for_each(|overlay| overlay.requirements.clear());
        let pods = node.pods.iter().map(|pod| cluster.successor(pod)).collect();
        let workloads = StateNode { pods, ..node.clone() }.running_node().pods;
        request.workloads = workloads.into_iter().enumerate().map(unbound).collect();
        self.bare_market.instance_types.get_mut(index)?.offerings.push(offering);
        let plan = spotwright_optimizer::plan(&self.bare_market, &request, &|| false);
        self.bare_market.instance_types.get_mut(index)?.offerings.clear();
        plan.ok().filter(|plan| plan.unplaced.is_empty()).map(|plan| NodeValue::of(&plan))
    }
}

/// The pods are there already, so only their requests and what they count as work matter.
fn unbound((index, workload): (usize, Workload)) -> Workload {
    let Pod { mut requests, hardware: Hardware { prefer, score, .. }, .. } = workload.pod;
    requests.volumes = None;
    let mut plain = Workload::new(format!("default/Pod/{index}"), workload.count, requests);
    (plain.pod.hardware.prefer, plain.pod.hardware.score) = (prefer, score);
    plain
}
