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

use good_lp::solvers::microlp::MicroLpProblem;
use good_lp::{Expression, ProblemVariables, SolverModel, variable};

use super::column_generation::DualBound;
use super::effort::Allowance;
use super::knapsack::Knapsack;
use super::master::Master;
use super::problem::{Mix, Pattern};
use super::residual::Residual;

/// Beyond this many patterns, branch and bound seldom finishes. Many that are listed prove dominated, so
/// the listing goes on to a multiple of it.
const MAX_PATTERNS: usize = 2_500;
/// The objective is scaled to about this, which suits the back end's absolute tolerances.
const OBJECTIVE_SCALE: f64 = 1e4;
/// The back end cannot be interrupted, so it runs for only this many nodes between two looks at the allowance.
const NODES_PER_SLICE: usize = 25;

impl Master<'_> {
    /// Every pattern that a mix charged less than `ceiling` could use, or `None` if there are too many.
    pub fn enumerate_patterns(
        &self,
        knapsack: &mut Knapsack,
        bound: &DualBound,
        ceiling: f64,
    ) -> Option<Vec<Pattern>> {
        let gap = (ceiling - bound.value).max(0.0) + 1e-9 * ceiling;
        let is_affordable = |offer: &usize| {
            let price = self.problem.price(*offer);
            self.weights.price * price <= ceiling && self.budget.is_none_or(|most| price <= most)
        };
        let mut patterns = Vec::new();
        for (machine, earnings) in bound.earnings.iter().enumerate() {
            let floor = |offer| (offer, self.break_even(&bound.duals, offer).max(*earnings) - gap);
            let floors: Vec<_> =
                self.open_offers(machine).filter(is_affordable).map(floor).collect();
            let Some(floor) = floors.iter().map(|(_, floor)| *floor).min_by(f64::total_cmp) else {
                continue;
            };
            let (profit, branches) = (self.profit(&bound.duals, machine), 10 * MAX_PATTERNS);
            for filling in knapsack.all_above(machine, &self.residual, profit, floor, branches)? {
                for &(offer, _) in floors.iter().filter(|(_, floor)| filling.profit > *floor) {
                    patterns.push(Pattern { offer, units: filling.units.clone() });
                }
            }
            if patterns.len() > 20 * MAX_PATTERNS {
                return None;
            }
        }
        Some(self.undominated(patterns, ceiling)).filter(|kept| kept.len() <= MAX_PATTERNS)
    }

    /// Drops a pattern when the same pods can always go on a node that is charged less, costs no more and cannot run out.
    fn undominated(&self, patterns: Vec<Pattern>, ceiling: f64) -> Vec<Pattern> {
        let Self { problem, residual, weights, .. } = self;
        let charged = patterns.into_iter().map(|node| (problem.charge(&node, *weights), node));
        let mut ranked: Vec<_> = charged.filter(|(charge, _)| *charge <= ceiling).collect();
        ranked.sort_by(|a, b| a.1.units.cmp(&b.1.units).then(a.0.total_cmp(&b.0)));
        let mut kept = Vec::new();
        for rivals in ranked.chunk_by(|a, b| a.1.units == b.1.units) {
            let mut safe_price = f64::INFINITY;
            for (_, pattern) in rivals {
                let price = problem.price(pattern.offer);
                if price >= safe_price {
                    continue;
                }
                let most = (ceiling / (weights.price * price)).min(residual.total_units() as f64);
                let cap = f64::from(residual.caps[pattern.offer]);
                if cap >= most && problem.draws(pattern).is_empty() {
                    safe_price = if self.budget.is_some() { price } else { 0.0 };
                }
                kept.push(pattern.clone());
            }
        }
        kept
    }

    /// A bound on the charge of any mix of `patterns`, and the best mix found, if any beats the ceiling.
    pub fn solve_integer(
        &self,
        patterns: &[Pattern],
        allows_unplaced: bool,
        ceiling: f64,
        allowance: Allowance,
    ) -> (f64, Option<Mix>) {
        let scale = OBJECTIVE_SCALE / ceiling;
        let model = self.formulate(patterns, allows_unplaced, scale);
        let mut options = microlp::SolveOptions::default();
        options.node_limit = Some(NODES_PER_SLICE as _);
        let mut outcome = model.as_inner().solve_with(options);
        let rows = self.residual.wanted().count() + 10;
        let slice = NODES_PER_SLICE * (20_000 + 12 * rows * patterns.len());
        while outcome.as_ref().is_ok_and(|outcome| !outcome.is_optimal()) && !allowance.is_spent() {
            allowance.spend(slice);
            outcome = outcome.and_then(microlp::SolveOutcome::resume);
        }
        allowance.spend(slice);
        let outcome = match outcome {
            Ok(outcome) => outcome,
            Err(microlp::Error::Infeasible) => return (ceiling, None),
            Err(_) => return (0.0, None),
        };
        let proven = outcome.solution().filter(|_| outcome.is_optimal());
        let bound = proven.map(microlp::Solution::objective).or(outcome.stats().best_bound);
        let mix = outcome.solution().map(|solution| {
            let counts = solution.iter().map(|(_, nodes)| nodes.round() as u32);
            self.without_surplus(patterns.iter().zip(counts))
        });
        (bound.map_or(0.0, |bound| ceiling.min(bound / scale)), mix)
    }

    /// The first variables are the patterns' node counts, in order.
    fn formulate(&self, patterns: &[Pattern], allows_unplaced: bool, scale: f64) -> MicroLpProblem {
        let (problem, Residual { units, caps, quotas }) = (self.problem, &self.residual);
        let mut variables = ProblemVariables::new();
        let (mut objective, mut cost) = (Expression::default(), Expression::default());
        let mut covered = vec![Expression::default(); units.len()];
        let [mut bought, mut drawn]: [BTreeMap<usize, Expression>; 2] = Default::default();
        for pattern in patterns {
            let useful = pattern.units.iter().map(|&(shape, n)| units[shape as usize].div_ceil(n));
            let most = useful.max().unwrap_or(0).min(caps[pattern.offer]);
            let nodes = variables.add(variable().integer().min(0).max(most));
            objective.add_mul(scale * problem.charge(pattern, self.weights), nodes);
            cost.add_mul(problem.price(pattern.offer), nodes);
            pattern.units.iter().for_each(|&(shape, n)| covered[shape as usize].add_mul(n, nodes));
            bought.entry(pattern.offer).or_default().add_mul(1, nodes);
            for (quota, draw) in problem.draws(pattern) {
                drawn.entry(quota).or_default().add_mul(draw, nodes);
            }
        }
        for (shape, penalty) in self.penalties.iter().enumerate().filter(|_| allows_unplaced) {
            let unplaced = variables.add(variable().integer().min(0).max(units[shape]));
            objective.add_mul(scale * penalty, unplaced);
            covered[shape].add_mul(1, unplaced);
        }

        let wanted = covered.into_iter().zip(units).filter(|(_, units)| **units > 0);
        let mut rows: Vec<_> = wanted.map(|(covered, n)| covered.geq(f64::from(*n))).collect();
        bought.retain(|offer, _| caps[*offer] != Residual::UNCAPPED);
        rows.extend(bought.into_iter().map(|(offer, nodes)| nodes.leq(f64::from(caps[offer]))));
        for (quota, drawn) in drawn.into_iter().filter(|(quota, _)| quotas[*quota].is_finite()) {
            // Quotas in bytes would swamp the tolerances, and a budget in dollars would vanish in them.
            let unit = (quotas[quota] / OBJECTIVE_SCALE).max(1.0);
            rows.push((drawn / unit).leq(quotas[quota] / unit));
        }
        rows.extend(self.budget.map(|budget| (cost * 1e3).leq(budget * 1e3)));
        variables.minimise(objective).using(good_lp::microlp).with_all(rows)
    }

    /// Takes off the units that a covering solution places twice.
    fn without_surplus<'a>(&self, solution: impl Iterator<Item = (&'a Pattern, u32)>) -> Mix {
        let (mut left, mut mix) = (self.residual.clone(), Mix::new());
        for (pattern, mut wanted) in solution {
            while let nodes @ 1.. = left.buy(self.problem, left.trim(pattern), wanted, &mut mix) {
                wanted -= nodes;
            }
        }
        mix
    }
}
