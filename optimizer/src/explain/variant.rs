//! A second plan, measured against the first.

use crate::{Objective, Plan, Totals, UsdPerHour};

/// Differences below this are rounding.
const NOISE: f64 = 1e-6;

/// The plan that results when one input changes. Each change is this plan's figure less the original's.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Variant {
    /// Cost, work and risk of its new nodes.
    pub totals: Totals,
    /// Its proven distance from its own optimum.
    pub gap: f64,
    /// True when it exceeds a budget.
    pub over_budget: bool,
    /// Change in the number of pods that have a place. Unless 0, the other figures are for different pods.
    pub placed_change: i64,
    /// Change in cost.
    pub cost_change: UsdPerHour,
    /// Relative change in undiscounted work: 0.1 is 10% more. GPU work, where there is no other.
    pub work_change: f64,
    /// Relative change in that work per dollar.
    pub work_per_dollar_change: f64,
    /// Relative gain in what is optimised; negative when the variant is worse.
    pub objective_gain: f64,
    /// That gain in money: what the original plan would save if it did as well for each dollar.
    /// Under [`Objective::Cost`] it is the fall in cost.
    pub worth: UsdPerHour,
    /// True when the same pods are placed and the gain lies within the worse plan's gap, so that
    /// it may be the search's doing and not the change's.
    pub within_gaps: bool,
}

impl Variant {
    pub(super) fn new(original: &Plan, changed: &Plan) -> Self {
        let (before, after) = (&original.totals, &changed.totals);
        let worth = worth(original, changed);
        let objective_gain = relative(before.bill().0 - worth, before.bill().0);
        let placed_change = original.unplaced_pods() as i64 - changed.unplaced_pods() as i64;
        let doubt = if objective_gain > 0.0 { original.gap } else { changed.gap };
        let work = |of: &Totals| match before.work > 0.0 {
            true => (of.work, of.work_per_dollar),
            false => (of.gpu_work, of.gpu_work_per_dollar),
        };
        Self {
            totals: after.clone(),
            gap: changed.gap,
            over_budget: changed.over_budget,
            placed_change,
            cost_change: UsdPerHour(after.bill().0 - before.bill().0),
            work_change: relative(work(before).0, work(after).0),
            work_per_dollar_change: relative(work(before).1, work(after).1),
            objective_gain,
            worth: UsdPerHour(worth),
            within_gaps: placed_change == 0 && objective_gain.abs() <= doubt + NOISE,
        }
    }
}

fn relative(before: f64, after: f64) -> f64 {
    if before > 0.0 && after > 0.0 { after / before - 1.0 } else { 0.0 }
}

/// Where GPU pods are optimised apart from the rest, each part of the bill has its own gain.
fn worth(original: &Plan, changed: &Plan) -> f64 {
    let (before, after) = (&original.totals, &changed.totals);
    if original.objective == Objective::Cost {
        return before.bill().0 - after.bill().0;
    }
    let saved = |cost: f64, was: f64, is: f64| -cost * relative(is, was);
    if original.objective == Objective::Auto {
        return saved(before.cost.0, original.objective_value, changed.objective_value);
    }
    let gpu_cost = if before.gpu_work_per_dollar > 0.0 {
        before.gpu_work / before.gpu_work_per_dollar
    } else {
        0.0
    };
    let other_cost = before.cost.0 - gpu_cost;
    if other_cost <= NOISE * before.cost.0 {
        return saved(before.cost.0, original.objective_value, changed.objective_value);
    }
    saved(other_cost, original.objective_value, changed.objective_value)
        + saved(gpu_cost, before.gpu_work_per_dollar, after.gpu_work_per_dollar)
}
