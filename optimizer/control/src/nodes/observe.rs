//! The cluster as the controller posts it for the agents and the dashboard.

use std::sync::Arc;
use std::time::Duration;

use spotwright_core::cluster::StateNode;
use spotwright_core::time::{Time, since};
use spotwright_optimizer::{Policy, label};

use crate::nodes::context::ReconcileContext;
use crate::nodes::planner::{Planner, offering_health};
use crate::nodes::resolved_policy::{ResolvedPolicy, resolve_policies};
use crate::nodes::view::{FleetView, NodeView, PolicyPods, PolicyView};

/// The context's market must be without the risk agent's advice, or the agent would read its own advice back as a fact.
pub fn view(
    context: &ReconcileContext,
    fleet: &[StateNode],
    policies: &[ResolvedPolicy],
    demands: &mut PolicyPodsCache,
) -> FleetView {
    let learned: Vec<_> =
        policies.iter().map(|s| offering_health(context, s, fleet).risks).collect();
    let list_prices = Policy::default();
    let node = |state: &StateNode| {
        let at = policies.iter().position(|resolved| resolved.policy.covers(state));
        let (resolved, key) = (at.and_then(|at| policies.get(at)), state.offering.as_ref());
        let offering = key.and_then(|key| context.catalog.offering(key));
        let name = state.labels.get(label::INSTANCE_TYPE);
        let instance_type = name.and_then(|name| context.catalog.instance_type(name));
        let policy = resolved.map_or(&list_prices, |resolved| &resolved.settings.plan);
        let learned = || learned.get(at?)?.get(key?).copied();
        NodeView {
            state: state.clone(),
            policy: resolved.map(|resolved| resolved.policy.name.clone()),
            claimed_by_spotwright: state.is_ours(),
            pool: key.cloned(),
            price: context.catalog.price(&state.labels, policy).map(|price| price.hourly),
            cpu_score: instance_type.and_then(|t| t.scores.cpu).map(|score| score.value),
            monthly_risk: learned().or(offering.map(|offering| offering.planned_risk())),
        }
    };
    let pods = context.cluster.pods.iter();
    FleetView {
        at: context.now,
        nodes: fleet.iter().filter(|node| !node.is_ahead_of_its_claim()).map(node).collect(),
        waiting_pods: pods.filter(|pod| pod.unschedulable_since.is_some()).count(),
        reference_cpu_score: context.catalog.market.reference.cpu.map(|score| score.value),
        demands: demands.get(context, fleet, policies),
        policies: policy_views(context, policies),
    }
}

fn policy_views(context: &ReconcileContext, able: &[ResolvedPolicy]) -> Vec<PolicyView> {
    let view = |resolved: &ResolvedPolicy| PolicyView {
        name: resolved.policy.name.clone(),
        blocker: resolved.blocker.clone(),
        rebalances: resolved.settings.rebalancing.is_some(),
    };
    let unable = (able.len() < context.policies.len()).then(|| resolve_policies(context, None).1);
    let unable = unable.into_iter().flatten().map(|(policy, blocker)| PolicyView {
        name: policy.name.clone(),
        blocker: Some(blocker),
        rebalances: false,
    });
    able.iter().map(view).chain(unable).collect()
}

/// Each policy's running pods as a request. Making them takes a pass over every pod, so they are kept for a while.
#[derive(Default)]
pub struct PolicyPodsCache {
    latest: Arc<Vec<PolicyPods>>,
    /// When they were made, and a hash of the pods then.
    made: Option<(Time, u64)>,
}

impl PolicyPodsCache {
    /// After a change of the pods.
    const SOONEST: Duration = Duration::from_secs(3);
    /// Prices and NodePools change too.
    const LATEST: Duration = Duration::from_mins(1);

    fn get(
        &mut self,
        context: &ReconcileContext,
        fleet: &[StateNode],
        policies: &[ResolvedPolicy],
    ) -> Arc<Vec<PolicyPods>> {
        let pods = fleet.iter().flat_map(|state| state.all_pods());
        let shapes = pods.filter(|pod| !pod.terminating).map(|pod| pod.shape_id);
        let hash = shapes.fold(policies.len() as u64, u64::wrapping_add);
        let is_due = |(at, old): (Time, u64)| {
            since(at, context.now) >= if old == hash { Self::LATEST } else { Self::SOONEST }
        };
        if self.made.is_none_or(is_due) {
            let demand = |resolved| Planner::new(context, resolved, fleet).policy_pods(fleet);
            self.latest = Arc::new(policies.iter().map(demand).collect());
            self.made = Some((context.now, hash));
        }
        self.latest.clone()
    }
}
