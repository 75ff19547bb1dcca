//! A warm start for column generation: nearly optimal dual prices, and patterns to match, with no linear programme.
//!
//! It is an incremental subgradient method. Each pass raises every shape's dual price by a small step. It then
//! goes through the machines and takes each pattern of negative reduced cost, lowering a shape's price by the
//! step times the share of its demand that the pattern covers. Prices stop moving when a pass covers each shape
//! exactly once, which is the condition for optimal duals. The master's own duals oscillate for many more rounds.

use super::effort::Allowance;
use super::knapsack::Knapsack;
use super::master::{Duals, Master};
use super::problem::{Mix, Pattern};
use super::residual::Residual;

/// A step shrinks by this factor after each pass in which its dual price held its place: tenfold in seven passes.
const DECAY: f64 = 0.72;
/// The same from this many units, where most of a region sells out and dual prices are slower to settle.
const SLOW_DECAY: (u64, f64) = (30_000, 0.82);
/// A price that is still far from its place covers under the first or over the second share of its demand,
/// in two passes running. Its step then grows, slowly so as not to overshoot.
const DRIFT: (f64, f64) = (0.6, 1.6);
const GROWTH: f64 = 1.1;
/// Branches for each filling. With fewer, dual prices settle where better fillings still earn a surplus.
const BRANCHES: usize = 100;
/// The natural logarithm of the most that a price rises in one pass. More overshoots.
pub(super) const MAX_STEP: f64 = 0.25;
/// By then a step that shrinks at each pass is far below any that is asked for, so this only bounds prices that drift.
const MAX_PASSES: usize = 40;
/// One pattern covers at most this share of a shape's demand at once, so that prices fall before it is all covered.
const MAX_COVER: f64 = 0.5;

/// How fast one shape's dual price moves.
#[derive(Clone, Copy)]
struct StepSize {
    step: f64,
    /// The share of its demand that the last pass covered.
    covered: f64,
}

impl Master<'_> {
    /// Moves `duals` towards the optimum with steps from `first` down to `last`.
    ///
    /// Gives the nodes that each pass took, the last pass first.
    pub fn subgradient(
        &self,
        knapsack: &mut Knapsack,
        duals: &mut Duals,
        (first, last): (f64, f64),
        allowance: Allowance,
    ) -> Vec<Mix> {
        let mut order: Vec<_> = (0..self.problem.machines.len()).map(|at| (1.0, at)).collect();
        let mut sizes = vec![StepSize { step: first, covered: 1.0 }; duals.units.len()];
        let decay = if self.residual.total_units() < SLOW_DECAY.0 { DECAY } else { SLOW_DECAY.1 };
        let mut passes = Vec::new();
        while passes.len() < MAX_PASSES && !allowance.is_spent() {
            let shapes = duals.units.iter().zip(&self.residual.units).zip(&sizes);
            let moves = shapes.map(|((dual, units), size)| dual * f64::from(*units) * size.step);
            let mean_step = moves.sum::<f64>() / self.residual.valued_at(&duals.units);
            if mean_step.is_nan() || mean_step < last {
                break;
            }
            duals.units.iter_mut().zip(&sizes).for_each(|(dual, size)| *dual *= size.step.exp());
            let (mut left, raised, mut pass) = (self.residual.clone(), duals.units.clone(), vec![]);
            for (promise, machine) in &mut order {
                *promise =
                    self.take_paying(knapsack, *machine, &mut left, duals, &sizes, &mut pass);
            }
            order.sort_by(|a, b| b.0.total_cmp(&a.0));
            for (shape, size) in sizes.iter_mut().enumerate().filter(|(at, _)| raised[*at] > 0.0) {
                let covered = (raised[shape] / duals.units[shape]).ln() / size.step;
                let drifts =
                    covered.max(size.covered) < DRIFT.0 || covered.min(size.covered) > DRIFT.1;
                let step = (size.step * if drifts { GROWTH } else { decay }).min(MAX_STEP);
                *size = StepSize { step, covered };
            }
            allowance.spend(knapsack.take_steps() + 500 * pass.len() + 50 * order.len());
            passes.push(pass);
        }
        passes.reverse();
        passes
    }

    /// Takes nodes of one machine while they pay, and gives the earnings of its best one over its break-even.
    fn take_paying(
        &self,
        knapsack: &mut Knapsack,
        index: usize,
        left: &mut Residual,
        duals: &mut Duals,
        sizes: &[StepSize],
        pass: &mut Mix,
    ) -> f64 {
        let (problem, machine) = (self.problem, &self.problem.machines[index]);
        let (mut promise, mut last) = (None, None::<(Vec<(u32, u32)>, f64)>);
        while let Some(offer) = left.open_offer(problem, machine) {
            let (break_even, profit) = (self.break_even(duals, offer), self.profit(duals, index));
            // Filling a node costs far more than checking that the last filling still pays.
            let still_good = last.take().filter(|(units, first)| {
                let each = units
                    .iter()
                    .filter_map(|&(at, n)| Some(profit(machine.fit(at)?) * f64::from(n)));
                let nearly_first = first * (1.0 - sizes[units[0].0 as usize].step / 8.0);
                each.sum::<f64>() > break_even.max(nearly_first)
            });
            let (units, earned) = still_good.unwrap_or_else(|| {
                let filling = knapsack.fill(index, left, profit, break_even, BRANCHES);
                promise.get_or_insert(filling.bound / break_even);
                (filling.units, filling.profit)
            });
            last = Some((units.clone(), earned));
            let pattern = Pattern { offer, units };
            let repeats = if earned > break_even { left.repeats(problem, &pattern) } else { 0 };
            if repeats == 0 {
                break;
            }
            let wanted = &self.residual.units;
            let share = |&(at, n): &(u32, u32)| f64::from(n) / f64::from(wanted[at as usize]);
            let largest_share = pattern.units.iter().map(share).fold(0.0, f64::max);
            let nodes = ((MAX_COVER / largest_share) as u32).clamp(1, repeats);
            // Caps and quotas run out within a pass, but units only grow cheaper.
            left.take(problem, &pattern, nodes);
            for entry in &pattern.units {
                let shape = entry.0 as usize;
                left.units[shape] = wanted[shape];
                duals.units[shape] *= (-sizes[shape].step * f64::from(nodes) * share(entry)).exp();
            }
            pass.push((pattern, nodes));
        }
        promise.unwrap_or(0.0)
    }
}
