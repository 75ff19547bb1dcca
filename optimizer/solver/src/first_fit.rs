//! First fit decreasing, as Karpenter packs pods that have no topology rules. No search returns a worse mix.
//!
//! Pods go largest first onto a node for as long as any machine could still hold them all. The node is then
//! the cheapest offer that does.

use std::cmp::Reverse;

use super::bin::Bin;
use super::problem::{Mix, Pattern, Problem};
use super::residual::Residual;

/// Places all that it can.
pub fn first_fit(problem: &Problem, residual: &Residual) -> Mix {
    let mut order: Vec<u32> = residual.wanted().map(|(shape, _)| shape).collect();
    order.sort_by_key(|&shape| Reverse(problem.shapes[shape as usize].size.cpu_and_memory()));
    let (mut left, mut mix) = (residual.clone(), Mix::new());
    for from in 0..order.len() {
        while let Some(pattern) = fill_node(problem, &left, &order[from..])
            && left.buy(problem, pattern, u32::MAX, &mut mix) > 0
        {}
    }
    mix
}

/// A node for the first of `order` and whatever else fits, or `None` if that shape needs or has no place.
fn fill_node(problem: &Problem, left: &Residual, order: &[u32]) -> Option<Pattern> {
    let first = *order.first().filter(|shape| left.units[**shape as usize] > 0)?;
    let (mut most, mut bins) = (1, Vec::new());
    for machine in problem.machines.iter().rev() {
        if machine.fit(first).is_some_and(|fit| fit.most >= most)
            && let Some(offer) = left.open_offer(problem, machine)
        {
            let bin = Bin::new(problem, machine, left);
            let holds = bin.most(first).min(left.units[first as usize]);
            if holds > most {
                most = holds;
                bins.clear();
            }
            bins.extend((holds == most).then_some((offer, bin, 0)));
        }
    }

    let mut units = Vec::new();
    for &shape in order.iter().filter(|shape| left.units[**shape as usize] > 0) {
        for (offer, bin, holds) in &mut bins {
            *holds = bin.most(shape).min(left.units[shape as usize]);
            if *holds > 0 && problem.machine_of(*offer).fit(shape).is_none() {
                *holds = 0;
            }
        }
        let most = bins.iter().map(|(.., holds)| *holds).max()?;
        if most > 0 {
            bins.retain(|(.., holds)| *holds == most);
            bins.iter_mut().for_each(|(_, bin, _)| bin.add(shape, most));
            units.push((shape, most));
        }
    }
    units.sort_unstable();
    let (_, offer) = bins.iter().map(|&(at, ..)| (problem.price(at).to_bits(), at)).min()?;
    Some(Pattern { offer, units })
}
