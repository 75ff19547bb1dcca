//! The integer programme, which closes the gap that rounding leaves.
//!
//! ```text
//! minimise    Σ charge(p) × nodes(p)  +  Σ penalty(s) × unplaced(s)
//! subject to  Σ units(p, s) × nodes(p) + unplaced(s) ≥ wanted(s)     for each shape s
//!             Σ nodes(p) ≤ cap(o), over the patterns p of offer o     for each offer o
//!             Σ draw(p, q) × nodes(p) ≤ quota(q)                      for each quota q
//!             Σ price(p) × nodes(p) ≤ budget
//! ```
//!
//! A mix that beats the one in hand can only use patterns whose reduced cost is within the gap to the bound.
//! When those are few enough to list, the programme over them is the whole problem, and its optimum a proof.

use std::collections::BTreeMap;

use good_lp::{Expression, ProblemVariables, SolverModel, Variable, variable};

use super::column_generation::{Proof, break_even, profit};
use super::effort::Allowance;
use super::knapsack::Knapsack;
use super::master::Master;
use super::problem::{Mix, Pattern, Problem};
use super::stock::Stock;

/// Beyond this many patterns, branch and bound seldom finishes.
const MAX_PATTERNS: usize = 2_500;
/// The objective is scaled to about this, which suits the back end's absolute tolerances.
const OBJECTIVE_SCALE: f64 = 1e4;

/// Every pattern that a mix charged less than `ceiling` could use, or `None` if there are too many.
pub(super) fn candidate_patterns(
    problem: &Problem,
    knapsack: &mut Knapsack,
    master: &Master,
    proof: &Proof,
    ceiling: f64,
) -> Option<Vec<Pattern>> {
    let gap = (ceiling - proof.bound).max(0.0) + 1e-9 * ceiling;
    let mut patterns = Vec::new();
    for (index, machine) in problem.machines.iter().enumerate() {
        let affordable = |offer: &usize| {
            let price = problem.offers[*offer].price;
            master.weights.price * price <= ceiling
                && master.budget.is_none_or(|budget| price <= budget)
        };
        let open = machine
            .offers
            .clone()
            .filter(|offer| master.stock.supply(problem, *offer) > 0)
            .filter(affordable);
        let floors: Vec<_> = open
            .map(|offer| {
                (
                    offer,
                    break_even(problem, master, &proof.duals, offer).max(proof.earnings[index])
                        - gap,
                )
            })
            .collect();
        let Some(floor) = floors.iter().map(|(_, floor)| *floor).min_by(f64::total_cmp) else {
            continue;
        };
        let profit = profit(problem, master, &proof.duals, index);
        for filling in knapsack.all_above(index, &master.stock, profit, floor, 10 * MAX_PATTERNS)? {
            let offers = floors.iter().filter(|(_, floor)| filling.profit > *floor);
            patterns
                .extend(offers.map(|&(offer, _)| Pattern { offer, units: filling.units.clone() }));
        }
        if patterns.len() > 20 * MAX_PATTERNS {
            return None;
        }
    }
    drop_dominated(problem, master, &mut patterns, ceiling);
    (patterns.len() <= MAX_PATTERNS).then_some(patterns)
}

/// Drops a pattern when the same pods can always go on a node that is charged less, costs no more and cannot run out.
fn drop_dominated(problem: &Problem, master: &Master, patterns: &mut Vec<Pattern>, ceiling: f64) {
    let charge = |pattern: &Pattern| problem.charge(pattern, master.weights);
    let mut ranked: Vec<(f64, Pattern)> = patterns
        .drain(..)
        .map(|pattern| (charge(&pattern), pattern))
        .filter(|(charge, _)| *charge <= ceiling)
        .collect();
    ranked.sort_by(|a, b| a.1.units.cmp(&b.1.units).then(a.0.total_cmp(&b.0)));
    for rivals in ranked.chunk_by(|a, b| a.1.units == b.1.units) {
        let mut safe_price = f64::INFINITY;
        for (_, pattern) in rivals {
            let price = problem.offers[pattern.offer].price;
            if price >= safe_price {
                continue;
            }
            let most_nodes =
                (ceiling / (master.weights.price * price)).min(master.stock.total_units() as f64);
            if f64::from(master.stock.caps[pattern.offer]) >= most_nodes
                && problem.draws(pattern).is_empty()
            {
                safe_price = if master.budget.is_some() { price } else { 0.0 };
            }
            patterns.push(pattern.clone());
        }
    }
}

pub(super) struct Closed {
    /// The best mix found, if any beats the ceiling.
    pub mix: Option<Mix>,
    /// No mix of these patterns is charged less.
    pub bound: f64,
}

/// Solves the programme over `patterns`. Units may stay unplaced only where `penalties` are given.
pub(super) fn solve(
    problem: &Problem,
    master: &Master,
    patterns: &[Pattern],
    penalties: Option<&[f64]>,
    ceiling: f64,
    allowance: Allowance,
) -> Closed {
    let scale = OBJECTIVE_SCALE / ceiling;
    let model = state(problem, master, patterns, penalties, scale);
    let mut options = microlp::SolveOptions::default();
    options.node_limit = Some(25);
    let mut outcome = model.as_inner().solve_with(options);
    let rows = master.stock.units.iter().filter(|units| **units > 0).count() + 10;
    let slice = 25 * (20_000 + 12 * rows * patterns.len());
    while outcome.as_ref().is_ok_and(|outcome| !outcome.is_optimal()) && !allowance.is_spent() {
        allowance.spend(slice);
        outcome = outcome.and_then(microlp::SolveOutcome::resume);
    }
    allowance.spend(slice);
    let outcome = match outcome {
        Ok(outcome) => outcome,
        Err(microlp::Error::Infeasible) => return Closed { mix: None, bound: ceiling },
        Err(_) => return Closed { mix: None, bound: 0.0 },
    };
    let proven =
        outcome.solution().filter(|_| outcome.is_optimal()).map(microlp::Solution::objective);
    let bound =
        proven.or(outcome.stats().best_bound).map_or(0.0, |bound| ceiling.min(bound / scale));
    let mix = outcome.solution().map(|solution| {
        let counts = solution.iter().map(|(_, nodes)| nodes.round() as u32);
        without_surplus(problem, &master.stock, patterns.iter().zip(counts))
    });
    Closed { mix, bound }
}

/// The first variables are the patterns' node counts, in order.
fn state(
    problem: &Problem,
    master: &Master,
    patterns: &[Pattern],
    penalties: Option<&[f64]>,
    scale: f64,
) -> good_lp::solvers::microlp::MicroLpProblem {
    let stock = &master.stock;
    let mut variables = ProblemVariables::new();
    let mut objective = Expression::default();
    let mut covered = vec![Expression::default(); stock.units.len()];
    let mut bought: BTreeMap<usize, Expression> = BTreeMap::new();
    let mut drawn: BTreeMap<usize, Expression> = BTreeMap::new();
    let mut cost = Expression::default();
    for pattern in patterns {
        let useful = pattern
            .units
            .iter()
            .map(|&(shape, units)| stock.units[shape as usize].div_ceil(units))
            .max()
            .unwrap_or(0);
        let nodes: Variable =
            variables.add(variable().integer().min(0).max(useful.min(stock.caps[pattern.offer])));
        objective.add_mul(scale * problem.charge(pattern, master.weights), nodes);
        cost.add_mul(problem.offers[pattern.offer].price, nodes);
        pattern
            .units
            .iter()
            .for_each(|&(shape, units)| covered[shape as usize].add_mul(units, nodes));
        bought.entry(pattern.offer).or_default().add_mul(1, nodes);
        problem
            .draws(pattern)
            .into_iter()
            .for_each(|(quota, draw)| drawn.entry(quota).or_default().add_mul(draw, nodes));
    }
    for (covered, (penalty, units)) in
        covered.iter_mut().zip(penalties.into_iter().flatten().zip(&stock.units))
    {
        let unplaced = variables.add(variable().integer().min(0).max(*units));
        objective.add_mul(scale * penalty, unplaced);
        covered.add_mul(1, unplaced);
    }

    let wanted = covered
        .into_iter()
        .zip(&stock.units)
        .filter(|(_, units)| **units > 0)
        .map(|(covered, units)| covered.geq(f64::from(*units)));
    let caps = bought
        .into_iter()
        .filter(|(offer, _)| stock.caps[*offer] != Stock::UNCAPPED)
        .map(|(offer, nodes)| nodes.leq(f64::from(stock.caps[offer])));
    let quotas = drawn.into_iter().filter(|(quota, _)| stock.quotas[*quota].is_finite()).map(
        |(quota, drawn)| {
            // Quotas in bytes would swamp the tolerances.
            let unit = (stock.quotas[quota] / OBJECTIVE_SCALE).max(1.0);
            (drawn / unit).leq(stock.quotas[quota] / unit)
        },
    );
    let budget = master.budget.map(|budget| (cost * 1e3).leq(budget * 1e3));
    variables
        .minimise(objective)
        .using(good_lp::microlp)
        .with_all(wanted.chain(caps).chain(quotas).chain(budget))
}

/// Takes off the units that a covering solution places twice.
fn without_surplus<'a>(
    problem: &Problem,
    stock: &Stock,
    solution: impl Iterator<Item = (&'a Pattern, u32)>,
) -> Mix {
    let (mut stock, mut mix) = (stock.clone(), Mix::new());
    for (pattern, mut wanted) in solution {
        while wanted > 0 {
            let nodes = stock.buy(problem, stock.trim(pattern), wanted, &mut mix);
            if nodes == 0 {
                break;
            }
            wanted -= nodes;
        }
    }
    mix
}
