//! The restricted master problem: the linear relaxation of `integer_program` over the patterns known so far.

use std::collections::HashMap;

use super::effort::Allowance;
use super::problem::{Fit, Mix, Pattern, Problem, Sums, Weights};
use super::residual::Residual;
use super::simplex::Simplex;

/// Columns of a warm start to adopt for each shape. More slow every pivot, and the older passes add little.
const ADOPTED_PER_SHAPE: usize = 15;
/// A dual price is first held this near its guess, which is about as near as a warm start comes.
const DUAL_BOX: f64 = 1.02;

/// Prices that the relaxation puts on its constraints. None is negative.
#[derive(Debug, Clone, Default)]
pub(super) struct Duals {
    /// What placing one more unit of each shape would cost.
    pub units: Vec<f64>,
    pub quotas: Vec<f64>,
    pub budget: f64,
}

impl Duals {
    /// `share` of `self` and the rest of `other`, which may not pull a unit's dual price to more than double.
    pub fn blend(&self, other: &Self, share: f64) -> Self {
        let mix = |a: f64, b: f64| share * a + (1.0 - share) * b;
        let units = self.units.iter().zip(&other.units).map(|(a, b)| mix(*a, b.min(2.0 * a)));
        let quotas = self.quotas.iter().zip(&other.quotas).map(|(a, b)| mix(*a, *b)).collect();
        Self { units: units.collect(), quotas, budget: mix(self.budget, other.budget) }
    }

    /// The dual value of `(shape, units)`.
    pub fn of(&self, units: &[(u32, u32)]) -> f64 {
        units.iter().map(|&(shape, units)| self.units[shape as usize] * f64::from(units)).sum()
    }
}

/// A row, and the factor that brings its coefficients near 1.
#[derive(Clone, Copy)]
struct Row {
    index: usize,
    scale: f64,
}

#[derive(Clone)]
pub(super) struct Master<'a> {
    pub problem: &'a Problem,
    pub residual: Residual,
    pub budget: Option<f64>,
    pub weights: Weights,
    /// By shape, the charge for leaving one unit unplaced.
    pub penalties: Vec<f64>,
    lp: Simplex,
    /// By shape: its row, and the column that leaves its units unplaced.
    shape_rows: Vec<Option<(usize, usize)>>,
    quota_rows: HashMap<usize, Row>,
    budget_row: Option<usize>,
    cap_sets: Vec<Option<usize>>,
    columns: HashMap<Pattern, usize>,
    /// By column.
    patterns: Vec<Option<Pattern>>,
    /// Columns that the simplex method still prices.
    live: Vec<usize>,
    /// The charge of a typical node.
    scale: f64,
}

impl<'a> Master<'a> {
    pub fn new(
        problem: &'a Problem,
        residual: Residual,
        budget: Option<f64>,
        weights: Weights,
        penalties: Vec<f64>,
    ) -> Self {
        let mut lp = Simplex::default();
        let mut row = |units: u32, penalty: f64| {
            let (row, unplaced) = lp.add_row(units.into(), penalty);
            lp.add_column(0.0, vec![(row, -1.0)], None);
            (row, unplaced)
        };
        let shapes = residual.units.iter().zip(&penalties);
        let shape_rows = shapes.map(|(&n, &penalty)| (n > 0).then(|| row(n, penalty))).collect();
        let budget_row = budget.map(|budget| lp.add_row(budget.max(0.0), 0.0).0);
        Self {
            problem,
            cap_sets: vec![None; residual.caps.len()],
            residual,
            budget,
            weights,
            penalties,
            lp,
            shape_rows,
            quota_rows: HashMap::new(),
            budget_row,
            columns: HashMap::new(),
            patterns: Vec::new(),
            live: Vec::new(),
            scale: 0.0,
        }
    }

    /// A master with no patterns, for what is `left` of this one's problem once `bought` is fixed.
    pub fn after(&self, bought: &Mix, left: Residual, weights: Weights) -> Self {
        let budget = self.budget.map(|budget| budget - self.problem.sums_of(bought).cost);
        Self::new(self.problem, left, budget, weights, self.penalties.clone())
    }

    /// What one unit earns on a machine.
    pub fn profit(&self, duals: &Duals, machine: usize) -> impl Fn(&Fit) -> f64 + Copy {
        let (problem, weights) = (self.problem, self.weights);
        let machine = &problem.machines[machine];
        move |fit| {
            let mut profit = duals.units[fit.shape as usize] - problem.loss(fit, weights);
            if machine.share.is_some() || !problem.shapes[fit.shape as usize].quotas.is_empty() {
                let draws = problem.pod_draws(machine, fit.shape);
                profit -= draws.map(|(quota, n)| duals.quotas[quota] * f64::from(n)).sum::<f64>();
            }
            profit
        }
    }

    /// What the units on a node of `offer` must earn to pay for it.
    pub fn break_even(&self, duals: &Duals, offer: usize) -> f64 {
        let offer = &self.problem.offers[offer];
        (self.weights.price + duals.budget) * offer.price
            + offer.draws.iter().map(|&(quota, draw)| duals.quotas[quota] * draw).sum::<f64>()
    }

    /// The offers of a machine that are not sold out, cheapest first.
    pub fn open_offers(&self, machine: usize) -> impl Iterator<Item = usize> {
        let offers = self.problem.machines[machine].offers.clone();
        offers.filter(|offer| self.residual.supply(self.problem, *offer) > 0)
    }

    pub fn reweigh(&mut self, weights: Weights, penalties: Vec<f64>) {
        (self.weights, self.penalties) = (weights, penalties);
        for (column, pattern) in self.patterns.iter().enumerate() {
            if let Some(pattern) = pattern {
                self.lp.set_cost(column, self.problem.charge(pattern, weights));
            }
        }
        for (row, penalty) in self.shape_rows.iter().zip(&self.penalties) {
            if let Some((_, unplaced)) = row {
                self.lp.set_cost(*unplaced, *penalty);
            }
        }
    }

    pub fn add_all<'p>(&mut self, patterns: impl IntoIterator<Item = &'p Pattern>) {
        patterns.into_iter().for_each(|pattern| _ = self.add(pattern));
    }

    /// Offers `pattern`, less any units that are not wanted. False if that adds nothing.
    pub fn add(&mut self, pattern: &Pattern) -> bool {
        let pattern = self.residual.trim(pattern);
        if let Some(column) = self.columns.get(&pattern) {
            let revived = self.live.binary_search(column).err();
            revived.inspect(|&at| self.live.insert(at, *column));
            return revived.is_some();
        }
        if self.residual.repeats(self.problem, &pattern) == 0 {
            return false;
        }
        let rows = pattern.units.iter().filter_map(|&(shape, units)| {
            Some((self.shape_rows[shape as usize]?.0, f64::from(units)))
        });
        let mut entries: Vec<_> = rows.collect();
        let draws = self.problem.draws(&pattern).into_iter();
        for (quota, draw) in draws.filter(|(quota, _)| self.residual.quotas[*quota].is_finite()) {
            let row = *self.quota_rows.entry(quota).or_insert_with(|| Row {
                index: self.lp.add_row(self.residual.quotas[quota].max(0.0) / draw, 0.0).0,
                scale: 1.0 / draw,
            });
            entries.push((row.index, draw * row.scale));
        }
        entries.extend(self.budget_row.map(|row| (row, self.problem.price(pattern.offer))));
        let cap = self.residual.caps[pattern.offer];
        let set = (cap != Residual::UNCAPPED).then(|| {
            *self.cap_sets[pattern.offer].get_or_insert_with(|| self.lp.add_set(cap.into()))
        });
        let charge = self.problem.charge(&pattern, self.weights);
        self.scale =
            if self.scale > 0.0 { self.scale.min(charge.max(self.scale / 2.0)) } else { charge };
        let column = self.lp.add_column(charge, entries, set);
        self.patterns.resize(column, None);
        self.patterns.push(Some(pattern.clone()));
        self.columns.insert(pattern, column);
        self.live.push(column);
        true
    }

    /// Adds the patterns of a warm start's last passes, which are its best, and solves.
    pub fn adopt(&mut self, passes: &[Mix], guess: &Duals, allowance: Allowance) {
        let mut wanted = ADOPTED_PER_SHAPE * self.residual.units.len();
        for (age, pass) in passes.iter().enumerate() {
            if age >= 2 && wanted == 0 {
                break;
            }
            self.add_all(pass.iter().map(|(pattern, _)| pattern));
            wanted = wanted.saturating_sub(pass.len());
        }
        self.solve_near(guess, allowance);
    }

    /// Solves with each shape's dual price held near its guess first, which spares the many pivots that only serve to
    /// place units at any price.
    pub fn solve_near(&mut self, guess: &Duals, allowance: Allowance) {
        let rows = self.shape_rows.iter().enumerate();
        let unplaced: Vec<_> =
            rows.filter_map(|(shape, row)| Some((shape, row.as_ref()?.1))).collect();
        unplaced
            .iter()
            .for_each(|&(shape, at)| self.lp.set_cost(at, DUAL_BOX * guess.units[shape]));
        self.lp.solve(&self.live, self.scale, allowance);
        unplaced.iter().for_each(|&(shape, at)| self.lp.set_cost(at, self.penalties[shape]));
        self.solve(allowance);
    }

    pub fn solve(&mut self, allowance: Allowance) {
        self.lp.solve(&self.live, self.scale, allowance);
        // Columns beyond a few for each row only slow the pivots. Pricing finds one again if it is ever wanted.
        let keep = 400 + 4 * (self.shape_rows.len() + self.lp.solution().count());
        if self.live.len() > keep + keep / 2 {
            self.live = self.ranked().take(keep).collect();
            self.live.sort_unstable();
        }
    }

    pub fn objective(&self) -> f64 {
        self.lp.objective()
    }

    pub fn duals(&self) -> Duals {
        let price = |index: usize, scale: f64| (-self.lp.dual(index) * scale).max(0.0);
        let mut quotas = vec![0.0; self.residual.quotas.len()];
        self.quota_rows
            .iter()
            .for_each(|(quota, row)| quotas[*quota] = price(row.index, row.scale));
        let units = self.shape_rows.iter().map(|row| row.map_or(0.0, |(row, _)| price(row, -1.0)));
        let budget = self.budget_row.map_or(0.0, |row| price(row, 1.0));
        Duals { units: units.collect(), quotas, budget }
    }

    /// What one more node of each offer would save.
    pub fn cap_duals(&self) -> Vec<f64> {
        let price = |set: usize| (-self.lp.set_dual(set)).max(0.0);
        self.cap_sets.iter().map(|set| set.map_or(0.0, price)).collect()
    }

    /// The patterns in use, with their fractional numbers of nodes.
    pub fn solution(&self) -> impl Iterator<Item = (&Pattern, f64)> {
        self.lp.solution().filter_map(|(at, nodes)| Some((self.patterns.get(at)?.as_ref()?, nodes)))
    }

    /// The `count` live patterns with the least reduced cost.
    pub fn best_patterns(&self, count: usize) -> Vec<Pattern> {
        self.ranked().take(count).filter_map(|column| self.patterns[column].clone()).collect()
    }

    /// The live columns, least reduced cost first.
    fn ranked(&self) -> impl Iterator<Item = usize> + use<> {
        let mut ranked: Vec<(f64, usize)> =
            self.live.iter().map(|&column| (self.lp.reduced_cost(column), column)).collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        ranked.into_iter().map(|(_, column)| column)
    }

    /// Cost and work of the fractional mix, counting each unit once however often it is covered.
    pub fn relaxed_sums(&self) -> Sums {
        let loss = Weights { price: 0.0, work: 1.0 };
        let start = Sums { cost: 0.0, work: self.problem.best_work(&self.residual.units) };
        self.solution().fold(start, |sum, (pattern, nodes)| Sums {
            cost: sum.cost + nodes * self.problem.price(pattern.offer),
            work: sum.work - nodes * self.problem.charge(pattern, loss),
        })
    }
}
