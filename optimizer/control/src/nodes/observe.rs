//! The cluster as the controller posts it for the agents and the dashboard.

use std::sync::Arc;
use std::time::Duration;

use spotwright_core::cluster::{ClusterSnapshot, LivePod, Phase, StateNode};
use spotwright_core::time::{Time, since};
use spotwright_optimizer::{Policy, label};

use crate::nodes::context::ReconcileContext;
use crate::nodes::planner::{Planner, offering_health};
use crate::nodes::resolved_policy::ResolvedPolicy;
use crate::nodes::view::{FleetView, NodeView, PodView, PolicyPods};

/// The context's market is without the agents' own advice, which would otherwise feed itself.
pub fn view(
    context: &ReconcileContext,
    fleet: &[StateNode],
    resolved_policies: &[ResolvedPolicy],
    demands: &mut Demands,
) -> FleetView {
    let learned: Vec<_> =
        resolved_policies.iter().map(|s| offering_health(context, s, fleet).risks).collect();
    let list_prices = Policy::default();
    let node = |state: &StateNode| {
        let at = resolved_policies.iter().position(|resolved| resolved.policy.covers(state));
        let (resolved, key) =
            (at.and_then(|at| resolved_policies.get(at)), state.offering.as_ref());
        let offering = key.and_then(|key| context.catalog.offering(key));
        let name = state.labels.get(label::INSTANCE_TYPE);
        let instance_type = name.and_then(|name| context.catalog.instance_type(name));
        let policy = resolved.map_or(&list_prices, |resolved| &resolved.settings.plan);
        let learned = || learned.get(at?)?.get(key?).copied();
        NodeView {
            name: state.node.as_ref().map(|node| node.name.clone()),
            claim: state.claim.as_ref().map(|claim| claim.name.clone()),
            policy: resolved.map(|resolved| resolved.policy.name.clone()),
            claimed_by_spotwright: state.is_ours(),
            created: state.claim.as_ref().map(|claim| claim.created),
            initialized: state.claim.as_ref().and_then(|claim| claim.initialized),
            open: state.phase == Phase::Initialized,
            leaving: state.phase == Phase::Deleting,
            labels: state.labels.clone(),
            allocatable: state.allocatable.clone(),
            pool: key.cloned(),
            taints: state.taints.clone(),
            daemons: state.daemons.clone(),
            price: context.catalog.price(&state.labels, policy).map(|price| price.hourly),
            cpu_score: instance_type.and_then(|t| t.scores.cpu).map(|score| score.value),
            monthly_risk: learned().or(offering.map(|offering| offering.planned_risk())),
            pods: state.pods.iter().map(|pod| viewed(pod, context.cluster)).collect(),
        }
    };
    FleetView {
        at: context.now,
        nodes: fleet.iter().filter(|m| !m.is_ahead_of_its_claim()).map(node).collect(),
        waiting_pods: context
            .cluster
            .pods
            .iter()
            .filter(|pod| pod.unschedulable_since.is_some())
            .count(),
        reference_cpu_score: context.catalog.market.reference.cpu.map(|score| score.value),
        demands: demands.get(context, fleet, resolved_policies),
    }
}

/// Each policy's running pods as a request. Making them takes a pass over every pod, so they are kept for a while.
#[derive(Default)]
pub struct Demands {
    latest: Arc<Vec<PolicyPods>>,
    /// When they were made, and a hash of the pods then.
    made: Option<(Time, u64)>,
}

impl Demands {
    /// After a change of the pods.
    const SOONEST: Duration = Duration::from_secs(3);
    /// Prices and NodePools change too.
    const LATEST: Duration = Duration::from_mins(1);

    fn get(
        &mut self,
        context: &ReconcileContext,
        fleet: &[StateNode],
        resolved_policies: &[ResolvedPolicy],
    ) -> Arc<Vec<PolicyPods>> {
        let pods = fleet.iter().flat_map(|state| state.pods.iter().chain(&state.nominated));
        let shapes = pods.filter(|pod| !pod.terminating).map(|pod| pod.shape_id);
        let hash = shapes.fold(resolved_policies.len() as u64, u64::wrapping_add);
        let is_due = |(at, old): (Time, u64)| {
            since(at, context.now) >= if old == hash { Self::LATEST } else { Self::SOONEST }
        };
        if self.made.is_none_or(is_due) {
            let demand = |resolved| Planner::new(context, resolved, fleet).afresh(fleet);
            self.latest = Arc::new(resolved_policies.iter().map(demand).collect());
            self.made = Some((context.now, hash));
        }
        self.latest.clone()
    }
}

fn viewed(pod: &Arc<LivePod>, cluster: &ClusterSnapshot) -> PodView {
    PodView {
        name: pod.name.clone(),
        uid: pod.uid.clone(),
        workload: pod.workload.clone(),
        shape: pod.shape.clone(),
        successor: cluster.constraints(&cluster.successor(pod)),
        created: pod.created,
        terminating: pod.terminating,
        movable: pod.may_be_evicted(),
    }
}
