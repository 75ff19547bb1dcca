//! When supply is short: the mix that places the most pods, higher priorities first.

use std::cmp::Reverse;

use super::closing;
use super::column_generation::{Generator, Scope};
use super::dive::Dive;
use super::effort::Effort;
use super::greedy::greedy;
use super::master::Master;
use super::problem::{Mix, Problem, Weights};
use super::stock::Stock;

/// The most that one priority's pods outweigh the lowest one's. More would drown prices in rounding error.
const MAX_WEIGHT: f64 = 1e6;

/// The best of `starts` and of what a search finds, which it skips unless `thorough`.
pub(super) fn most_pods(
    problem: &Problem,
    stock: &Stock,
    mut starts: Vec<Mix>,
    effort: &Effort,
    thorough: bool,
) -> Mix {
    let mut priorities: Vec<i32> = problem.shapes.iter().map(|shape| shape.priority).collect();
    priorities.sort_unstable_by_key(|priority| Reverse(*priority));
    priorities.dedup();
    let mut generator = Generator::new(problem);
    if priorities.len() > 1 {
        starts.push(in_order_of_priority(problem, &mut generator, stock, &priorities));
    }
    let unplaced = |mix: &Mix| -> Vec<u64> {
        let left = stock.after(problem, mix).unwrap_or_else(|| stock.clone());
        priorities.iter().map(|priority| pods_at(problem, &left, *priority)).collect()
    };
    let pick = |mixes: Vec<Mix>| {
        let cost = |mix: &Mix| problem.yield_of(mix).cost;
        mixes
            .into_iter()
            .min_by(|a, b| unplaced(a).cmp(&unplaced(b)).then(cost(a).total_cmp(&cost(b))))
            .unwrap_or_default()
    };
    if !thorough || effort.must_stop() {
        return pick(starts);
    }

    // Price only breaks ties here: the cheapest mix for the pods that are placed is found afterwards.
    let dearest = problem.offers.iter().map(|offer| offer.price).fold(0.0, f64::max);
    let weights = Weights { price: 1e-3 / dearest, work: 0.0 };
    let penalties = penalties(problem, stock, &priorities);
    let charge = |mix: &Mix| {
        let left = stock.after(problem, mix).unwrap_or_else(|| stock.clone());
        problem.mix_charge(mix, weights)
            + left
                .units
                .iter()
                .zip(&penalties)
                .map(|(units, penalty)| f64::from(*units) * penalty)
                .sum::<f64>()
    };
    let mut master = Master::new(problem, stock.clone(), None, weights, &penalties);
    starts.iter().flatten().for_each(|(pattern, _)| _ = master.add(pattern));
    let allowance = effort.allow(300_000_000);
    let tolerance = 0.01 + 1e-3 * stock.total_units() as f64;
    master.solve(allowance);
    let guess = master.duals();
    let proof = generator.run(
        &mut master,
        &guess,
        Scope::Everything { ceiling: f64::INFINITY },
        tolerance,
        100,
        allowance,
    );
    let guess = proof.as_ref().map_or(&guess, |proof| &proof.duals);
    let mut dive = Dive {
        problem,
        guess,
        rounds: 4,
        generator: &mut generator,
        penalties: &penalties,
        allowance,
    };
    starts.push(dive.run(&master, 0));

    let best = pick(starts);

    let ceiling = charge(&best);
    let open = proof.filter(|proof| ceiling - proof.bound > 0.9 && !allowance.is_spent());
    // Only a mix with a whole pod more is of interest.
    let patterns = open.and_then(|proof| {
        closing::candidate_patterns(
            problem,
            &mut generator.knapsack,
            &master,
            &proof,
            ceiling - 0.5,
        )
    });
    let closed = patterns.and_then(|patterns| {
        closing::solve(
            problem,
            &master,
            &patterns,
            Some(&penalties),
            ceiling,
            effort.allow(100_000_000),
        )
        .mix
    });
    pick([best].into_iter().chain(closed).collect())
}

fn pods_at(problem: &Problem, stock: &Stock, priority: i32) -> u64 {
    let shapes =
        problem.shapes.iter().zip(&stock.units).filter(|(shape, _)| shape.priority == priority);
    shapes.map(|(shape, units)| u64::from(shape.pods) * u64::from(*units)).sum()
}

/// A pod outweighs all pods of lower priority together.
fn penalties(problem: &Problem, stock: &Stock, priorities: &[i32]) -> Vec<f64> {
    let mut weight = 1.0;
    let mut weights = std::collections::BTreeMap::new();
    for &priority in priorities.iter().rev() {
        weights.insert(priority, weight);
        weight = (weight * (1.0 + pods_at(problem, stock, priority) as f64)).min(MAX_WEIGHT);
    }
    problem.shapes.iter().map(|shape| weights[&shape.priority] * f64::from(shape.pods)).collect()
}

fn in_order_of_priority(
    problem: &Problem,
    generator: &mut Generator,
    stock: &Stock,
    priorities: &[i32],
) -> Mix {
    let mut left = stock.clone();
    let mut mix = Mix::new();
    for priority in priorities {
        let units = problem
            .shapes
            .iter()
            .zip(&stock.units)
            .map(|(shape, units)| if shape.priority == *priority { *units } else { 0 });
        left.units = units.collect();
        mix.extend(greedy(problem, &mut generator.knapsack, &mut left, Weights::COST));
    }
    mix
}
