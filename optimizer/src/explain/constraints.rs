//! What each constraint costs.

use super::Variant;
use super::frontier::{FrontierPoint, frontier};
use super::removal::constraints;
use crate::{Error, Market, Plan, Request};

/// What holds a plan back, and what more money would buy.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Explanation {
    /// Constraints whose lifting gives a better plan: those that leave pods unplaced, then the dearest.
    pub binding: Vec<BindingConstraint>,
    /// Names of constraints whose lifting gains nothing beyond the plan's gap.
    pub slack: Vec<String>,
    /// Names of constraints that `stop` left no time to settle.
    pub unexamined: Vec<String>,
    /// The most work found at each cost, cheapest first. It always holds the plan itself.
    pub frontier: Vec<FrontierPoint>,
}

/// A constraint that has a price.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct BindingConstraint {
    /// Such as `pool share` or `topology spread of default/Deployment/web`.
    pub name: String,
    /// The plan without this constraint alone. Its `worth` is the constraint's price.
    pub lifted: Variant,
}

/// Prices each constraint on `plan` by planning again without it, and traces the cost/work frontier.
///
/// `plan` is the answer to `request` on `market`. Constraints are lifted one at a time, so their
/// prices do not add up, and two that forbid the same thing both look slack.
pub fn explain(
    market: &Market,
    request: &Request,
    plan: &Plan,
    stop: &dyn Fn() -> bool,
) -> Result<Explanation, Error> {
    let mut explanation = Explanation::default();
    for constraint in constraints(market, request) {
        if stop() {
            explanation.unexamined.push(constraint.name);
            continue;
        }
        let (market, request) = constraint.removed_from(market, request);
        let changed = crate::plan_variant(&market, &request, plan, stop)?;
        let lifted = Variant::new(plan, &changed);
        let is_better = lifted.placed_change > 0
            || (lifted.placed_change == 0 && !lifted.within_gaps && lifted.objective_gain > 0.0);
        if is_better {
            explanation.binding.push(BindingConstraint { name: constraint.name, lifted });
        } else if changed.search.stopped {
            explanation.unexamined.push(constraint.name);
        } else {
            explanation.slack.push(constraint.name);
        }
    }
    explanation.binding.sort_by(|a, b| {
        let (a, b) = (&a.lifted, &b.lifted);
        b.placed_change.cmp(&a.placed_change).then(b.worth.0.total_cmp(&a.worth.0))
    });
    explanation.frontier = frontier(market, request, plan, stop)?;
    Ok(explanation)
}
