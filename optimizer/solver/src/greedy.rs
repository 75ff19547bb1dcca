//! A quick complete mix: again and again, the node whose pods are worth most for its charge.

use std::collections::BinaryHeap;

use super::estimate::estimated_duals;
use super::knapsack::Knapsack;
use super::problem::{Mix, Pattern, Problem, Weights};
use super::reassign::reassign;
use super::stock::Stock;

/// Machines that are refilled before one is chosen. A machine's value only falls, so older values are bounds.
const LOOKS: usize = 12;

/// Places all that it can, and takes it from `stock`.
pub(super) fn greedy(
    problem: &Problem,
    knapsack: &mut Knapsack,
    stock: &mut Stock,
    weights: Weights,
) -> Mix {
    let duals = estimated_duals(problem, stock, weights);
    // Values are not negative, so their bits order as they do.
    let mut queue = BinaryHeap::new();
    for (index, machine) in problem.machines.iter().enumerate() {
        let Some(offer) = stock.open_offer(problem, machine) else { continue };
        let (mut dual, mut value) = (0.0, 0f64);
        for fit in machine.fits.iter().filter(|fit| stock.units[fit.shape as usize] > 0) {
            let (units, each) = (
                f64::from(fit.most.min(stock.units[fit.shape as usize])),
                duals[fit.shape as usize],
            );
            dual = (dual + units * each).min(f64::from(fit.most) * each).max(dual);
            value = value.max(
                dual / (weights.price * problem.offers[offer].price
                    + problem.loss(fit, weights) * dual / each),
            );
        }
        if dual > 0.0 {
            queue.push(((1.5 * value).to_bits(), index));
        }
    }

    let mut mix = Mix::new();
    let mut last_chosen = None;
    while !stock.is_done() {
        let mut best: Option<(f64, Pattern)> = None;
        let mut looked = Vec::new();
        let mut again = last_chosen.take();
        while let Some(index) = again.take().or_else(|| queue.pop().map(|(_, index)| index)) {
            let Some(offer) = stock.open_offer(problem, &problem.machines[index]) else { continue };
            let filling = knapsack.fill(index, stock, |fit| duals[fit.shape as usize], 0.0, 0);
            if filling.units.is_empty() {
                continue;
            }
            let pattern = Pattern { offer, units: filling.units };
            let value = filling.profit / problem.charge(&pattern, weights);
            looked.push((value.to_bits(), index));
            let best = best
                .insert(best.clone().filter(|best| best.0 >= value).unwrap_or((value, pattern)));
            if looked.len() >= LOOKS
                || queue.peek().is_none_or(|(next, _)| *next <= best.0.to_bits())
            {
                break;
            }
        }
        let Some((_, pattern)) = best else { break };
        let chosen = problem.offers[pattern.offer].machine;
        queue.extend(looked.into_iter().filter(|(_, index)| *index != chosen));
        last_chosen = Some(chosen);
        let pattern =
            reassign(problem, stock, &pattern.units, weights, f64::INFINITY).unwrap_or(pattern);
        if stock.buy(problem, pattern, u32::MAX, &mut mix) == 0 {
            last_chosen = None;
        }
    }
    mix
}
