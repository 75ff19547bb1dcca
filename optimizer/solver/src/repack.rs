//! Local search: empty a few nodes, the most wasteful among them, and solve for their pods afresh.

use super::column_generation::Scope;
use super::dive::Dive;
use super::goal::Best;
use super::master::Master;
use super::problem::{Mix, Pattern, Weights};
use super::subsets;

/// Tries in a row that may fail before the search ends.
const PATIENCE: usize = 24;
/// Steps up to which the emptied pods are solved exactly.
const EXACT: f64 = 2e6;

pub(super) fn repack(dive: &mut Dive, root: &Master, best: &mut Best, tolerance: f64) {
    let problem = dive.problem;
    let duals = dive.guess;
    let known = root.best_patterns(300);
    let (mut failures, mut tries) = (0, 0);
    while failures < PATIENCE && best.gap() > tolerance && !dive.allowance.is_spent() {
        let weights = best.weights();
        let strict = Weights { price: weights.price + duals.budget, ..weights };
        let waste = |pattern: &Pattern| {
            let dual = pattern
                .units
                .iter()
                .map(|&(shape, units)| duals.units[shape as usize] * f64::from(units));
            problem.charge(pattern, strict) - dual.sum::<f64>()
        };
        let mut kept: Mix = best.mix.clone();
        kept.sort_by(|a, b| waste(&b.0).total_cmp(&waste(&a.0)));
        let mut emptied = Mix::new();
        for pick in 0..2 + tries % 5 {
            if kept.is_empty() {
                break;
            }
            // A fixed low-discrepancy sequence, bent towards the wasteful end.
            let draw =
                ((tries * 7 + pick * pick * 3 + pick) as f64 * 0.618_033_988_749_895).fract();
            let at = (draw.powi(if pick == 0 { 4 } else { 2 }) * kept.len() as f64) as usize;
            kept[at].1 -= 1;
            emptied.push((kept[at].0.clone(), 1));
            kept.retain(|(_, nodes)| *nodes > 0);
        }
        let Some(stock) = best.stock.after(problem, &kept) else { return };
        dive.allowance.spend(1_000 * kept.len() + 50 * problem.machines.len());

        let ceiling = problem.mix_charge(&emptied, strict);
        let steps = subsets::steps(&stock);
        let exact = (steps <= EXACT && root.budget.is_none())
            .then(|| subsets::solve(problem, &stock, strict, ceiling).1)
            .flatten();
        dive.allowance.spend(if exact.is_some() { steps as usize } else { 600 * known.len() });
        let refilled = exact.unwrap_or_else(|| {
            let budget = root.budget.map(|budget| budget - problem.yield_of(&kept).cost);
            let mut master = Master::new(problem, stock, budget, weights, dive.penalties);
            emptied
                .iter()
                .map(|(pattern, _)| pattern)
                .chain(&known)
                .for_each(|pattern| _ = master.add(pattern));
            dive.generator.run(
                &mut master,
                duals,
                Scope::Everything { ceiling },
                3e-3 * ceiling,
                5,
                dive.allowance,
            );
            dive.run(&master, tries / 2)
        });
        kept.extend(refilled);
        failures = if best.offer(&kept) { 0 } else { failures + 1 };
        tries += 1;
    }
}
