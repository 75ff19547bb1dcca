//! Puts live pods and nodes to the optimizer, and maps its answer back onto them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use spotwright_core::cluster::{ClusterSnapshot, LivePod, Phase, Pool, StateNode};
use spotwright_core::fit::may_run;
use spotwright_optimizer::{
    CapacityType, Error, Market, NodeGroup, NodePool, Placed, Plan, Request, Workload, label,
};

use crate::nodes::alternatives::PlannedNode;
use crate::nodes::context::ReconcileContext;
use crate::nodes::learning::OfferingHealth;
use crate::nodes::policy::LivePolicy;
use crate::nodes::resolved_policy::ResolvedPolicy;
use crate::nodes::spend::Spend;
use crate::nodes::view::PolicyPods;

pub type Pods = Vec<Arc<LivePod>>;

/// A plan, pod by pod.
#[derive(Debug)]
pub struct Assignment {
    pub request: Request,
    pub plan: Plan,
    /// For each new node, its index in `plan.nodes` and its pods.
    pub new_nodes: Vec<(usize, Pods)>,
    /// By node name.
    pub on_running: Vec<(String, Pods)>,
}

impl Assignment {
    pub fn nodes(&self) -> impl Iterator<Item = (&NodeGroup, &Pods)> {
        self.new_nodes.iter().filter_map(|(group, pods)| Some((self.plan.nodes.get(*group)?, pods)))
    }

    pub fn placed(&self) -> impl Iterator<Item = &Arc<LivePod>> {
        let on_new = self.new_nodes.iter().flat_map(|(_, pods)| pods);
        on_new.chain(self.on_running.iter().flat_map(|(_, pods)| pods))
    }
}

/// Plans for one policy, on the market as the cluster has found it to be.
pub struct Planner<'a> {
    pub context: &'a ReconcileContext<'a>,
    pub resolved: &'a ResolvedPolicy,
    pub market: Market,
    pub spot_share: Option<f64>,
}

/// One node of `group` once it is ready, with no name and no pods.
pub fn planned_node(group: &NodeGroup, cluster: &ClusterSnapshot) -> StateNode {
    let daemons = cluster.daemons().filter(|own| may_run(&own.pod, &group.labels, &group.taints));
    StateNode {
        phase: Phase::Initialized,
        labels: group.labels.clone().into(),
        taints: group.taints.clone(),
        capacity: group.allocatable.clone(),
        allocatable: group.allocatable.clone(),
        offering: Some(group.into()),
        daemons: Arc::new(daemons.cloned().collect()),
        ..StateNode::default()
    }
}

pub fn offering_health(
    context: &ReconcileContext,
    resolved: &ResolvedPolicy,
    fleet: &[StateNode],
) -> OfferingHealth {
    let (pools, half_life) = (&resolved.policy.node_pools, resolved.settings.half_life);
    OfferingHealth::of(context.history, fleet, context.catalog, pools, half_life, context.now)
}

impl<'a> Planner<'a> {
    pub fn new(
        context: &'a ReconcileContext<'a>,
        resolved: &'a ResolvedPolicy,
        fleet: &[StateNode],
    ) -> Self {
        let offering_health = offering_health(context, resolved, fleet);
        let mut market = context.catalog.market.clone();
        offering_health.apply(&mut market);
        name_zones(&mut market, context.cluster);
        // With nowhere else to go, keeping pods off spot would only leave them to Karpenter.
        let on_demand = resolved.settings.plan.capacity_types.contains(&CapacityType::OnDemand)
            && resolved.pools.iter().any(|pool| pool.allows("on-demand"));
        let spot_share = offering_health.spot_share.filter(|_| on_demand);
        Self { context, resolved, market, spot_share }
    }

    /// Plans within the policy's NodePools, and within what is left of its budgets.
    pub fn assign(
        &self,
        pods: &[Arc<LivePod>],
        fleet: &[StateNode],
        stop: &dyn Fn() -> bool,
    ) -> Result<Assignment, Error> {
        self.assign_with(pods, fleet, stop, |_| {})
    }

    /// Likewise, after a change to the policy.
    pub(super) fn assign_with(
        &self,
        pods: &[Arc<LivePod>],
        fleet: &[StateNode],
        stop: &dyn Fn() -> bool,
        change: impl FnOnce(&mut spotwright_optimizer::Policy),
    ) -> Result<Assignment, Error> {
        let (mut request, members) = self.request(pods, fleet);
        change(&mut request.policy);
        Spend::of(self.resolved, fleet, self.context.catalog).deduct_from(&mut request.policy);
        self.solve(request, members, stop)
    }

    /// The new nodes of `assignment`.
    pub(super) fn planned_nodes(
        &'a self,
        assignment: &'a Assignment,
    ) -> impl Iterator<Item = (&'a Arc<Pool>, PlannedNode<'a>)> {
        assignment.nodes().filter_map(move |(group, pods)| {
            let pool = self
                .resolved
                .pools
                .iter()
                .find(|pool| Some(&pool.name) == group.node_pool.as_ref())?;
            Some((pool, PlannedNode { planner: self, pool, group, pods }))
        })
    }

    /// Whether a plan for this many pods that run already could stand in for their nodes, whatever it saves.
    pub(super) fn is_sound(&self, assignment: &Assignment, pods: usize) -> bool {
        // After a storm, a new on-demand node would only be replaced again as pods return to spot.
        let is_stopgap = self.spot_share.is_some()
            && assignment
                .plan
                .nodes
                .iter()
                .any(|group| group.capacity_type == CapacityType::OnDemand);
        !(assignment.plan.over_budget || is_stopgap)
            && assignment.placed().count() == pods
            && !self.planned_nodes(assignment).any(|(_, node)| node.would_be_replaced())
    }

    /// The pods on the policy's nodes as if they had none, beside the nodes that are not the policy's.
    pub fn policy_pods(self, fleet: &[StateNode]) -> PolicyPods {
        let policy = &self.resolved.policy;
        let (own, others): (Vec<_>, Vec<_>) =
            fleet.iter().cloned().partition(|node| policy.covers(node));
        let pods = own.iter().flat_map(|node| node.all_pods());
        let pods: Pods = pods.filter(|pod| !pod.terminating).cloned().collect();
        let (mut request, _) = self.request(&pods, &others);
        // Karpenter would also use those of the policy's NodePools that we leave to it.
        request.node_pools.extend(self.other_pools(|pool| policy.names(&pool.name)));
        PolicyPods { policy: policy.name.clone(), market: self.market, request }
    }

    /// Drops the pods that Karpenter would send to a heavier NodePool that is not this policy's.
    pub fn without_others_pods(&self, mut pods: Pods, fleet: &[StateNode]) -> Result<Pods, Error> {
        let resolved = self.resolved;
        let lightest = resolved.pools.iter().map(|pool| pool.plan.weight).min();
        let heavier = self.other_pools(|pool| Some(pool.plan.weight) > lightest);
        if heavier.is_empty() {
            return Ok(pods);
        }
        let (mut request, members) = self.request(&pods, fleet);
        request.node_pools.extend(heavier);
        request.policy = spotwright_optimizer::Policy::default();
        request.policy.allow_burstable = true;
        request.policy.drop_safety_rules();
        // Only the choice of NodePool matters here, and the first plan found makes it.
        let sorted = self.solve(request, members, &|| true)?;
        let theirs: HashSet<_> = sorted
            .nodes()
            .filter(|(group, _)| group.node_pool.as_ref().is_some_and(|p| !resolved.uses(p)))
            .flat_map(|(_, pods)| pods.iter().map(|pod| &pod.uid))
            .collect();
        pods.retain(|pod| !theirs.contains(&pod.uid));
        Ok(pods)
    }

    /// `pods`, less those that `assignment` has no place for and another policy has.
    pub fn without_covered_elsewhere(
        &self,
        pods: &[Arc<LivePod>],
        assignment: &Assignment,
        fleet: &[StateNode],
    ) -> Pods {
        let placed: HashSet<_> = assignment.placed().map(|pod| &pod.uid).collect();
        let left: Pods = pods.iter().filter(|pod| !placed.contains(&pod.uid)).cloned().collect();
        let mut covered = HashSet::new();
        let is_other = |policy: &&Arc<LivePolicy>| policy.uid != self.resolved.policy.uid;
        for policy in self.context.policies.iter().filter(is_other).filter(|_| !left.is_empty()) {
            let pools = self.other_pools(|pool| policy.names(&pool.name));
            let (Ok(settings), false) = (&policy.settings, pools.is_empty()) else { continue };
            let (mut request, members) = self.request(&left, fleet);
            (request.node_pools, request.policy) = (pools, settings.plan.clone());
            request.policy.drop_safety_rules();
            // Any plan will do. An error is the other policy's to report.
            if let Ok(theirs) = self.solve(request, members, &|| true) {
                covered.extend(theirs.placed().map(|pod| pod.uid.clone()));
            }
        }
        pods.iter().filter(|pod| !covered.contains(&pod.uid)).cloned().collect()
    }

    /// NodePools that Karpenter launches from, and that this policy does not.
    fn other_pools(&self, select: impl Fn(&Pool) -> bool) -> Vec<NodePool> {
        let (cluster, resolved) = (self.context.cluster, self.resolved);
        (cluster.node_pools.iter())
            .filter(|pool| pool.unusable.is_none() && !resolved.uses(&pool.name) && select(pool))
            .map(|pool| pool.plan.clone())
            .collect()
    }

    fn request(
        &self,
        pods: &[Arc<LivePod>],
        fleet: &[StateNode],
    ) -> (Request, HashMap<String, Pods>) {
        let cluster = self.context.cluster;
        let (mut workloads, mut members) = (Vec::new(), HashMap::new());
        for (mut workload, pods) in cluster.workloads_of(pods) {
            self.limit_spot_share(&mut workload);
            members.insert(workload.id.clone(), pods);
            workloads.push(workload);
        }
        let mut request = cluster.request_for(workloads, fleet);
        request.node_pools = self.resolved.pools.iter().map(|pool| pool.plan.clone()).collect();
        request.policy = self.resolved.settings.plan.clone();
        (request, members)
    }

    /// After a storm, unless the pods require spot.
    fn limit_spot_share(&self, workload: &mut Workload) {
        let insists = workload
            .pod
            .required_on_node()
            .any(|r| r.key == label::CAPACITY_TYPE && !r.allows(Some("on-demand")));
        if let Some(share) = self.spot_share.filter(|_| !insists) {
            let own = &mut workload.pod.hardware.max_spot_share;
            *own = Some(own.map_or(share, |own| own.min(share)));
        }
    }

    fn solve(
        &self,
        mut request: Request,
        mut members: HashMap<String, Pods>,
        stop: &dyn Fn() -> bool,
    ) -> Result<Assignment, Error> {
        request.policy.overlays.clone_from(&self.resolved.settings.plan.overlays);
        let plan = spotwright_optimizer::plan(&self.market, &request, stop)?;
        let mut take = |placed: &[Placed]| -> Pods {
            let mut taken = Vec::new();
            for placed in placed {
                if let Some(left) = members.get_mut(&placed.workload) {
                    taken.extend(left.drain(left.len().saturating_sub(placed.count as usize)..));
                }
            }
            taken
        };
        let on_running =
            plan.on_running_nodes.iter().map(|on| (on.node.clone(), take(&on.pods))).collect();
        let mut new_nodes = Vec::new();
        for (index, group) in plan.nodes.iter().enumerate() {
            new_nodes.extend((0..group.count).map(|_| (index, take(&group.pods))));
        }
        Ok(Assignment { request, plan, new_nodes, on_running })
    }
}

/// Zone names differ between accounts. The cluster's nodes and subnets know this account's.
pub fn name_zones(market: &mut Market, cluster: &ClusterSnapshot) {
    let of_nodes = cluster.nodes.iter().filter_map(|node| market.zone_in(&node.labels));
    let of_subnets = cluster.zone_names.clone();
    market.zones = market.zones_named(of_nodes.chain(of_subnets).collect::<BTreeMap<_, _>>());
}
