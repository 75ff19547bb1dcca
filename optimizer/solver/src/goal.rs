//! The best mix so far and the bound on any other, in the terms of the objective.
//!
//! A solve at some weights proves that every mix is charged at least a bound. In other words its work is at
//! most `surplus + rate × cost`, where `rate` is the ratio of the two weights. Dividing by the least and the
//! greatest possible cost bounds the work per dollar; putting in the budget bounds the work.

use spotwright_core::Objective;

use super::problem::{Mix, Pattern, Problem, Sums, Weights};
use super::residual::{QUOTA_SLACK, Residual};
use super::trace::Trace;

/// Gaps below this are rounding error: the relaxation is solved to 1e-7.
const PROVEN: f64 = 5e-7;

/// The gap where nothing is proven. It is finite so that JSON can hold it.
const UNKNOWN: f64 = 1e3;

#[derive(Debug, Clone, Copy)]
pub struct Goal {
    pub objective: Objective,
    pub budget: Option<f64>,
}

impl Goal {
    pub const CHEAPEST: Self = Self { objective: Objective::Cost, budget: None };

    /// The automatic objective is work per dollar, of work that the caller has put on one scale.
    pub fn new(objective: Objective, budget: Option<f64>) -> Self {
        let objective =
            if objective == Objective::Auto { Objective::WorkPerDollar } else { objective };
        Self { objective, budget }
    }

    pub fn value(self, sum: Sums) -> f64 {
        match self.objective {
            Objective::WorkPerDollar => sum.ratio(),
            Objective::Cost => sum.cost,
            _ => sum.work,
        }
    }

    pub fn affords(self, sum: Sums) -> bool {
        self.budget.is_none_or(|budget| sum.cost <= budget + QUOTA_SLACK)
    }

    /// The bound on the value that follows when no mix is charged less than `bound` at `weights`.
    pub fn value_bound(self, weights: Weights, bound: f64, best_work: f64, least_cost: f64) -> f64 {
        let (surplus, rate) = (best_work - bound / weights.work, weights.price / weights.work);
        let most_cost = self.budget.unwrap_or(f64::INFINITY);
        match self.objective {
            Objective::Cost => bound / weights.price,
            Objective::WorkPerDollar => {
                rate + surplus / if surplus > 0.0 { least_cost } else { most_cost }
            }
            _ => best_work.min(surplus + rate * most_cost),
        }
    }
}

/// The relative distance from a value to its bound.
pub fn gap(objective: Objective, value: f64, bound: f64) -> f64 {
    let gap = if objective == Objective::Cost { value - bound } else { bound - value } / value;
    if gap <= PROVEN || value == 0.0 { 0.0 } else { gap.min(UNKNOWN) }
}

/// The best mix so far.
pub(super) struct Incumbent<'a> {
    pub problem: &'a Problem,
    pub residual: &'a Residual,
    pub goal: Goal,
    pub mix: Mix,
    pub sum: Sums,
    pub bound: f64,
    pub trace: Trace,
    least_cost: f64,
}

impl<'a> Incumbent<'a> {
    /// `mix` must place all of `residual`, and no mix may cost less than `least_cost`.
    pub fn new(
        problem: &'a Problem,
        residual: &'a Residual,
        goal: Goal,
        mix: Mix,
        least_cost: f64,
    ) -> Self {
        let most_work = problem.best_work(&residual.units);
        let bound = goal.value(Sums { cost: least_cost, work: most_work });
        let sum = problem.sums_of(&mix);
        Self { problem, residual, goal, mix, sum, bound, trace: Trace::new(sum), least_cost }
    }

    /// Keeps `mix` if it is complete, possible and better.
    pub fn offer(&mut self, mix: &[(Pattern, u32)]) -> bool {
        let sum = self.problem.sums_of(mix);
        let (new, old) = (self.goal.value(sum), self.goal.value(self.sum));
        let gain = if self.goal.objective == Objective::Cost { old - new } else { new - old } / old;
        let better =
            gain > 1e-12 || (gain >= -1e-12 && sum.ratio() > self.sum.ratio() * (1.0 + 1e-12));
        let kept = better
            && self.goal.affords(sum)
            && self.residual.after(self.problem, mix).is_some_and(|left| left.is_done());
        if kept {
            (self.mix, self.sum) = (mix.to_vec(), sum);
        }
        kept
    }

    /// Records that no mix is charged less than `bound` at `weights`.
    pub fn prove(&mut self, weights: Weights, bound: f64) {
        let (mut goal, best_work) = (self.goal, self.problem.best_work(&self.residual.units));
        if goal.objective == Objective::WorkPerDollar {
            // No dearer mix could match the ratio in hand.
            goal.budget =
                Some(goal.budget.unwrap_or(f64::INFINITY).min(best_work / self.sum.ratio()));
        }
        let bound = goal.value_bound(weights, bound, best_work, self.least_cost);
        self.bound = match goal.objective {
            Objective::Cost => self.bound.max(bound),
            _ => self.bound.min(bound.max(goal.value(self.sum))),
        };
    }

    pub fn gap(&self) -> f64 {
        gap(self.goal.objective, self.goal.value(self.sum), self.bound)
    }

    /// The weights at which a mix is better exactly when it is charged less than the one in hand.
    pub fn weights(&self) -> Weights {
        match self.goal.objective {
            Objective::Cost => Weights::COST,
            Objective::WorkPerDollar => Weights::at_ratio(self.sum.ratio()),
            // Price only breaks ties, so its weight is below any gap that counts.
            _ => Weights {
                price: 1e-7,
                work: self.least_cost / self.problem.best_work(&self.residual.units),
            },
        }
    }

    pub fn charge(&self, weights: Weights) -> f64 {
        self.problem.mix_charge(&self.mix, weights)
    }
}
