//! Large-neighbourhood search: empty a few nodes, the most wasteful among them, and solve for their pods afresh.

use super::column_generation::Scope;
use super::dive::Dive;
use super::goal::Incumbent;
use super::master::Master;
use super::problem::{Mix, Pattern};
use super::subsets;

/// Tries in a row that may fail before the search ends: about five for each size of neighbourhood.
const MAX_FAILURES: usize = 24;
/// Steps up to which the emptied pods are solved exactly: about 2 ms, so that the allowance lasts for dozens of tries.
const EXACT_STEPS: f64 = 2e6;
/// The root's patterns that each dive starts from. Every try pays for adding them.
const KNOWN_PATTERNS: usize = 300;
/// Multiples of the golden ratio spread evenly over (0, 1), and stand in for random numbers.
const GOLDEN: f64 = 0.618_033_988_749_895;

pub(super) fn improve(dive: &mut Dive, root: &Master, best: &mut Incumbent, tolerance: f64) {
    let (problem, known) = (root.problem, root.best_patterns(KNOWN_PATTERNS));
    let (mut failures, mut tries) = (0, 0);
    while failures < MAX_FAILURES && best.gap() > tolerance && !dive.allowance.is_spent() {
        let strict = dive.with_budget_dual(best.weights());
        let reduced_cost =
            |pattern: &Pattern| problem.charge(pattern, strict) - dive.guess.of(&pattern.units);
        let (mut kept, mut emptied) = (best.mix.clone(), Mix::new());
        kept.sort_by(|a, b| reduced_cost(&b.0).total_cmp(&reduced_cost(&a.0)));
        // Two to six nodes. The powers bend the choice towards the wasteful end.
        for pick in 0..2 + tries % 5 {
            let draw = ((tries * 7 + pick * pick * 3 + pick) as f64 * GOLDEN).fract();
            let at = (draw.powi(if pick == 0 { 4 } else { 2 }) * kept.len() as f64) as usize;
            let Some((pattern, nodes)) = kept.get_mut(at) else { break };
            *nodes -= 1;
            emptied.push((pattern.clone(), 1));
            kept.retain(|(_, nodes)| *nodes > 0);
        }
        let Some(left) = best.residual.after(problem, &kept) else { return };
        dive.allowance.spend(1_000 * kept.len() + 50 * problem.machines.len());

        let (ceiling, steps) = (problem.mix_charge(&emptied, strict), subsets::steps(&left));
        let is_small = steps <= EXACT_STEPS && root.budget.is_none();
        let exact = is_small.then(|| subsets::solve(problem, &left, strict, ceiling).1).flatten();
        dive.allowance.spend(if exact.is_some() { steps as usize } else { 600 * known.len() });
        let refilled = exact.unwrap_or_else(|| {
            let mut master = root.after(&kept, left, best.weights());
            master.add_all(emptied.iter().map(|(pattern, _)| pattern).chain(&known));
            dive.generate(&mut master, Scope::Everything { ceiling }, 3e-3 * ceiling, 5);
            dive.run(&master, tries / 2)
        });
        kept.extend(refilled);
        failures = if best.offer(&kept) { 0 } else { failures + 1 };
        tries += 1;
    }
}
