//! Decides what one policy buys for one workload's forecast pods.

use std::sync::Arc;
use std::time::Duration;

use spotwright_core::cluster::{Ahead, Order, Pool, StateNode};
use spotwright_optimizer::{Error, Objective, UsdPerHour};

use super::forecast_pods::{ForecastPods, Shortfall};
use super::headroom::is_speculative;
use crate::nodes::context::ReconcileContext;
use crate::nodes::planner::Planner;
use crate::nodes::provisioning::{Decision, Outcome};
use crate::nodes::resolved_policy::ResolvedPolicy;
use crate::nodes::spend::{Spend, kept};

/// Real pods wait while we solve, and Karpenter's window runs.
const LONGEST_SOLVE: Duration = Duration::from_secs(1);

/// Why no node is launched ahead in this NodePool.
pub fn unsuitable(pool: &Pool) -> Option<&'static str> {
    pool.consolidate_after
        .is_none()
        .then_some("an unused one would stay for ever if Spotwright stopped")
}

/// Plans for as many of the forecast pods as the budgets and the launch rate allow. `None` if that takes no node.
pub fn purchase(
    context: &ReconcileContext,
    resolved: &ResolvedPolicy,
    fleet: &[StateNode],
    (forecast_pods, shortfall): (&ForecastPods, &Shortfall),
    order: &Order,
    allowance: usize,
) -> Result<Option<Decision>, Error> {
    let Some(narrowed) = narrowed(context, resolved, fleet) else { return Ok(None) };
    let fleet = &forecast_pods.occupy(fleet);
    let planner = Planner::new(context, &narrowed, fleet);
    let mut pods = planner.without_others_pods(shortfall.pods.clone(), fleet)?;
    let stop = (context.timer)(resolved.settings.timeout.min(LONGEST_SOLVE));
    while !pods.is_empty() {
        let assignment = planner.assign(&pods, fleet, &stop)?;
        if assignment.new_nodes.is_empty() {
            break;
        }
        if !assignment.plan.over_budget && assignment.new_nodes.len() <= allowance {
            let ahead =
                Ahead { workload: shortfall.workload.to_string(), due: shortfall.expectation.due };
            let order = Order { ahead: Some(ahead), ..order.clone() };
            return Ok(Some(Decision::of(
                Outcome::LaunchedAhead,
                &planner,
                assignment,
                fleet,
                &order,
            )));
        }
        pods.truncate(pods.len() / 2);
    }
    Ok(None)
}

/// The policy with only its suitable NodePools, and with what is left of the launch-ahead budget.
fn narrowed(
    context: &ReconcileContext,
    resolved: &ResolvedPolicy,
    fleet: &[StateNode],
) -> Option<ResolvedPolicy> {
    let speculative = kept(resolved, fleet).filter(|node| is_speculative(node, context.now));
    let spent: f64 = speculative
        .filter_map(|node| context.catalog.price(&node.labels, &resolved.settings.plan))
        .map(|price| price.hourly.0)
        .sum();
    let left = resolved.settings.launch_ahead_budget?.0 - spent;
    let ceiling = Spend::of(resolved, fleet, context.catalog).total + left;

    let mut narrowed = resolved.clone();
    narrowed.pools.retain(|pool| unsuitable(pool).is_none());
    let plan = &mut Arc::make_mut(&mut narrowed.settings).plan;
    plan.budget = Some(UsdPerHour(plan.budget.map_or(ceiling, |budget| budget.0.min(ceiling))));
    // This budget is a limit, not a target to spend up to.
    if plan.objective == Objective::Work {
        plan.objective = Objective::WorkPerDollar;
    }
    (left > 0.0 && !narrowed.pools.is_empty()).then_some(narrowed)
}
