//! Chooses nodes and the pods on each, and proves how far that is from the optimum.
//!
//! This is bin packing with bins of many sizes and prices. The items are *units* of a few [`Shape`]s. A
//! [`Pattern`] is one node with the units on it, and a [`Mix`] is a number of nodes of each pattern. Every
//! solve minimises the *charge* of a mix at some [`Weights`]:
//!
//! ```text
//! charge(p) = weights.price × price(p) + weights.work × Σ units(p, s) × (best_work(s) − work(p, s))
//! ```
//!
//! The second term is the work that the units lose against their best machine, so no charge is negative.
//! Golden-section search over the weights looks for the most work per dollar. The closing step (Dinkelbach's
//! method) then solves again at the best ratio found until nothing improves, which proves it.
//!
//! `one_shape` is exact for a single shape, and `mixed` runs column generation for several. [`cluster`] is for
//! thousands of shapes, and for running nodes and commitments.

mod bin;
pub mod cluster;
mod column_generation;
mod dive;
mod effort;
mod estimate;
mod first_fit;
mod fractional_knapsack;
mod goal;
mod golden_section;
mod greedy;
mod integer_program;
mod knapsack;
mod local_search;
mod master;
mod mixed;
mod most_pods;
mod one_shape;
mod problem;
mod reassign;
mod residual;
mod simplex;
mod sparse;
mod subgradient;
mod subsets;
mod trace;
mod waste;

pub use bin::{Capacity, HostRule, Size};
pub use effort::{Effort, Quality};
pub use estimate::resource_bounds;
pub use first_fit::first_fit;
pub use goal::{Goal, gap};
pub use golden_section::{WEIGHT_TOLERANCE, golden_section};
pub use mixed::FEW_SHAPES;
pub use one_shape::{Item, cover, nodes_for};
pub use problem::{Fit, Machine, Mix, Offer, Pattern, PodQuota, Problem, Shape, Sums, Weights};
pub use residual::{QUOTA_SLACK, Residual};
use spotwright_core::Objective;
pub use trace::{Phase, Step};

use self::goal::Incumbent;
use self::knapsack::Knapsack;
use self::mixed::Mixed;
use self::one_shape::OneShape;
use self::trace::Trace;

/// The first resources of every [`Capacity`].
pub const CPU: usize = 0;
pub const MEMORY: usize = 1;

#[derive(Debug, Clone, Default)]
pub struct Solved {
    pub mix: Mix,
    pub sum: Sums,
    /// No mix of the same units has a better value.
    pub bound: f64,
    /// The weight α at which the mix is best.
    pub weight: f64,
    pub steps: Vec<Step>,
    /// Patterns for a later search to start from.
    known: Vec<Pattern>,
}

/// The cheapest mix among those that place the most pods.
pub fn cheapest(
    problem: &Problem,
    residual: &Residual,
    effort: &Effort,
    quality: Quality,
) -> Solved {
    let ((mix, bound), known) = match OneShape::new(problem, residual) {
        Some(one_shape) => (one_shape.cheapest(quality), Vec::new()),
        None => cheapest_mixed(problem, residual, effort, quality),
    };
    let sum = problem.sums_of(&mix);
    Solved { steps: Trace::new(sum).steps, mix, sum, bound, weight: 0.0, known }
}

fn cheapest_mixed(
    problem: &Problem,
    residual: &Residual,
    effort: &Effort,
    quality: Quality,
) -> ((Mix, f64), Vec<Pattern>) {
    let mut left = residual.clone();
    let mut mix = greedy::greedy(&mut Knapsack::new(problem), &mut left, Weights::COST);
    let skip = left.is_done()
        && (quality == Quality::Greedy || (quality == Quality::Rough && effort.must_stop()));
    let first_fit = if skip { Mix::new() } else { first_fit(problem, residual) };
    if !left.is_done() {
        let starts = vec![mix, first_fit.clone()];
        mix = most_pods::most_pods(problem, residual, starts, effort, quality);
    }
    if mix.is_empty() {
        return Default::default();
    }
    let residual = residual.wanting_only(&mix);
    let mut best = Incumbent::new(problem, &residual, Goal::CHEAPEST, mix, 0.0);
    best.offer(&first_fit);
    let known = Mixed::new(&mut best, effort, quality).run(&[]);
    ((best.mix, best.bound), known)
}

/// The best mix for the pods that `cheapest` places, which must be within the budget.
pub fn best_mix(
    problem: &Problem,
    residual: &Residual,
    cheapest: &Solved,
    goal: Goal,
    effort: &Effort,
    quality: Quality,
) -> Solved {
    if goal.objective == Objective::Cost || cheapest.mix.is_empty() {
        return cheapest.clone();
    }
    let residual = residual.wanting_only(&cheapest.mix);
    let mut best = Incumbent::new(problem, &residual, goal, cheapest.mix.clone(), cheapest.bound);
    let one_shape = OneShape::new(problem, &residual);
    let mut is_settled = false;
    if let Some(one_shape) = one_shape {
        is_settled = goal.objective == Objective::WorkPerDollar
            && goal.affords(one_shape.most_per_dollar(&mut best, quality));
        if let Some(budget) = goal.budget.filter(|_| !is_settled) {
            one_shape.within_budget(&mut best, budget, effort);
        }
        is_settled |= goal.budget.is_none() || best.gap() == 0.0;
    }
    if !is_settled {
        if quality == Quality::Full {
            best.offer(&first_fit(problem, &residual));
        }
        Mixed::new(&mut best, effort, quality).run(&cheapest.known);
    }
    let weight = best.trace.alpha(best.weights());
    let Incumbent { mix, sum, bound, trace, .. } = best;
    Solved { mix, sum, bound, weight, steps: trace.steps, known: Vec::new() }
}
