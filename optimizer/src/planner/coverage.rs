//! Applies the commitments to a plan's on-demand nodes, as the bill would: to those on which they save the most.

use spotwright_solver::QUOTA_SLACK;

use super::packing::NodeSet;
use crate::model::Model;

/// A smaller part of a node would be lost in rounding.
const LEAST_PART: f64 = 1e-6;

/// `sets`, each under the commitment that covers it, and what is left of each commitment.
pub(super) fn cover(model: &Model, mut sets: Vec<NodeSet>) -> (Vec<NodeSet>, Vec<f64>) {
    let (Model { candidates, supply, .. }, mut covered) = (model, Vec::new());
    let mut left: Vec<f64> = supply.commitments.iter().map(|committed| committed.left).collect();
    // `(rank, set, candidate, commitment, draw)`
    let mut options = Vec::new();
    for (at, set) in sets.iter_mut().enumerate().filter(|_| !supply.commitments.is_empty()) {
        let plain = candidates.uncommitted(set.candidate);
        let following = candidates.new.iter().enumerate().skip(plain + 1);
        for (candidate, new, commitment) in
            following.map_while(|(at, new)| Some((at, new, new.commitment?)))
        {
            let draw = supply.commitment_draw(commitment, new);
            let saving = (candidates.new[plain].price - new.price) / draw
                + supply.commitments[commitment].unit_price;
            // Which of several commitments a node goes to is the search's choice, since it weighed them together.
            let is_chosen = left.len() > 1 && candidate == set.candidate;
            options.extend((saving > 0.0).then_some((
                (is_chosen, saving),
                at,
                candidate,
                commitment,
                draw,
            )));
        }
        set.candidate = plain;
    }
    options.sort_by(|(a, ..), (b, ..)| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)));
    for (_, at, candidate, commitment, draw) in options {
        let (set, left) = (&mut sets[at], &mut left[commitment]);
        let whole = set.nodes.min(((*left + QUOTA_SLACK) / draw) as u32);
        *left -= draw * f64::from(whole);
        let is_split = set.nodes > whole
            && *left > LEAST_PART * draw
            && supply.commitments[commitment].is_divisible;
        for (nodes, uncovered) in [(whole, 0.0), (is_split.into(), 1.0 - *left / draw)] {
            set.nodes -= nodes;
            covered.extend((nodes > 0).then(|| NodeSet {
                candidate,
                nodes,
                pods: set.pods.clone(),
                uncovered,
            }));
        }
        *left = if is_split || (whole > 0 && *left <= QUOTA_SLACK) { 0.0 } else { *left };
    }
    covered.extend(sets.into_iter().filter(|set| set.nodes > 0));
    (covered, left)
}
