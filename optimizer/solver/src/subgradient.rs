//! A warm start for column generation: nearly optimal dual prices, and patterns to match, with no linear programme.
//!
//! It is an incremental subgradient method. Each pass raises every shape's dual price by a small step. It then
//! goes through the machines and takes each pattern of negative reduced cost, lowering a shape's price by the
//! step times the share of its demand that the pattern covers. Prices stop moving when a pass covers each shape
//! exactly once, which is the condition for optimal duals. The master's own duals oscillate for many more rounds.

use super::column_generation::{Generator, break_even, profit};
use super::effort::Allowance;
use super::master::{Duals, Master};
use super::problem::{Mix, Pattern};
use super::stock::Stock;

/// A step shrinks by this factor after each pass in which its dual price held its place.
const COOLING: f64 = 0.72;
/// The same from this many units, where most of a region sells out and dual prices are slower to settle.
const SLOW_COOLING: (u64, f64) = (30_000, 0.82);
/// Branches for each filling. With fewer, dual prices settle where better fillings still earn a surplus.
const PATIENCE: usize = 100;
/// The natural logarithm of the most that a price rises in one pass. More overshoots.
pub(super) const MAX_STEP: f64 = 0.25;
/// By then a step that shrinks at each pass is far below any that is asked for, so this only bounds prices that drift.
const MAX_PASSES: usize = 40;

/// The most of any shape that one claim takes, unless a single node takes more.
const BITE: f64 = 0.5;

/// How fast one shape's dual price moves.
#[derive(Clone, Copy)]
struct Pace {
    step: f64,
    /// The share of its units that the last pass claimed.
    claimed: f64,
}

impl Generator<'_> {
    /// Moves `duals` towards the optimum with steps from `steps.0` down to `steps.1`.
    ///
    /// Gives the nodes that each pass claimed, the last pass first.
    pub fn warm_start(
        &mut self,
        master: &Master,
        duals: &mut Duals,
        steps: (f64, f64),
        allowance: Allowance,
    ) -> Vec<Mix> {
        let mut order: Vec<(f64, usize)> =
            (0..self.problem.machines.len()).map(|machine| (1.0, machine)).collect();
        let mut paces = vec![Pace { step: steps.0, claimed: 1.0 }; duals.units.len()];
        let cooling =
            if master.stock.total_units() < SLOW_COOLING.0 { COOLING } else { SLOW_COOLING.1 };
        let mut passes = Vec::new();
        while passes.len() < MAX_PASSES && !allowance.is_spent() {
            let volumes = || {
                duals
                    .units
                    .iter()
                    .zip(&master.stock.units)
                    .map(|(dual, units)| dual * f64::from(*units))
            };
            let step = volumes().zip(&paces).map(|(volume, pace)| volume * pace.step).sum::<f64>()
                / volumes().sum::<f64>();
            if step.is_nan() || step < steps.1 {
                break;
            }
            duals.units.iter_mut().zip(&paces).for_each(|(dual, pace)| *dual *= pace.step.exp());
            let (mut stock, raised, mut claims) =
                (master.stock.clone(), duals.units.clone(), Mix::new());
            for (promise, machine) in &mut order {
                *promise = self.claim(*machine, master, &mut stock, duals, &paces, &mut claims);
            }
            order.sort_by(|a, b| b.0.total_cmp(&a.0));
            for ((pace, raised), dual) in paces
                .iter_mut()
                .zip(raised)
                .zip(&duals.units)
                .filter(|((_, raised), _)| *raised > 0.0)
            {
                // A dual price that keeps moving one way is still far from its place.
                let claimed = (raised / dual).ln() / pace.step;
                let drifting = claimed.max(pace.claimed) < 0.6 || claimed.min(pace.claimed) > 1.6;
                *pace = Pace {
                    step: (pace.step * if drifting { 1.1 } else { cooling }).min(MAX_STEP),
                    claimed,
                };
            }
            allowance.spend(self.knapsack.take_steps() + 500 * claims.len() + 50 * order.len());
            passes.push(claims);
        }
        passes.reverse();
        passes
    }

    /// Claims nodes of one machine, and says how much its best one earned for its charge.
    fn claim(
        &mut self,
        machine: usize,
        master: &Master,
        stock: &mut Stock,
        duals: &mut Duals,
        paces: &[Pace],
        claims: &mut Mix,
    ) -> f64 {
        let problem = self.problem;
        let (mut promise, mut last) = (None, None::<(Vec<(u32, u32)>, f64)>);
        while let Some(offer) = stock.open_offer(problem, &problem.machines[machine]) {
            let break_even = break_even(problem, master, duals, offer);
            // Filling a node costs far more than checking that the last filling still pays.
            let earned = |units: &[(u32, u32)]| {
                let profit = profit(problem, master, duals, machine);
                units
                    .iter()
                    .filter_map(|&(shape, units)| {
                        Some(profit(problem.machines[machine].fit(shape)?) * f64::from(units))
                    })
                    .sum::<f64>()
            };
            let still_good = last.take().filter(|(units, first)| {
                earned(units)
                    > break_even.max(first * (1.0 - paces[units[0].0 as usize].step / 8.0))
            });
            let (units, earned) = still_good.unwrap_or_else(|| {
                let filling = self.knapsack.fill(
                    machine,
                    stock,
                    profit(problem, master, duals, machine),
                    break_even,
                    PATIENCE,
                );
                promise.get_or_insert(filling.bound / break_even);
                (filling.units, filling.profit)
            });
            last = Some((units.clone(), earned));
            let pattern = Pattern { offer, units };
            let repeats = if earned > break_even { stock.repeats(problem, &pattern) } else { 0 };
            if repeats == 0 {
                break;
            }
            let share = |&(shape, units): &(u32, u32)| {
                f64::from(units) / f64::from(master.stock.units[shape as usize])
            };
            let nodes = ((BITE / pattern.units.iter().map(share).fold(0.0, f64::max)) as u32)
                .clamp(1, repeats);
            // Caps and quotas run out within a pass, but units only grow cheaper.
            stock.take(problem, &pattern, nodes);
            for entry in &pattern.units {
                stock.units[entry.0 as usize] = master.stock.units[entry.0 as usize];
                duals.units[entry.0 as usize] *=
                    (-paces[entry.0 as usize].step * f64::from(nodes) * share(entry)).exp();
            }
            claims.push((pattern, nodes));
        }
        promise.unwrap_or(0.0)
    }
}
