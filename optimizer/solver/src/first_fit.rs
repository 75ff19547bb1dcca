//! First fit, as Karpenter packs pods that have no topology rules. Every search starts from this mix.
//!
//! Pods go largest first onto a node for as long as any machine could still hold them all. The node is then
//! the cheapest offer that does.

use std::cmp::Reverse;

use super::node::Node;
use super::problem::{Mix, Pattern, Problem};
use super::stock::Stock;

/// Places all that it can, and takes it from `stock`.
pub fn first_fit(problem: &Problem, stock: &mut Stock) -> Mix {
    let mut order: Vec<u32> = (0..).take(problem.shapes.len()).collect();
    order.sort_by_key(|&shape| {
        let size = &problem.shapes[shape as usize].size;
        Reverse((size.need(super::CPU), size.need(super::MEMORY)))
    });
    let mut mix = Mix::new();
    let mut from = 0;
    while let Some(&first) = order.get(from) {
        let pattern = (stock.units[first as usize] > 0)
            .then(|| fill_node(problem, stock, &order[from..]))
            .flatten();
        if pattern.is_none_or(|pattern| stock.buy(problem, pattern, u32::MAX, &mut mix) == 0) {
            from += 1;
        }
    }
    mix
}

/// A node for the first of `order` and whatever else fits, or `None` if that shape has no place.
fn fill_node(problem: &Problem, stock: &Stock, order: &[u32]) -> Option<Pattern> {
    let first = *order.first()?;
    let wanted = stock.units[first as usize];
    let (mut most, mut candidates) = (1, Vec::new());
    for machine in problem.machines.iter().rev() {
        let Some(offer) = machine
            .fit(first)
            .filter(|fit| fit.most >= most)
            .and_then(|_| stock.open_offer(problem, machine))
        else {
            continue;
        };
        let node = Node::new(problem, machine, stock);
        let holds = node.most(first).min(wanted);
        if holds > most {
            most = holds;
            candidates.clear();
        }
        if holds == most {
            candidates.push((offer, node, 0));
        }
    }

    let mut units = Vec::new();
    for &shape in order.iter().filter(|shape| stock.units[**shape as usize] > 0) {
        for (offer, node, holds) in &mut candidates {
            *holds = node.most(shape).min(stock.units[shape as usize]);
            if *holds > 0 && problem.machine_of(*offer).fit(shape).is_none() {
                *holds = 0;
            }
        }
        let most = candidates.iter().map(|(.., holds)| *holds).max()?;
        if most > 0 {
            candidates.retain(|(.., holds)| *holds == most);
            candidates.iter_mut().for_each(|(_, node, _)| node.add(shape, most));
            units.push((shape, most));
        }
    }
    units.sort_unstable();
    let offers = candidates.iter().map(|(offer, ..)| *offer);
    let offer = offers.min_by(|&a, &b| {
        problem.offers[a].price.total_cmp(&problem.offers[b].price).then(a.cmp(&b))
    })?;
    Some(Pattern { offer, units })
}
