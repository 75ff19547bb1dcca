//! SpotVerse: all pods of a shape on the one cheapest pool that scores well for placement and interruptions.

use spotwright_solver::{Mix, nodes_for};

use crate::Offering;
use crate::model::{Candidate, Stage};

/// SpotVerse asks that placement score and interruption score sum to 6. The latter runs from 3 in the best
/// Spot Advisor band down to 1. With no placement score the band alone decides.
pub(super) fn qualifies(candidate: &Candidate) -> bool {
    let band = candidate
        .offering
        .risk
        .map(|risk| Offering::BAND_RISK.iter().filter(|band| risk > **band).count());
    let interruption_score = band.map_or(-1.0, |band| 3.0 - 0.5 * band as f64);
    candidate.is_spot()
        && f64::from(candidate.offering.placement_score.unwrap_or(3)) + interruption_score >= 6.0
}

/// The stage must have one shape.
pub(super) fn choose(stage: &Stage, per_pod: bool) -> Mix {
    let problem = &stage.problem;
    let slots = |offer: usize| problem.machine_of(offer).fit(0).map(|fit| fit.most);
    let priced = (0..problem.offers.len()).filter_map(|offer| {
        let slots = slots(offer)?;
        Some((
            problem.offers[offer].price / if per_pod { f64::from(slots) } else { 1.0 },
            stage.site_of(offer),
            offer,
            slots,
        ))
    });
    let (mut stock, mut mix) = (stage.stock.clone(), Mix::new());
    if let Some((_, _, offer, slots)) =
        priced.min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)))
    {
        for (pattern, nodes) in nodes_for(offer, 0, slots, stock.units[0]) {
            stock.buy(problem, pattern, nodes, &mut mix);
        }
    }
    mix
}
