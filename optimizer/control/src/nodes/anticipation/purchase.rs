//! Decides what one policy buys for one workload's phantoms.

use std::sync::Arc;
use std::time::Duration;

use spotwright_core::cluster::{Ahead, Machine, Order, Pool};
use spotwright_optimizer::{Error, Objective, UsdPerHour};

use super::forecast_pods::{Lack, Phantoms};
use super::headroom::is_a_bet;
use crate::nodes::context::Scene;
use crate::nodes::planner::Planner;
use crate::nodes::provisioning::{Decision, Outcome};
use crate::nodes::resolved_policy::Standing;
use crate::nodes::spend::{Spend, kept};

/// Real pods wait while we solve, and Karpenter's window runs.
const LONGEST_SOLVE: Duration = Duration::from_secs(1);
/// With less, Karpenter removes a spare before a scaler that decides once a minute is likely to use it.
const SHORTEST_WAIT: Duration = Duration::from_secs(30);

/// Why no node is launched ahead in this NodePool.
pub fn unfit(pool: &Pool) -> Option<&'static str> {
    match pool.consolidate_after {
        None => Some("an unused one would stay for ever if Spotwright stopped"),
        Some(wait) if wait < SHORTEST_WAIT => Some("it would be removed before its pods came"),
        Some(_) => None,
    }
}

/// Plans for as many of the phantoms as the budgets and the launch rate allow. `None` if that takes no node.
pub fn purchase(
    scene: &Scene,
    standing: &Standing,
    fleet: &[Machine],
    (phantoms, lack): (&Phantoms, &Lack),
    order: &Order,
    allowance: usize,
) -> Result<Option<Decision>, Error> {
    let Some(narrowed) = narrowed(scene, standing, fleet) else { return Ok(None) };
    let fleet = &phantoms.haunt(fleet);
    let planner = Planner::new(scene, &narrowed, fleet);
    let mut pods = planner.without_others_pods(lack.pods.clone(), fleet)?;
    let stop = (scene.timer)(standing.settings.timeout.min(LONGEST_SOLVE));
    while !pods.is_empty() {
        let assignment = planner.assign(&pods, fleet, &stop)?;
        if assignment.new_nodes.is_empty() {
            break;
        }
        if !assignment.plan.over_budget && assignment.new_nodes.len() <= allowance {
            let ahead = Ahead { workload: lack.workload.to_string(), due: lack.expectation.due };
            let order = Order { ahead: Some(ahead), ..order.clone() };
            return Ok(Some(Decision::of(Outcome::LaunchedAhead, planner, assignment, &order)));
        }
        pods.truncate(pods.len() / 2);
    }
    Ok(None)
}

/// The policy with only its fit NodePools, and a budget that leaves what may still be bet.
fn narrowed(scene: &Scene, standing: &Standing, fleet: &[Machine]) -> Option<Standing> {
    let bets = kept(standing, fleet).filter(|machine| is_a_bet(machine, scene.now));
    let staked: f64 = bets
        .filter_map(|m| scene.catalog.price(&m.labels, &standing.settings.plan))
        .map(|price| price.hourly.0)
        .sum();
    let left = standing.settings.launch_ahead_budget?.0 - staked;
    let ceiling = Spend::of(standing, fleet, scene.catalog).total + left;

    let mut narrowed = standing.clone();
    narrowed.pools.retain(|pool| unfit(pool).is_none());
    let plan = &mut Arc::make_mut(&mut narrowed.settings).plan;
    plan.budget = Some(UsdPerHour(plan.budget.map_or(ceiling, |budget| budget.0.min(ceiling))));
    // This budget is a limit, not a target to spend up to.
    if plan.objective == Objective::Work {
        plan.objective = Objective::WorkPerDollar;
    }
    (left > 0.0 && !narrowed.pools.is_empty()).then_some(narrowed)
}
