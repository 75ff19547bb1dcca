//! Moves a node's pods, together, to another offer.

use super::bin::Size;
use super::problem::{Mix, Pattern, Problem, Weights};
use super::residual::Residual;

/// The least charged node in `residual` that holds `units` and costs at most `max_price`.
pub(super) fn reassign(
    problem: &Problem,
    residual: &Residual,
    units: &[(u32, u32)],
    weights: Weights,
    max_price: f64,
) -> Option<Pattern> {
    let mut size = Size::default();
    units.iter().for_each(|&(shape, count)| size.join(&problem.shapes[shape as usize].size, count));
    let mut pattern = Pattern { offer: 0, units: units.to_vec() };
    let (mut least, mut best) = (f64::INFINITY, None);
    for machine in &problem.machines {
        let price = problem.price(machine.offers.start);
        if weights.price * price >= least || price > max_price {
            break;
        }
        if !machine.capacity.holds(&size) {
            continue;
        }
        let open = residual.open_offer(problem, machine);
        let Some(offer) = open.filter(|offer| problem.price(*offer) <= max_price) else { continue };
        let charge =
            units.iter().try_fold(weights.price * problem.price(offer), |sum, &(at, n)| {
                let sum = sum + problem.loss(machine.fit(at)?, weights) * f64::from(n);
                (sum < least).then_some(sum)
            });
        pattern.offer = offer;
        if let Some(charge) = charge.filter(|_| residual.repeats(problem, &pattern) > 0) {
            (least, best) = (charge, Some(offer));
        }
    }
    best.map(|offer| Pattern { offer, ..pattern })
}

/// Reassigns every node of `mix` that gains by it. `residual` is what `mix` leaves.
///
/// `spare` is the budget that is left. While it is negative only cheaper nodes are taken, and only until it is met.
pub(super) fn reassign_all(
    problem: &Problem,
    residual: &mut Residual,
    mix: &mut Mix,
    weights: Weights,
    spare: &mut f64,
) {
    let saving = *spare < 0.0;
    for at in 0..mix.len() {
        let (old, nodes) = mix[at].clone();
        if saving && *spare >= 0.0 {
            break;
        }
        let old_price = problem.price(old.offer);
        residual.put_back(problem, &old, 1);
        let found = reassign(problem, residual, &old.units, weights, old_price + spare.max(0.0));
        residual.take(problem, &old, 1);
        let to_beat = problem.charge(&old, weights) * (1.0 - 1e-12);
        let Some(new) = found.filter(|new| problem.charge(new, weights) < to_beat) else {
            continue;
        };
        let extra = problem.price(new.offer) - old_price;
        let wanted = match (saving, extra > 0.0) {
            (true, _) => (*spare / extra).abs().ceil() as u32,
            (false, true) => (*spare / extra) as u32,
            (false, false) => nodes,
        };
        // Nodes that stay must still fit the quotas beside those that move, so try fewer if they do not.
        let mut moved = wanted.min(nodes).min(residual.caps[new.offer]);
        while moved > 0 {
            residual.put_back(problem, &old, moved);
            if residual.repeats(problem, &new) >= moved {
                residual.take(problem, &new, moved);
                *spare -= extra * f64::from(moved);
                mix[at].1 -= moved;
                mix.push((new, moved));
                break;
            }
            residual.take(problem, &old, moved);
            moved /= 2;
        }
    }
    mix.retain(|(_, nodes)| *nodes > 0);
}

/// Brings `mix` within `budget` if reassigning can, then spends what is left where it gains most.
///
/// `strict` are weights at which the budget is about met, and `weights` the objective's own.
pub(super) fn fit_budget(
    problem: &Problem,
    residual: &mut Residual,
    mix: &mut Mix,
    weights: Weights,
    strict: Weights,
    budget: f64,
) {
    let mut spare = budget - problem.sums_of(mix).cost;
    // Gentle steps first give up the least work. In the last one only price counts.
    for factor in [1.0, 1.1, 1.3, 2.0, 5.0, 1e6] {
        if spare < 0.0 {
            let stricter = Weights { price: strict.price * factor, ..strict };
            reassign_all(problem, residual, mix, stricter, &mut spare);
        }
    }
    for share in [1.0, 0.8, 0.5, 0.0] {
        if spare >= 0.0 {
            let price = weights.price + share * (strict.price - weights.price);
            reassign_all(problem, residual, mix, Weights { price, ..weights }, &mut spare);
        }
    }
}
