//! The linear relaxation over the node patterns known so far: cover every shape within caps, quotas and budget.

use std::collections::HashMap;

use super::effort::Allowance;
use super::problem::{Mix, Pattern, Problem, Weights, Yield};
use super::simplex::Simplex;
use super::stock::Stock;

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

        Self {
            units: self
                .units
                .iter()
                .zip(&other.units)
                .map(|(a, b)| mix(*a, b.min(2.0 * a)))
                .collect(),
            quotas: self.quotas.iter().zip(&other.quotas).map(|(a, b)| mix(*a, *b)).collect(),
            budget: mix(self.budget, other.budget),
        }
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
    problem: &'a Problem,
    pub stock: Stock,
    pub budget: Option<f64>,
    pub weights: Weights,
    lp: Simplex,
    /// By shape: its row, and the column that leaves its units unplaced.
    shape_rows: Vec<Option<(usize, usize)>>,
    quota_rows: HashMap<usize, Row>,
    budget_row: Option<Row>,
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
    /// `penalties` are the charges for leaving one unit of each shape unplaced.
    pub fn new(
        problem: &'a Problem,
        stock: Stock,
        budget: Option<f64>,
        weights: Weights,
        penalties: &[f64],
    ) -> Self {
        let mut lp = Simplex::default();
        let mut row = |units: u32, penalty: f64| {
            let (row, unplaced) = lp.add_row(units.into(), penalty);
            lp.add_column(0.0, vec![(row, -1.0)], None);
            (row, unplaced)
        };
        let shape_rows = stock
            .units
            .iter()
            .zip(penalties)
            .map(|(&units, &penalty)| (units > 0).then(|| row(units, penalty)))
            .collect();
        let budget_row =
            budget.map(|budget| Row { index: lp.add_row(budget.max(0.0), 0.0).0, scale: 1.0 });
        Self {
            problem,
            cap_sets: vec![None; stock.caps.len()],
            stock,
            budget,
            weights,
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

    pub fn reweigh(&mut self, weights: Weights, penalties: &[f64]) {
        self.weights = weights;
        for (column, pattern) in self.patterns.iter().enumerate() {
            if let Some(pattern) = pattern {
                self.lp.set_cost(column, self.problem.charge(pattern, weights));
            }
        }
        for (row, penalty) in self.shape_rows.iter().zip(penalties) {
            if let Some((_, unplaced)) = row {
                self.lp.set_cost(*unplaced, *penalty);
            }
        }
    }

    /// Offers `pattern`, less any units that are not wanted. False if that adds nothing.
    pub fn add(&mut self, pattern: &Pattern) -> bool {
        let pattern = self.stock.trim(pattern);
        if let Some(column) = self.columns.get(&pattern) {
            let revived = self.live.binary_search(column).err();
            revived.inspect(|&at| self.live.insert(at, *column));
            return revived.is_some();
        }
        if self.stock.repeats(self.problem, &pattern) == 0 {
            return false;
        }
        let rows = pattern.units.iter().filter_map(|&(shape, units)| {
            Some((self.shape_rows[shape as usize]?.0, f64::from(units)))
        });
        let mut entries: Vec<_> = rows.collect();
        for (quota, draw) in self
            .problem
            .draws(&pattern)
            .into_iter()
            .filter(|(quota, _)| self.stock.quotas[*quota].is_finite())
        {
            let row = *self.quota_rows.entry(quota).or_insert_with(|| Row {
                index: self.lp.add_row(self.stock.quotas[quota].max(0.0) / draw, 0.0).0,
                scale: 1.0 / draw,
            });
            entries.push((row.index, draw * row.scale));
        }
        entries.extend(
            self.budget_row
                .map(|row| (row.index, self.problem.offers[pattern.offer].price * row.scale)),
        );
        let cap = self.stock.caps[pattern.offer];
        let set = (cap != Stock::UNCAPPED).then(|| {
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
        let mut wanted = 15 * self.stock.units.len();
        for (age, claims) in passes.iter().enumerate() {
            if age >= 2 && wanted == 0 {
                break;
            }
            claims.iter().for_each(|(pattern, _)| _ = self.add(pattern));
            wanted = wanted.saturating_sub(claims.len());
        }
        self.solve_near(guess, allowance);
    }

    /// Solves with each shape's dual price held near its guess first, which spares the many pivots that only serve to
    /// place units at any price.
    pub fn solve_near(&mut self, guess: &Duals, allowance: Allowance) {
        let rows = self
            .shape_rows
            .iter()
            .zip(&guess.units)
            .filter_map(|(row, dual)| Some((row.as_ref()?.1, 1.02 * dual)));
        let penalties: Vec<(usize, f64)> =
            rows.map(|(unplaced, cost)| (unplaced, self.lp.set_cost(unplaced, cost))).collect();
        self.lp.solve(&self.live, self.scale.max(f64::MIN_POSITIVE), allowance);
        penalties
            .into_iter()
            .for_each(|(unplaced, penalty)| _ = self.lp.set_cost(unplaced, penalty));
        self.solve(allowance);
    }

    pub fn solve(&mut self, allowance: Allowance) {
        self.lp.solve(&self.live, self.scale.max(f64::MIN_POSITIVE), allowance);
        // Pricing finds a retired column again if it is ever wanted.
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
        let price = |row: &Row| (-self.lp.dual(row.index) * row.scale).max(0.0);
        let mut quotas = vec![0.0; self.stock.quotas.len()];
        self.quota_rows.iter().for_each(|(quota, row)| quotas[*quota] = price(row));
        Duals {
            units: self
                .shape_rows
                .iter()
                .map(|row| row.map_or(0.0, |(row, _)| self.lp.dual(row).max(0.0)))
                .collect(),
            quotas,
            budget: self.budget_row.as_ref().map_or(0.0, price),
        }
    }

    /// What one more node of each offer would save.
    pub fn cap_duals(&self) -> Vec<f64> {
        self.cap_sets
            .iter()
            .map(|set| set.map_or(0.0, |set| (-self.lp.set_dual(set)).max(0.0)))
            .collect()
    }

    /// The patterns in use, with their fractional numbers of nodes.
    pub fn solution(&self) -> impl Iterator<Item = (&Pattern, f64)> {
        self.lp
            .solution()
            .filter_map(|(column, nodes)| Some((self.patterns.get(column)?.as_ref()?, nodes)))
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
    pub fn relaxed_yield(&self) -> Yield {
        let loss = Weights { price: 0.0, work: 1.0 };
        let start = Yield { cost: 0.0, work: self.problem.best_work(&self.stock.units) };
        self.solution().fold(start, |sum, (pattern, nodes)| Yield {
            cost: sum.cost + nodes * self.problem.offers[pattern.offer].price,
            work: sum.work - nodes * self.problem.charge(pattern, loss),
        })
    }
}
