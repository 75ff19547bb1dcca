//! Diving, from a fractional mix to whole nodes: fix what the relaxation is surest of, and solve it again for the rest.

use super::column_generation::Scope;
use super::effort::Allowance;
use super::greedy::greedy;
use super::knapsack::Knapsack;
use super::master::{Duals, Master};
use super::problem::{Mix, Pattern, Weights};
use super::reassign::{fit_budget, reassign_all};
use super::residual::Residual;
use super::subsets;

/// The last few pods are solved exactly once that takes no more steps than this, a small part of a dive's allowance.
const EXACT_TAIL: f64 = 400_000.0;
/// Each pass fixes at least this share of the relaxation's nodes, so that the passes grow only with their logarithm.
const LEAST_FIXED: f64 = 0.3;
/// The gap to which each pass is solved: small beside the gap at which the whole search ends.
const TOLERANCE: f64 = 2e-3;
/// With fewer nodes left than this, the pods want smaller ones than the shortlist was drawn up for.
const FEW_NODES: f64 = 8.0;
/// Machines that do not pay yet stay on the shortlist, since they may once others sell out.
const RUNNERS_UP: usize = 60;

pub(super) struct Dive<'a, 'p> {
    pub knapsack: &'a mut Knapsack<'p>,
    /// The best known duals of the whole problem.
    pub guess: &'a Duals,
    /// Rounds of pricing in each pass.
    pub rounds: usize,
    pub allowance: Allowance<'a>,
}

impl Dive<'_, '_> {
    /// A mix for `root`'s residual problem. It may be over budget, or leave units that nothing can hold.
    ///
    /// `first` picks the pattern to start with when the relaxation has no whole node, to vary the outcome.
    pub fn run(&mut self, root: &Master, first: usize) -> Mix {
        let (problem, weights, allowance) = (root.problem, root.weights, self.allowance);
        let strict = self.with_budget_dual(weights);
        let tolerance = TOLERANCE * root.objective().min(strict.price * root.relaxed_sums().cost);
        let (mut left, mut mix) = (root.residual.clone(), Mix::new());
        let mut patterns = root.best_patterns(usize::MAX);
        let mut shortlist = self.shortlist(root);
        let mut fixed_any = fix_nodes(root, &mut left, &mut mix, first);
        while fixed_any && !left.is_done() && !allowance.is_spent() {
            if subsets::steps(&left) <= EXACT_TAIL {
                allowance.spend(subsets::steps(&left) as usize + 100 * problem.machines.len());
                if let (_, Some(tail)) = subsets::solve(problem, &left, strict, f64::INFINITY) {
                    tail.iter().for_each(|(pattern, nodes)| left.take(problem, pattern, *nodes));
                    mix.extend(tail);
                    break;
                }
            }
            let mut master = root.after(&mix, left.clone(), weights);
            master.add_all(&patterns);
            allowance.spend(600 * patterns.len() + 20 * problem.offers.len());
            master.solve_near(self.guess, allowance);
            self.generate(&mut master, Scope::Shortlist(&shortlist), tolerance, self.rounds);
            if master.solution().map(|(_, nodes)| nodes).sum::<f64>() < FEW_NODES {
                shortlist = self.shortlist(&master);
                self.generate(&mut master, Scope::Shortlist(&shortlist), tolerance, self.rounds);
            }
            patterns = master.best_patterns(100 + 3 * master.solution().count());
            fixed_any = fix_nodes(&master, &mut left, &mut mix, 0);
        }
        if !left.is_done() {
            mix.extend(greedy(self.knapsack, &mut left, strict));
        }
        match root.budget {
            Some(budget) => fit_budget(problem, &mut left, &mut mix, weights, strict, budget),
            None => reassign_all(problem, &mut left, &mut mix, weights, &mut { f64::INFINITY }),
        }
        allowance.spend(self.knapsack.take_steps() + 10 * mix.len() * problem.machines.len());
        mix
    }

    /// The weights at which the budget is about met.
    pub fn with_budget_dual(&self, weights: Weights) -> Weights {
        Weights { price: weights.price + self.guess.budget, ..weights }
    }

    pub fn generate(&mut self, master: &mut Master, scope: Scope, tolerance: f64, rounds: usize) {
        master.generate_columns(
            self.knapsack,
            self.guess,
            scope,
            tolerance,
            rounds,
            self.allowance,
        );
    }

    /// The machines that come nearest to paying for themselves.
    fn shortlist(&mut self, master: &Master) -> Vec<usize> {
        let (duals, mut ranked) = (self.guess.blend(&master.duals(), 0.9), Vec::new());
        for machine in 0..master.problem.machines.len() {
            let Some(offer) = master.open_offers(machine).next() else { continue };
            let (needed, profit) =
                (master.break_even(&duals, offer), master.profit(&duals, machine));
            // A machine that earns far less than it needs is not worth a tight bound.
            let earnings = self.knapsack.bound(machine, &master.residual, profit, 0.8 * needed);
            ranked.push((earnings / needed, machine));
        }
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let paying = ranked.partition_point(|(value, _)| *value > 1.0);
        ranked.into_iter().take(paying + RUNNERS_UP).map(|(_, machine)| machine).collect()
    }
}

/// Buys the whole nodes of the relaxation, then its largest fractions. False if it could buy none.
fn fix_nodes(master: &Master, left: &mut Residual, mix: &mut Mix, first: usize) -> bool {
    let mut used: Vec<(&Pattern, f64)> = master.solution().collect();
    used.sort_by(|a, b| b.1.fract().total_cmp(&a.1.fract()).then(a.0.cmp(b.0)));
    let total: f64 = used.iter().map(|(_, nodes)| nodes).sum();
    let mut buy = |pattern: &Pattern, nodes| left.buy(master.problem, pattern.clone(), nodes, mix);
    let mut bought: u32 =
        used.iter().map(|(pattern, nodes)| buy(pattern, (nodes + 1e-6) as u32)).sum();
    if bought == 0 && !used.is_empty() {
        let first = first % used.len();
        used[..=first].rotate_right(1);
    }
    for (pattern, _) in &used {
        if bought < ((LEAST_FIXED * total) as u32).max(1) {
            bought += buy(pattern, 1);
        }
    }
    bought > 0
}
