//! When supply is short: the mix that places the most pods, higher priorities first.
//!
//! A pod that is left out is charged 1, or more at a higher priority. Price only breaks ties, since the
//! cheapest mix for the pods that are placed is found afterwards.

use std::collections::{BTreeMap, BTreeSet};

use super::column_generation::Scope;
use super::dive::Dive;
use super::effort::{Effort, Quality};
use super::greedy::greedy;
use super::knapsack::Knapsack;
use super::master::Master;
use super::problem::{Mix, Problem, Shape, Weights};
use super::residual::Residual;

/// The most that one priority's pods outweigh the lowest one's. More would drown prices in rounding error.
const MAX_WEIGHT: f64 = 1e6;
/// The charge of the dearest node, so small that no saving is worth a pod.
const TIE_BREAK: f64 = 1e-3;
/// Steps for the relaxation and the dive, and for the integer programme: as in the main search's dive and proof.
const DIVE_STEPS: u64 = 300_000_000;
const PROOF_STEPS: u64 = 100_000_000;

/// The best of `starts` and of what a search finds.
pub(super) fn most_pods(
    problem: &Problem,
    residual: &Residual,
    mut starts: Vec<Mix>,
    effort: &Effort,
    quality: Quality,
) -> Mix {
    let priorities: BTreeSet<i32> = problem.shapes.iter().map(|shape| shape.priority).collect();
    let knapsack = &mut Knapsack::new(problem);
    if priorities.len() > 1 {
        let (mut left, mut mix) = (residual.clone(), Mix::new());
        for priority in priorities.iter().rev() {
            left.units = units_at(problem, residual, *priority).map(|(_, units)| units).collect();
            mix.extend(greedy(knapsack, &mut left, Weights::COST));
        }
        starts.push(mix);
    }
    let left_by = |mix: &Mix| residual.after(problem, mix).unwrap_or_else(|| residual.clone());
    let pick = |mixes: Vec<Mix>| {
        let rank = |mix: &Mix| {
            let left = left_by(mix);
            let unplaced = priorities.iter().rev().map(|at| pods_at(problem, &left, *at));
            (Vec::from_iter(unplaced), problem.sums_of(mix).cost.to_bits())
        };
        mixes.into_iter().min_by_key(rank).unwrap_or_default()
    };
    if quality == Quality::Greedy || effort.must_stop() {
        return pick(starts);
    }

    let dearest = problem.offers.iter().map(|offer| offer.price).fold(0.0, f64::max);
    let weights = Weights { price: TIE_BREAK / dearest, work: 0.0 };
    let penalties = penalties(problem.shapes.iter(), &residual.units);
    let mut master = Master::new(problem, residual.clone(), None, weights, penalties);
    master.add_all(starts.iter().flatten().map(|(pattern, _)| pattern));
    let allowance = effort.allow(DIVE_STEPS);
    master.solve(allowance);
    let (guess, scope) = (master.duals(), Scope::Everything { ceiling: f64::INFINITY });
    let tolerance = 0.01 + TIE_BREAK * residual.total_units() as f64;
    let bound = master.generate_columns(knapsack, &guess, scope, tolerance, 100, allowance);
    let guess = bound.as_ref().map_or(&guess, |bound| &bound.duals);
    starts.push(Dive { knapsack, guess, rounds: 4, allowance }.run(&master, 0));
    let best = pick(starts);

    // Only a mix with a whole pod more is of interest.
    let ceiling = problem.mix_charge(&best, weights) + left_by(&best).valued_at(&master.penalties);
    let better = bound
        .filter(|bound| ceiling - bound.value > 0.9 && !allowance.is_spent())
        .and_then(|bound| master.enumerate_patterns(knapsack, &bound, ceiling - 0.5))
        .and_then(|all| master.solve_integer(&all, true, ceiling, effort.allow(PROOF_STEPS)).1);
    pick([best].into_iter().chain(better).collect())
}

/// Each shape with its units, or with none if it has another priority.
fn units_at<'a>(
    problem: &'a Problem,
    residual: &Residual,
    priority: i32,
) -> impl Iterator<Item = (&'a Shape, u32)> {
    let shapes = problem.shapes.iter().zip(&residual.units);
    shapes.map(move |(shape, units)| (shape, if shape.priority == priority { *units } else { 0 }))
}

fn pods_at(problem: &Problem, residual: &Residual, priority: i32) -> u64 {
    units_at(problem, residual, priority)
        .map(|(shape, n)| u64::from(shape.pods) * u64::from(n))
        .sum()
}

/// By shape, the charge for leaving a unit out. A pod outweighs all pods of lower priority together.
pub(super) fn penalties<'a>(
    shapes: impl Iterator<Item = &'a Shape> + Clone,
    units: &[u32],
) -> Vec<f64> {
    let mut weights = BTreeMap::<i32, f64>::new();
    for (shape, units) in shapes.clone().zip(units) {
        *weights.entry(shape.priority).or_default() += f64::from(shape.pods) * f64::from(*units);
    }
    let mut next = 1.0;
    for weight in weights.values_mut() {
        (*weight, next) = (next, (next * (1.0 + *weight)).min(MAX_WEIGHT));
    }
    shapes.map(|shape| weights[&shape.priority] * f64::from(shape.pods)).collect()
}
