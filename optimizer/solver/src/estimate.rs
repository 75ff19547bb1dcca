//! Estimates of a unit's dual price, from before any relaxation is solved.

use super::problem::{Fit, Machine, Problem, Weights};
use super::residual::Residual;

/// By shape, its least charge on any open machine when it pays `share` of the node. 0 where it has no machine.
fn least_charges(
    problem: &Problem,
    residual: &Residual,
    weights: Weights,
    share: impl Fn(&Machine, &Fit) -> f64,
) -> Vec<f64> {
    let mut least = vec![f64::INFINITY; problem.shapes.len()];
    for machine in &problem.machines {
        let Some(offer) = residual.open_offer(problem, machine) else { continue };
        let price = weights.price * problem.price(offer);
        for (fit, _) in residual.wanted_on(machine) {
            let least = &mut least[fit.shape as usize];
            *least = least.min(price * share(machine, fit) + problem.loss(fit, weights));
        }
    }
    least.into_iter().map(|charge| if charge.is_finite() { charge } else { 0.0 }).collect()
}

/// The charge of a unit on a node full of its own kind.
pub(super) fn estimated_duals(
    problem: &Problem,
    residual: &Residual,
    weights: Weights,
) -> Vec<f64> {
    least_charges(problem, residual, weights, |_, fit| 1.0 / f64::from(fit.most))
}

/// The charge of a unit on a node of its own.
pub(super) fn solo_charges(problem: &Problem, residual: &Residual, weights: Weights) -> Vec<f64> {
    least_charges(problem, residual, weights, |_, _| 1.0)
}

/// Lower bounds on the charge of any mix, from CPU alone, memory alone and half of each.
///
/// Each holds whatever else shares the nodes, so bounds for parts of a request add up entry by entry.
pub fn resource_bounds(problem: &Problem, residual: &Residual, weights: Weights) -> [f64; 3] {
    [1.0, 0.0, 0.5].map(|cpu_weight| {
        let charges = least_charges(problem, residual, weights, |machine, fit| {
            let size = &problem.shapes[fit.shape as usize].size;
            let share = |of: usize| size.need(of) as f64 / machine.capacity.free[of].max(1) as f64;
            cpu_weight * share(super::CPU) + (1.0 - cpu_weight) * share(super::MEMORY)
        });
        residual.valued_at(&charges)
    })
}
