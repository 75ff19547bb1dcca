//! SpotVerse: all pods of a shape on the one cheapest pool that scores well for placement and interruptions.

use spotwright_solver::{Mix, nodes_for};

use crate::Offering;
use crate::model::{Candidate, Subproblem};

/// SpotVerse asks that placement score and interruption score sum to 6. The latter runs from 3 in the best
/// Spot Advisor band down to 1. With no placement score the band alone decides.
pub(super) fn qualifies(candidate: &Candidate) -> bool {
    let band = |risk| Offering::BAND_RISK.iter().filter(|band| risk > **band).count();
    let interruption_score =
        candidate.offering.risk.map_or(-1.0, |risk| 3.0 - 0.5 * band(risk) as f64);
    candidate.is_spot()
        && f64::from(candidate.offering.placement_score.unwrap_or(3)) + interruption_score >= 6.0
}

/// The subproblem must have one shape.
pub(super) fn choose(
    sub @ Subproblem { problem, residual, .. }: &Subproblem,
    per_pod: bool,
) -> Mix {
    let priced = (0..problem.offers.len()).filter_map(|offer| {
        let slots = problem.machine_of(offer).fit(0)?.most;
        let price = problem.price(offer) / if per_pod { f64::from(slots) } else { 1.0 };
        Some((price.to_bits(), sub.candidate_of(offer), offer, slots))
    });
    let (mut left, mut mix) = (residual.clone(), Mix::new());
    if let Some((.., offer, slots)) = priced.min() {
        for (pattern, nodes) in nodes_for(offer, 0, slots, left.units[0]) {
            left.buy(problem, pattern, nodes, &mut mix);
        }
    }
    mix
}
