//! Solves the linear relaxation over all node patterns by generating only those of negative reduced cost.
//!
//! At any duals, a pattern *earns* the dual prices of its units, less their lost work and what they draw from
//! quotas. Its reduced cost is `break_even(offer) − earnings`. The Lagrangian bound on the charge of every mix is
//!
//! ```text
//! Σ dual(s) × wanted(s) − Σ dual(q) × quota(q) − dual × budget − Σ nodes(o) × max(0, earnings(o) − break_even(o))
//! ```
//!
//! Each machine's knapsack bounds what any of its patterns earns, so this covers those never generated too.

use std::collections::VecDeque;

use super::effort::Allowance;
use super::knapsack::Knapsack;
use super::master::{Duals, Master};
use super::problem::Pattern;

/// Share of the best duals so far in those that are priced (Wentges smoothing). It stops them from swinging
/// between rounds, and still leaves the master's own enough weight to move them.
const SMOOTHING: f64 = 0.8;
/// Branches that a knapsack gets to prove that nothing better fits: about a quarter of a millisecond.
const BRANCHES: usize = 8_000;
/// Later rounds double that, up to this many for all their knapsacks together: about a quarter of a second.
const BRANCHES_PER_ROUND: usize = 8_000_000;
/// Rounds without progress after which a search that is nearly there ends.
const MAX_STALLS: usize = 6;
/// An exact search, or one that is still far off, must outlast long runs of degenerate rounds.
const MAX_DEGENERATE_STALLS: usize = 20;
/// A pattern must beat its threshold by more than rounding error.
const MARGIN: f64 = 1.0 + 1e-9;

/// A lower bound on the charge of every mix, with what it was derived from.
#[derive(Debug, Clone)]
pub(super) struct DualBound {
    pub value: f64,
    pub duals: Duals,
    /// By machine: the most that any pattern earns.
    pub earnings: Vec<f64>,
}

/// Machines to price, in order of price.
#[derive(Clone, Copy)]
pub(super) enum Scope<'a> {
    /// All of them, which proves a bound on mixes whose charge is at most this.
    Everything { ceiling: f64 },
    /// Only these, which proves nothing.
    Shortlist(&'a [usize]),
}

/// A machine whose patterns may improve the relaxation.
struct Promising {
    machine: usize,
    offer: usize,
    /// What a pattern must earn to enter the master.
    threshold: f64,
    /// What it must earn to count in the bound. The dual of a sold-out offer's cap is no part of this.
    least_break_even: f64,
    /// The most that a pattern may earn, over `threshold`.
    promise: f64,
}

impl Master<'_> {
    /// Adds patterns until the relaxation is within `tolerance` of its bound, or for at most `rounds`.
    ///
    /// `guess` is the best known estimate of the optimal duals.
    pub fn generate_columns(
        &mut self,
        knapsack: &mut Knapsack,
        guess: &Duals,
        scope: Scope,
        tolerance: f64,
        rounds: usize,
        allowance: Allowance,
    ) -> Option<DualBound> {
        let (mut best, mut centre): (Option<DualBound>, _) = (None, guess.clone());
        let (mut smoothing, mut stalls, mut last_gap) = (1.0, 0usize, f64::INFINITY);
        self.solve(allowance);
        let is_exact = tolerance <= 1e-5 * self.objective();
        for round in 0..rounds {
            let (objective, latest) = (self.objective(), self.duals());
            let duals = if smoothing > 0.0 { centre.blend(&latest, smoothing) } else { latest };
            let (mut earnings, promising) = self.bound_earnings(knapsack, &duals, scope);
            // Only exact pricing tightens the bound, but it is slow, so most rounds use the heuristic.
            let is_due = smoothing == 0.0 || round % 3 == 1;
            let added = if is_due && matches!(scope, Scope::Everything { .. }) {
                let doubled = BRANCHES << if is_exact { 0 } else { (round / 2).min(7) };
                let each = doubled.min(BRANCHES_PER_ROUND / promising.len().max(1)).max(BRANCHES);
                self.price_exactly(knapsack, &duals, &promising, &mut earnings, each, allowance)
            } else {
                self.price_heuristically(knapsack, duals.clone(), &promising)
            };
            allowance.spend(knapsack.take_steps());
            match scope {
                Scope::Everything { ceiling } => {
                    let value = self.lagrangian_bound(&duals, &earnings, ceiling);
                    if best.as_ref().is_none_or(|best| value > best.value) {
                        centre.clone_from(&duals);
                        best = Some(DualBound { value, duals, earnings });
                    }
                }
                Scope::Shortlist(_) => centre = duals,
            }
            let gap = objective - best.as_ref().map_or(0.0, |best| best.value);
            stalls = if last_gap - gap > tolerance / 8.0 { 0 } else { stalls + 1 };
            last_gap = gap;
            let is_far = is_exact || gap > 2.0 * tolerance;
            let is_stuck = (smoothing == 0.0 && added == 0)
                || stalls > if is_far { MAX_DEGENERATE_STALLS } else { MAX_STALLS };
            if gap <= tolerance || is_stuck || allowance.is_spent() {
                break;
            }
            // The less that smoothed duals achieve, the more the master's own must count.
            let trust = if added == 0 { smoothing - 0.3 } else { SMOOTHING - 0.1 * stalls as f64 };
            smoothing =
                if round == 0 && best.is_some() { 1.0 } else { trust.clamp(0.0, SMOOTHING) };
            self.solve(allowance);
        }
        best
    }

    /// Bounds each machine's earnings, and lists those that might beat their break-even, most promising first.
    fn bound_earnings(
        &self,
        knapsack: &mut Knapsack,
        duals: &Duals,
        scope: Scope,
    ) -> (Vec<f64>, Vec<Promising>) {
        let cap_duals = self.cap_duals();
        let (mut earnings, mut promising) = (vec![0.0; self.problem.machines.len()], Vec::new());
        let machines = match scope {
            Scope::Everything { .. } => (0..earnings.len()).collect(),
            Scope::Shortlist(machines) => machines.to_vec(),
        };
        for machine in machines {
            let mut least_break_even = f64::INFINITY;
            let thresholds = self.open_offers(machine).map(|offer| {
                let break_even = self.break_even(duals, offer);
                least_break_even = least_break_even.min(break_even);
                (break_even + cap_duals[offer], offer)
            });
            let Some((threshold, offer)) = thresholds.min_by(|a, b| a.0.total_cmp(&b.0)) else {
                continue;
            };
            let profit = self.profit(duals, machine);
            earnings[machine] = knapsack.bound(machine, &self.residual, profit, least_break_even);
            if earnings[machine] > least_break_even * MARGIN {
                let promise = earnings[machine] / threshold;
                promising.push(Promising { machine, offer, threshold, least_break_even, promise });
            }
        }
        promising.sort_by(|a, b| b.promise.total_cmp(&a.promise));
        (earnings, promising)
    }

    /// Finds patterns that complement each other: each one found lowers the dual price of its shapes for the next.
    fn price_heuristically(
        &mut self,
        knapsack: &mut Knapsack,
        mut duals: Duals,
        promising: &[Promising],
    ) -> usize {
        // About enough to replace the basis.
        let wanted = 10 + self.solution().count();
        let paying = promising.iter().take_while(|next| next.promise > 1.0);
        let (mut queue, mut added) = (VecDeque::from_iter(paying.take(3 * wanted)), 0);
        for _ in 0..4 * wanted {
            let Some(next) = queue.pop_front().filter(|_| added < wanted) else { break };
            let profit = self.profit(&duals, next.machine);
            let filling = knapsack.fill(next.machine, &self.residual, profit, next.threshold, 0);
            if filling.profit > next.threshold * MARGIN {
                let factor = 1.0 - (filling.profit - next.threshold) / duals.of(&filling.units);
                filling.units.iter().for_each(|(shape, _)| duals.units[*shape as usize] *= factor);
                added +=
                    usize::from(self.add(&Pattern { offer: next.offer, units: filling.units }));
                queue.push_back(next);
            }
        }
        added
    }

    /// Searches every promising machine in whole units, which also tightens its earnings.
    fn price_exactly(
        &mut self,
        knapsack: &mut Knapsack,
        duals: &Duals,
        promising: &[Promising],
        earnings: &mut [f64],
        branches: usize,
        allowance: Allowance,
    ) -> usize {
        let mut added = 0;
        for &Promising { machine, offer, threshold, least_break_even, .. } in promising {
            let profit = self.profit(duals, machine);
            let filling =
                knapsack.fill(machine, &self.residual, profit, least_break_even, branches);
            earnings[machine] = earnings[machine].min(filling.bound);
            if filling.profit > threshold * MARGIN {
                added += usize::from(self.add(&Pattern { offer, units: filling.units }));
            }
            allowance.spend(knapsack.take_steps());
            if allowance.is_spent() {
                break;
            }
        }
        added
    }

    /// Nodes that earn more than their break-even are counted up to their supply, as far as `ceiling` could pay for them.
    fn lagrangian_bound(&self, duals: &Duals, earnings: &[f64], ceiling: f64) -> f64 {
        let Self { problem, residual, .. } = self;
        let binding = duals.quotas.iter().zip(&residual.quotas).filter(|(dual, _)| **dual > 0.0);
        let mut bound = residual.valued_at(&duals.units)
            - binding.map(|(dual, left)| dual * left.max(0.0)).sum::<f64>()
            - duals.budget * self.budget.unwrap_or(0.0);

        let excess_per_dollar = problem.offers.iter().enumerate().map(|(at, offer)| {
            ((earnings[offer.machine] - self.break_even(duals, at)) / offer.price, at)
        });
        let mut bargains: Vec<_> = excess_per_dollar.filter(|(excess, _)| *excess > 0.0).collect();
        bargains.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut dollars = (ceiling / self.weights.price).min(self.budget.unwrap_or(f64::INFINITY));
        let most_nodes = residual.total_units() as f64;
        for (excess, offer) in bargains {
            let nodes = most_nodes.min(residual.supply(problem, offer).into());
            let spent = dollars.min(problem.price(offer) * nodes);
            bound -= excess * spent;
            dollars -= spent;
        }
        bound
    }
}
