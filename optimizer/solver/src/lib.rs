//! Chooses nodes and the pods on each, and proves how far that is from the optimum.
//!
//! Every solve minimises a weighted sum of cost and lost work. Golden-section search over the weight looks for
//! the most work per dollar; the closing step (Dinkelbach's) then solves again at the best ratio found until
//! nothing improves, which proves it.

mod closing;
mod column_generation;
mod dive;
mod effort;
mod estimate;
mod first_fit;
mod fractional_knapsack;
mod goal;
mod golden_section;
mod greedy;
mod knapsack;
mod master;
mod mixed;
mod most_pods;
mod node;
mod one_shape;
mod one_shape_front;
mod problem;
mod reassign;
mod repack;
mod simplex;
mod single;
mod step;
mod stock;
mod subgradient;
mod subsets;
mod trace;
mod waste;

pub use effort::Effort;
pub use estimate::resource_bounds;
pub use first_fit::first_fit;
pub use goal::{Goal, gap};
pub use golden_section::golden_section;
pub use mixed::FEW_SHAPES;
pub use node::{Room, Size, TagUse};
pub use one_shape::{Item, cover};
pub use problem::{Fit, Machine, Mix, Offer, Pattern, PodQuota, Problem, Shape, Weights, Yield};
pub use single::nodes_for;
use spotwright_core::Objective;
pub use step::{Phase, Step};
pub use stock::Stock;

use self::goal::Best;
use self::knapsack::Knapsack;
use self::mixed::Mixed;
use self::single::Single;
use self::trace::Trace;

/// The first resources of every [`Room`].
pub const CPU: usize = 0;
pub const MEMORY: usize = 1;

/// The width to which golden section narrows the weight, as in the KubePACS paper.
pub const WEIGHT_TOLERANCE: f64 = 0.01;
/// The same for mixed pods, where each step is a linear programme.
const MIXED_WEIGHT_TOLERANCE: f64 = 0.1;

/// How hard to search.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Care {
    /// One greedy pass, to see whether everything has a place.
    Greedy,
    /// For figures that are only advice.
    Rough,
    Full,
}

impl Care {
    pub fn lower(self) -> Self {
        if self == Self::Full { Self::Rough } else { Self::Greedy }
    }

    /// The gap at which a search over many shapes ends.
    fn tolerance(self) -> f64 {
        if self == Self::Full { 0.016 } else { 0.03 }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Solved {
    pub mix: Mix,
    pub sum: Yield,
    /// No mix of the same units has a better value.
    pub bound: f64,
    /// The weight α at which the mix is best.
    pub weight: f64,
    pub steps: Vec<Step>,
    /// Patterns for a later search to start from.
    known: Vec<Pattern>,
}

/// The cheapest mix among those that place the most pods.
pub fn cheapest(problem: &Problem, stock: &Stock, effort: &Effort, care: Care) -> Solved {
    let (mix, bound, known) = match Single::new(problem, stock) {
        Some(single) => {
            let (mix, bound) = single.cheapest(care);
            (mix, bound, Vec::new())
        }
        None => cheapest_mixed(problem, stock, effort, care),
    };
    let sum = problem.yield_of(&mix);
    Solved { steps: Trace::new(sum).steps, mix, sum, bound, weight: 0.0, known }
}

fn cheapest_mixed(
    problem: &Problem,
    stock: &Stock,
    effort: &Effort,
    care: Care,
) -> (Mix, f64, Vec<Pattern>) {
    let mut left = stock.clone();
    let greedy = greedy::greedy(problem, &mut Knapsack::new(problem), &mut left, Weights::COST);
    let skip =
        left.is_done() && (care == Care::Greedy || (care == Care::Rough && effort.must_stop()));
    let first_fit = if skip { Mix::new() } else { first_fit(problem, &mut stock.clone()) };
    let mix = if left.is_done() {
        greedy
    } else {
        most_pods::most_pods(
            problem,
            stock,
            vec![greedy, first_fit.clone()],
            effort,
            care != Care::Greedy,
        )
    };
    if mix.is_empty() {
        return Default::default();
    }
    let stock = placed_by(&mix, stock);
    let mut best = Best::new(problem, &stock, Goal::CHEAPEST, mix, 0.0);
    best.offer(&first_fit);
    let mut trace = Trace::new(best.sum);
    let known = Mixed::new(problem, &mut best, &mut trace, effort, care).run(&[]);
    (best.mix, best.bound, known)
}

/// The best mix for the pods that `cheapest` places, which must be within the budget.
pub fn most_work(
    problem: &Problem,
    stock: &Stock,
    cheapest: &Solved,
    goal: Goal,
    effort: &Effort,
    care: Care,
) -> Solved {
    if cheapest.mix.is_empty() {
        return cheapest.clone();
    }
    let stock = placed_by(&cheapest.mix, stock);
    let mut best = Best::new(problem, &stock, goal, cheapest.mix.clone(), cheapest.bound);
    let mut trace = Trace::new(cheapest.sum);
    let single = Single::new(problem, &stock);
    if let Some(single) = single.as_ref().filter(|_| goal.objective == Objective::WorkPerDollar) {
        single.most_per_dollar(&mut best, &mut trace, care);
    }
    let is_affordable = |step: &Step| goal.affords(Yield { cost: step.cost.0, work: step.work });
    let binds = |_: &f64| {
        goal.objective == Objective::Work || !trace.steps.last().is_some_and(is_affordable)
    };
    let binding = goal.budget.filter(binds);
    if let Some((single, budget)) = single.as_ref().zip(binding) {
        single.within_budget(&mut best, &mut trace, budget, effort);
    }
    if single.is_none() || (binding.is_some() && best.gap() > 0.0) {
        if care == Care::Full {
            best.offer(&first_fit(problem, &mut stock.clone()));
        }
        Mixed::new(problem, &mut best, &mut trace, effort, care).run(&cheapest.known);
    }
    let weight = trace.alpha(best.weights());
    Solved {
        sum: best.sum,
        mix: best.mix,
        bound: best.bound,
        weight,
        steps: trace.steps,
        known: Vec::new(),
    }
}

/// `stock`, wanting only the units that `mix` places.
fn placed_by(mix: &Mix, stock: &Stock) -> Stock {
    let mut units = vec![0; stock.units.len()];
    for (pattern, nodes) in mix {
        pattern.units.iter().for_each(|&(shape, count)| units[shape as usize] += count * nodes);
    }
    Stock { units, ..stock.clone() }
}
