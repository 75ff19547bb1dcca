//! From a fractional mix to whole nodes: buy what the relaxation is surest of, and solve it again for the rest.

use super::column_generation::{Generator, Scope, break_even, profit};
use super::effort::Allowance;
use super::greedy::greedy;
use super::master::{Duals, Master};
use super::problem::{Mix, Pattern, Problem, Weights};
use super::reassign::{fit_budget, rehouse_all};
use super::stock::Stock;
use super::subsets;

/// The last few pods are solved exactly once that takes no more steps than this.
const EXACT_TAIL: f64 = 400_000.0;
/// Each pass buys at least this share of the relaxation's nodes.
const PACE: f64 = 0.3;

pub(super) struct Dive<'a, 'p> {
    pub problem: &'p Problem,
    pub generator: &'a mut Generator<'p>,
    pub penalties: &'a [f64],
    /// The best known duals of the whole problem.
    pub guess: &'a Duals,
    /// Rounds of pricing in each pass.
    pub rounds: usize,
    pub allowance: Allowance<'a>,
}

impl Dive<'_, '_> {
    /// A mix for `root`'s stock. It may be over budget, or leave units that nothing can hold.
    ///
    /// `first` picks the pattern to start with when the relaxation has no whole node, to vary the outcome.
    pub fn run(&mut self, root: &Master, first: usize) -> Mix {
        let (problem, weights) = (self.problem, root.weights);
        let strict = Weights { price: weights.price + self.guess.budget, ..weights };
        let (mut stock, mut mix) = (root.stock.clone(), Mix::new());
        let mut patterns = root.best_patterns(usize::MAX);
        let mut shortlist = self.shortlist(root);
        let mut bought = buy(problem, root, &mut stock, &mut mix, first);
        while bought && !stock.is_done() && !self.allowance.is_spent() {
            if subsets::steps(&stock) <= EXACT_TAIL {
                self.allowance
                    .spend(subsets::steps(&stock) as usize + 100 * problem.machines.len());
                if let (_, Some(tail)) = subsets::solve(problem, &stock, strict, f64::INFINITY) {
                    tail.iter().for_each(|(pattern, nodes)| stock.take(problem, pattern, *nodes));
                    mix.extend(tail);
                    break;
                }
            }
            let budget = root.budget.map(|budget| budget - problem.yield_of(&mix).cost);
            let mut master = Master::new(problem, stock.clone(), budget, weights, self.penalties);
            patterns.iter().for_each(|pattern| _ = master.add(pattern));
            self.allowance.spend(600 * patterns.len() + 20 * problem.offers.len());
            master.solve_near(self.guess, self.allowance);
            let tolerance = 2e-3 * root.objective().min(strict.price * root.relaxed_yield().cost);
            self.generate(&mut master, &shortlist, tolerance);
            // Few pods want smaller nodes than the shortlist was drawn up for.
            if master.solution().map(|(_, nodes)| nodes).sum::<f64>() < 8.0 {
                shortlist = self.shortlist(&master);
                self.generate(&mut master, &shortlist, tolerance);
            }
            patterns = master.best_patterns(100 + 3 * master.solution().count());
            bought = buy(problem, &master, &mut stock, &mut mix, 0);
        }
        if !stock.is_done() {
            mix.extend(greedy(problem, &mut self.generator.knapsack, &mut stock, strict));
        }
        match root.budget {
            Some(budget) => fit_budget(problem, &mut stock, &mut mix, weights, strict, budget),
            None => rehouse_all(problem, &mut stock, &mut mix, weights, &mut { f64::INFINITY }),
        }
        self.allowance
            .spend(self.generator.knapsack.take_steps() + 10 * mix.len() * problem.machines.len());
        mix
    }

    fn generate(&mut self, master: &mut Master, shortlist: &[usize], tolerance: f64) {
        let scope = Scope::Shortlist(shortlist);
        self.generator.run(master, self.guess, scope, tolerance, self.rounds, self.allowance);
    }

    /// The machines that come nearest to paying for themselves.
    fn shortlist(&mut self, master: &Master) -> Vec<usize> {
        let (problem, duals) = (self.problem, self.guess.blend(&master.duals(), 0.9));
        let mut ranked = Vec::new();
        for (index, machine) in problem.machines.iter().enumerate() {
            let Some(offer) = master.stock.open_offer(problem, machine) else { continue };
            let break_even = break_even(problem, master, &duals, offer);
            let earnings = self.generator.knapsack.bound(
                index,
                &master.stock,
                profit(problem, master, &duals, index),
                0.8 * break_even,
            );
            ranked.push((earnings / break_even, earnings > 0.8 * break_even, index));
        }
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let paying = ranked.partition_point(|(value, ..)| *value > 1.0);
        ranked.into_iter().take(paying + 60).map(|(.., index)| index).collect()
    }
}

/// Buys the whole nodes of the relaxation, then its largest fractions. False if it could buy none.
fn buy(problem: &Problem, master: &Master, stock: &mut Stock, mix: &mut Mix, first: usize) -> bool {
    let mut used: Vec<(&Pattern, f64)> = master.solution().collect();
    used.sort_by(|a, b| b.1.fract().total_cmp(&a.1.fract()).then(a.0.cmp(b.0)));
    let total: f64 = used.iter().map(|(_, nodes)| nodes).sum();
    let mut bought = 0.0;
    let mut take =
        |pattern: &Pattern, nodes: u32| f64::from(stock.buy(problem, pattern.clone(), nodes, mix));
    for (pattern, nodes) in &used {
        bought += take(pattern, (nodes + 1e-6) as u32);
    }
    if bought == 0.0 && !used.is_empty() {
        let first = first % used.len();
        used[..=first].rotate_right(1);
    }
    for (pattern, _) in &used {
        if bought >= (PACE * total).floor().max(1.0) {
            break;
        }
        bought += take(pattern, 1);
    }
    bought > 0.0
}
