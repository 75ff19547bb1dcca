//! Moves a node's pods, together, to another offer.

use super::node::Size;
use super::problem::{Mix, Pattern, Problem, Weights};
use super::stock::Stock;

/// The least charged node in `stock` that holds `units` and costs at most `max_price`.
pub(super) fn reassign(
    problem: &Problem,
    stock: &Stock,
    units: &[(u32, u32)],
    weights: Weights,
    max_price: f64,
) -> Option<Pattern> {
    let mut size = Size::default();
    units.iter().for_each(|&(shape, count)| size.join(&problem.shapes[shape as usize].size, count));
    let mut pattern = Pattern { offer: 0, units: units.to_vec() };
    let (mut least, mut best) = (f64::INFINITY, None);
    for machine in &problem.machines {
        let price = problem.offers[machine.offers.start].price;
        if weights.price * price >= least || price > max_price {
            break;
        }
        if machine.room.most(&size) == 0 {
            continue;
        }
        let Some(offer) = stock
            .open_offer(problem, machine)
            .filter(|offer| problem.offers[*offer].price <= max_price)
        else {
            continue;
        };
        let charge = units.iter().try_fold(
            weights.price * problem.offers[offer].price,
            |charge, &(shape, count)| {
                Some(charge + problem.loss(machine.fit(shape)?, weights) * f64::from(count))
                    .filter(|charge| *charge < least)
            },
        );
        pattern.offer = offer;
        if let Some(charge) = charge.filter(|_| stock.repeats(problem, &pattern) > 0) {
            (least, best) = (charge, Some(offer));
        }
    }
    best.map(|offer| Pattern { offer, ..pattern })
}

/// Rehouses every node of `mix` that gains by it. `stock` is what `mix` leaves.
///
/// `spare` is the budget that is left. While it is negative only cheaper nodes are taken, and only until it is met.
pub(super) fn rehouse_all(
    problem: &Problem,
    stock: &mut Stock,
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
        let old_price = problem.offers[old.offer].price;
        stock.put_back(problem, &old, 1);
        let found = reassign(problem, stock, &old.units, weights, old_price + spare.max(0.0));
        stock.take(problem, &old, 1);
        let Some(new) = found.filter(|new| {
            problem.charge(new, weights) < problem.charge(&old, weights) * (1.0 - 1e-12)
        }) else {
            continue;
        };
        let extra = problem.offers[new.offer].price - old_price;
        let wanted = match (saving, extra > 0.0) {
            (true, _) => (*spare / extra).abs().ceil() as u32,
            (false, true) => (*spare / extra) as u32,
            (false, false) => nodes,
        };
        // Nodes that stay must still fit the quotas beside those that move, so try fewer if they do not.
        let mut moved = wanted.min(nodes).min(stock.caps[new.offer]);
        while moved > 0 {
            stock.put_back(problem, &old, moved);
            if stock.repeats(problem, &new) >= moved {
                stock.take(problem, &new, moved);
                *spare -= extra * f64::from(moved);
                mix[at].1 -= moved;
                mix.push((new, moved));
                break;
            }
            stock.take(problem, &old, moved);
            moved /= 2;
        }
    }
    mix.retain(|(_, nodes)| *nodes > 0);
}

/// Brings `mix` within `budget` if rehousing can, then spends what is left where it gains most.
///
/// `strict` are weights at which the budget is about met, and `weights` the objective's own.
pub(super) fn fit_budget(
    problem: &Problem,
    stock: &mut Stock,
    mix: &mut Mix,
    weights: Weights,
    strict: Weights,
    budget: f64,
) {
    let mut spare = budget - problem.yield_of(mix).cost;
    for factor in [1.0, 1.1, 1.3, 2.0, 5.0, 1e6] {
        if spare < 0.0 {
            rehouse_all(
                problem,
                stock,
                mix,
                Weights { price: strict.price * factor, ..strict },
                &mut spare,
            );
        }
    }
    for share in [1.0, 0.8, 0.5, 0.0] {
        if spare >= 0.0 {
            let price = weights.price + share * (strict.price - weights.price);
            rehouse_all(problem, stock, mix, Weights { price, ..weights }, &mut spare);
        }
    }
}
