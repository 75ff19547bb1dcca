//! A quick complete mix: again and again, the node whose pods have the highest dual value for its charge.

use std::collections::BinaryHeap;

use super::estimate::estimated_duals;
use super::knapsack::Knapsack;
use super::problem::{Mix, Pattern, Weights};
use super::reassign::reassign;
use super::residual::Residual;

/// Machines that are refilled before one is chosen. A machine's value only falls, so older values are bounds
/// and the best is likely to be among the first few.
const MAX_REFILLS: usize = 12;
/// The first estimates are for one shape a node. Mixing shapes does better, so they are raised to stay bounds.
const OPTIMISM: f64 = 1.5;

/// Places all that it can, and takes it from `left`.
pub(super) fn greedy(knapsack: &mut Knapsack, left: &mut Residual, weights: Weights) -> Mix {
    let problem = knapsack.problem;
    let duals = estimated_duals(problem, left, weights);
    // Values are not negative, so their bits order as they do.
    let mut queue = BinaryHeap::new();
    for (index, machine) in problem.machines.iter().enumerate() {
        let Some(offer) = left.open_offer(problem, machine) else { continue };
        let (price, mut dual, mut value) = (weights.price * problem.price(offer), 0.0, 0f64);
        for (fit, units) in left.wanted_on(machine) {
            let each = duals[fit.shape as usize];
            dual = (dual + f64::from(units) * each).min(f64::from(fit.most) * each).max(dual);
            value = value.max(dual / (price + problem.loss(fit, weights) * dual / each));
        }
        if dual > 0.0 {
            queue.push(((OPTIMISM * value).to_bits(), index));
        }
    }

    let (mut mix, mut last_chosen) = (Mix::new(), None);
    while !left.is_done() {
        let (mut best, mut refilled) = (None::<(f64, Pattern)>, Vec::new());
        while let Some(index) = last_chosen.take().or_else(|| queue.pop().map(|(_, at)| at)) {
            let Some(offer) = left.open_offer(problem, &problem.machines[index]) else { continue };
            let filling = knapsack.fill(index, left, |fit| duals[fit.shape as usize], 0.0, 0);
            if filling.units.is_empty() {
                continue;
            }
            let pattern = Pattern { offer, units: filling.units };
            let value = filling.profit / problem.charge(&pattern, weights);
            refilled.push((value.to_bits(), index));
            best.take_if(|best| best.0 < value);
            let highest = best.get_or_insert((value, pattern)).0.to_bits();
            if refilled.len() >= MAX_REFILLS || queue.peek().is_none_or(|next| next.0 <= highest) {
                break;
            }
        }
        let Some((_, pattern)) = best else { break };
        let chosen = problem.offers[pattern.offer].machine;
        queue.extend(refilled.into_iter().filter(|(_, index)| *index != chosen));
        let cheaper = reassign(problem, left, &pattern.units, weights, f64::INFINITY);
        let bought = left.buy(problem, cheaper.unwrap_or(pattern), u32::MAX, &mut mix);
        last_chosen = (bought > 0).then_some(chosen);
    }
    mix
}
