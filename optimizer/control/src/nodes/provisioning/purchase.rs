//! Decides what one policy buys for the pending pods.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use spotwright_core::cluster::{LivePod, Order, Phase, StateNode};
use spotwright_optimizer::{Error, Market, Objective};

use super::{Batch, nominations, steering};
use crate::nodes::context::ReconcileContext;
use crate::nodes::node_claim::NewClaim;
use crate::nodes::planner::{Assignment, Planner, Pods};
use crate::nodes::rebalancing::enlarge;
use crate::nodes::resolved_policy::ResolvedPolicy;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
pub enum Outcome {
    Observed,
    OverBudget,
    /// Some of the plan's nodes are beyond the launch rate, and left to Karpenter.
    RateLimited,
    Claimed,
    Rebalanced,
    LaunchedAhead,
}

#[derive(Debug)]
pub struct Decision {
    pub outcome: Outcome,
    pub assignment: Assignment,
    /// The market that it was planned on.
    pub market: Market,
    pub claims: Vec<NewClaim>,
}

/// What one purchase may do.
#[derive(Debug, Clone, Copy)]
pub struct Allowance {
    pub nodes: usize,
    /// Whether the hold can keep Karpenter from buying for pods whose nodes are reserved.
    pub may_steer: bool,
    /// Whether the load keeps rising and falling, so that spare room will soon be used.
    pub is_restless: bool,
}

/// Plans for `pending`, and takes out of it the pods that found a place. `None` if there was nothing to plan.
pub fn decide(
    context: &ReconcileContext,
    resolved: &ResolvedPolicy,
    fleet: &[StateNode],
    pending: &mut Pods,
    batch: &Batch,
    order: &Order,
    allowance: Allowance,
) -> Result<Option<Decision>, Error> {
    let (mut pods, mut fleet) = (pending.clone(), Cow::Borrowed(fleet));
    if resolved.provisions() {
        if fleet.iter().any(StateNode::is_unsized) {
            return Ok(None);
        }
        nominations::leave_to_scheduler(context.cluster, &mut pods, &mut fleet);
        nominations::leave_to_karpenter(context.cluster, &mut pods, &mut fleet, context.now);
    } else {
        // Show what we would have done in Karpenter's place.
        pods.retain(|pod| batch.is_fresh(pod));
        let first = pods.iter().filter_map(|pod| pod.unschedulable_since).min();
        let answers_them = |node: &StateNode| {
            node.is_karpenters()
                && node.pods.is_empty()
                && first.is_some()
                && node.created() >= first
        };
        fleet.to_mut().retain(|node| !answers_them(node));
    }
    if pods.is_empty() {
        return Ok(None);
    }
    // A reserved node is no place for a pod that will be made anew, without our label.
    if pods.iter().any(|pod| pod.node.is_some()) {
        fleet
            .to_mut()
            .iter_mut()
            .filter(|node| node.is_held())
            .for_each(|node| node.phase = Phase::Unschedulable);
    }

    let planner = Planner::new(context, resolved, &fleet);
    let pods = planner.without_others_pods(pods, &fleet)?;
    if pods.is_empty() {
        return Ok(None);
    }
    let stop = (context.timer)(resolved.settings.timeout);
    let assign = |pods: &Pods| planner.assign(pods, &fleet, &stop);
    let mut assignment = assign(&pods)?;
    // Another policy's pods would be reported as unplaceable, so the plan is made again without them.
    let own = planner.without_covered_elsewhere(&pods, &assignment, &fleet);
    if own.is_empty() {
        return Ok(None);
    } else if own.len() < pods.len() {
        assignment = assign(&own)?;
    }
    // Speed or lower risk is not worth paying for on a node that Karpenter would replace at once.
    let is_replaced =
        |assignment| planner.planned_nodes(assignment).any(|(_, node)| node.would_be_replaced());
    if resolved.settings.plan.objective == Objective::Auto && is_replaced(&assignment) {
        let stop = (context.timer)(resolved.settings.timeout / 2);
        let cheapest = planner
            .assign_with(&own, &fleet, &stop, |policy| policy.objective = Objective::Cost)?;
        if cheapest.plan.totals.cost < assignment.plan.totals.cost
            && cheapest.placed().count() >= assignment.placed().count()
        {
            assignment = cheapest;
        }
    }
    let mut order = order.clone();
    // Should that fail, the plan in hand will do.
    if allowance.is_restless
        && resolved.provisions()
        && let Ok(Some(larger)) = enlarge(&planner, &fleet, &assignment)
        && larger.assignment.new_nodes.len() <= allowance.nodes
    {
        (assignment, order.room_for) = (larger.assignment, larger.room_for);
    }
    let order = &order;
    let placed: HashSet<_> = assignment.placed().map(|pod| &pod.uid).collect();
    pending.retain(|pod| !placed.contains(&pod.uid));

    let (outcome, mut claims) = if !resolved.provisions() {
        (Outcome::Observed, Vec::new())
    } else if assignment.plan.over_budget {
        (Outcome::OverBudget, Vec::new())
    } else if assignment.new_nodes.len() > allowance.nodes {
        (Outcome::RateLimited, claims(&planner, &assignment, &fleet, order))
    } else {
        (Outcome::Claimed, claims(&planner, &assignment, &fleet, order))
    };
    claims.truncate(allowance.nodes);
    if resolved.settings.steering && resolved.settings.hold && allowance.may_steer {
        steering::reserve(&mut claims, pending, &assignment, &fleet, context.cluster);
    }
    Ok(Some(Decision { outcome, assignment, market: planner.market, claims }))
}

impl Decision {
    /// Claims the nodes of the plan, with no reservation.
    pub fn of(
        outcome: Outcome,
        planner: &Planner,
        assignment: Assignment,
        fleet: &[StateNode],
        order: &Order,
    ) -> Self {
        let claims = claims(planner, &assignment, fleet, order);
        Self { outcome, assignment, market: planner.market.clone(), claims }
    }

    /// The running nodes whose pods its claims have room for too.
    pub fn room_for(&self) -> &[String] {
        self.claims.first().map_or(&[], |claim| &claim.order.room_for)
    }

    /// The pods that it has no node for, of those that it was asked about.
    pub fn ceded<'a>(&self, asked: &'a Pods) -> impl Iterator<Item = &'a Arc<LivePod>> + use<'a> {
        let on_running = self.assignment.on_running.iter().flat_map(|(_, pods)| pods);
        let served: HashSet<_> = self
            .claims
            .iter()
            .flat_map(|claim| &claim.pods)
            .chain(on_running)
            .map(|pod| pod.uid.clone())
            .collect();
        asked.iter().filter(move |pod| !served.contains(&pod.uid))
    }
}

/// A node for which too few types meet the NodePool's `minValues` is not claimed.
fn claims(
    planner: &Planner,
    assignment: &Assignment,
    fleet: &[StateNode],
    order: &Order,
) -> Vec<NewClaim> {
    let Planner { resolved, market, .. } = planner;
    let running = fleet.iter().filter_map(|node| node.offering.clone());
    let in_use = running.chain(assignment.plan.nodes.iter().map(Into::into)).collect();
    let nodes =
        planner.planned_nodes(assignment).enumerate().filter_map(|(index, (pool, node))| {
            let claim = NewClaim::new(
                &resolved.policy.name,
                pool,
                market,
                (node.group, node.pods),
                order,
                index,
            );
            Some(NewClaim { alternatives: node.alternatives(&in_use)?, ..claim })
        });
    nodes.collect()
}
