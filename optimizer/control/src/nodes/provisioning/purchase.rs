//! Decides what one policy buys for the pending pods.

use std::collections::HashSet;

use spotwright_core::cluster::{Order, Phase, StateNode};
use spotwright_optimizer::{Error, Market};

use super::{Batch, nominations, steering};
use crate::nodes::context::ReconcileContext;
use crate::nodes::node_claim::NewClaim;
use crate::nodes::planner::{Assignment, Planner, Pods};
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

/// Plans for `pending`, and takes out of it the pods that found a place. `None` if there was nothing to plan.
pub fn decide(
    context: &ReconcileContext,
    resolved: &ResolvedPolicy,
    fleet: &[StateNode],
    pending: &mut Pods,
    batch: &Batch,
    order: &Order,
    allowance: usize,
) -> Result<Option<Decision>, Error> {
    let (mut pods, mut fleet) = (pending.clone(), fleet.to_vec());
    if resolved.provisions() {
        if fleet.iter().any(StateNode::is_unsized) {
            return Ok(None);
        }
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
        fleet.retain(|node| !answers_them(node));
    }
    if pods.is_empty() {
        return Ok(None);
    }
    // A reserved node is no place for a pod that will be made anew, without our toleration.
    if pods.iter().any(|pod| pod.node.is_some()) {
        fleet
            .iter_mut()
            .filter(|node| node.is_reserved())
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
    let placed: HashSet<_> = assignment.placed().map(|pod| &pod.uid).collect();
    pending.retain(|pod| !placed.contains(&pod.uid));

    let (outcome, mut claims) = if !resolved.provisions() {
        (Outcome::Observed, Vec::new())
    } else if assignment.plan.over_budget {
        (Outcome::OverBudget, Vec::new())
    } else if assignment.new_nodes.len() > allowance {
        (Outcome::RateLimited, claims(&planner, &assignment, order))
    } else {
        (Outcome::Claimed, claims(&planner, &assignment, order))
    };
    claims.truncate(allowance);
    if resolved.settings.steering {
        steering::reserve(&mut claims, pending, &assignment, &fleet, context.cluster);
    }
    Ok(Some(Decision { outcome, assignment, market: planner.market, claims }))
}

impl Decision {
    /// Claims every node of the plan, with no reservation.
    pub fn of(outcome: Outcome, planner: Planner, assignment: Assignment, order: &Order) -> Self {
        let claims = claims(&planner, &assignment, order);
        Self { outcome, assignment, market: planner.market, claims }
    }
}

fn claims(planner: &Planner, assignment: &Assignment, order: &Order) -> Vec<NewClaim> {
    let Planner { resolved, market, .. } = planner;
    let nodes = assignment.nodes().enumerate().filter_map(|(index, (group, pods))| {
        let pool =
            resolved.pools.iter().find(|pool| Some(&pool.name) == group.node_pool.as_ref())?;
        Some(NewClaim::new(&resolved.policy.name, pool, market, (group, pods), order, index))
    });
    nodes.collect()
}
