//! A revised simplex method for the master problem, to which columns can be added between solves.
//!
//! General solvers restart when a column is added, and spend a row on every cap. Here each cap is a
//! generalised upper bound: one member of its set, the *key*, stays outside the working basis and takes up
//! whatever the others leave. The dense inverse then has one row per pod shape and shared quota, however many
//! offers are sold out. Rounding errors cost only quality: bounds are recomputed from the duals, and plans
//! are built in integers.

use super::effort::Allowance;
use super::sparse::sum_by_key;

/// Dividing by a smaller entry would swamp the basis inverse with rounding error.
const PIVOT_TOLERANCE: f64 = 1e-7;
/// A column enters when it gains this share of its own cost. Less could be rounding error.
const ENTRY_TOLERANCE: f64 = 1e-9;
/// The same with many sets, where the last digits would take most of the pivots.
const COARSE_ENTRY_TOLERANCE: f64 = 5e-4;
/// The number of caps from which the coarse tolerance applies. Each cap adds pivots, and over many shapes no proof is sought.
const MANY_SETS: usize = 100;
/// Promising columns that are repriced after each pivot, between scans of all of them. A third of them may
/// enter before the next scan, by when the duals have moved too far for the rest.
const SHORTLIST: usize = 48;

#[derive(Clone)]
struct Column {
    cost: f64,
    entries: Vec<(usize, f64)>,
    set: Option<usize>,
    basic: bool,
}

#[derive(Clone)]
struct Set {
    key: usize,
    key_value: f64,
}

/// Minimises cost over non-negative columns, with equality rows and capped sets of columns.
#[derive(Clone, Default)]
pub(super) struct Simplex {
    columns: Vec<Column>,
    sets: Vec<Set>,
    /// By position in the working basis.
    basis: Vec<usize>,
    values: Vec<f64>,
    inverse: Vec<Vec<f64>>,
    /// By row.
    duals: Vec<f64>,
}

impl Simplex {
    /// Adds a row with `rhs` ≥ 0 that no column uses yet, and a column of `cost` that fills it.
    pub fn add_row(&mut self, rhs: f64, cost: f64) -> (usize, usize) {
        let row = self.duals.len();
        let column = self.add_column(cost, vec![(row, 1.0)], None);
        self.columns[column].basic = true;
        self.inverse.iter_mut().for_each(|line| line.push(0.0));
        self.inverse.push((0..=row).map(|at| f64::from(at == row)).collect());
        self.basis.push(column);
        self.values.push(rhs);
        self.duals.push(cost);
        (row, column)
    }

    /// Adds a set whose columns may sum to `cap`.
    pub fn add_set(&mut self, cap: f64) -> usize {
        let set = self.sets.len();
        let slack = self.add_column(0.0, Vec::new(), Some(set));
        self.columns[slack].basic = true;
        self.sets.push(Set { key: slack, key_value: cap });
        set
    }

    pub fn add_column(
        &mut self,
        cost: f64,
        entries: Vec<(usize, f64)>,
        set: Option<usize>,
    ) -> usize {
        self.columns.push(Column { cost, entries, set, basic: false });
        self.columns.len() - 1
    }

    pub fn set_cost(&mut self, column: usize, cost: f64) {
        self.columns[column].cost = cost;
    }

    pub fn dual(&self, row: usize) -> f64 {
        self.duals[row]
    }

    /// Not positive at an optimum.
    pub fn set_dual(&self, set: usize) -> f64 {
        self.net_cost(self.sets[set].key)
    }

    /// `(column, value)` of the columns in use.
    pub fn solution(&self) -> impl Iterator<Item = (usize, f64)> {
        let keys = self.sets.iter().map(|set| (set.key, set.key_value));
        let basic = self.basis.iter().copied().zip(self.values.iter().copied());
        basic.chain(keys).filter(|(_, value)| *value > 1e-9)
    }

    pub fn objective(&self) -> f64 {
        self.solution().map(|(column, value)| self.columns[column].cost * value).sum()
    }

    fn net_cost(&self, column: usize) -> f64 {
        let column = &self.columns[column];
        column.cost
            - column.entries.iter().map(|&(row, amount)| self.duals[row] * amount).sum::<f64>()
    }

    pub fn reduced_cost(&self, column: usize) -> f64 {
        self.net_cost(column) - self.columns[column].set.map_or(0.0, |set| self.set_dual(set))
    }

    /// Pivots until no column among `candidates` gains, or the allowance is spent. `scale` is a typical cost.
    pub fn solve(&mut self, candidates: &[usize], scale: f64, allowance: Allowance) {
        self.refresh_duals();
        let tolerance = if self.sets.len() > MANY_SETS && self.basis.len() > super::FEW_SHAPES {
            COARSE_ENTRY_TOLERANCE
        } else {
            ENTRY_TOLERANCE
        };
        let gain = |cost: f64, reduced: f64| reduced / (cost + 0.01 * scale.max(f64::MIN_POSITIVE));
        let slacks: Vec<usize> =
            (0..self.columns.len()).filter(|&at| self.columns[at].entries.len() <= 1).collect();
        // Degenerate pivots can cycle; the next round of columns breaks that.
        let mut pivots_left = 200 + 20 * (self.basis.len() + self.sets.len());
        while pivots_left > 0 && !allowance.is_spent() {
            let set_duals: Vec<f64> = (0..self.sets.len()).map(|set| self.set_dual(set)).collect();
            let mut shortlist: Vec<(f64, usize)> = (candidates.iter().chain(&slacks))
                .filter(|&&at| !self.columns[at].basic)
                .map(|&at| {
                    let reduced =
                        self.net_cost(at) - self.columns[at].set.map_or(0.0, |set| set_duals[set]);
                    (gain(self.columns[at].cost, reduced), at)
                })
                .filter(|(gain, _)| *gain < -tolerance)
                .collect();
            allowance.spend(15 * (candidates.len() + slacks.len()));
            if shortlist.is_empty() {
                return;
            }
            if shortlist.len() > SHORTLIST {
                shortlist.select_nth_unstable_by(SHORTLIST, |a, b| {
                    a.0.total_cmp(&b.0).then(a.1.cmp(&b.1))
                });
                shortlist.truncate(SHORTLIST);
            }
            for _ in 0..SHORTLIST / 3 {
                let priced = shortlist.iter().filter(|(_, at)| !self.columns[*at].basic);
                let best = priced
                    .map(|&(_, at)| (gain(self.columns[at].cost, self.reduced_cost(at)), at))
                    .min_by(|a, b| a.0.total_cmp(&b.0));
                let Some((_, entering)) = best.filter(|(gain, _)| *gain < -tolerance) else {
                    break;
                };
                if !self.enter(entering) {
                    return;
                }
                pivots_left = pivots_left.saturating_sub(1);
                allowance.spend(self.basis.len().pow(2) / 3 + 30 * SHORTLIST);
            }
        }
    }

    fn refresh_duals(&mut self) {
        self.duals.fill(0.0);
        for (line, &column) in self.inverse.iter().zip(&self.basis) {
            let key_cost =
                self.columns[column].set.map_or(0.0, |set| self.columns[self.sets[set].key].cost);
            add_scaled(&mut self.duals, line, self.columns[column].cost - key_cost);
        }
    }

    /// How fast each working value falls as `column` rises.
    fn direction(&self, column: usize) -> Vec<f64> {
        let column = &self.columns[column];
        let key = column.set.map_or(&[][..], |set| &self.columns[self.sets[set].key].entries);
        let dot = |line: &[f64], entries: &[(usize, f64)]| {
            entries.iter().map(|&(row, amount)| line[row] * amount).sum::<f64>()
        };
        self.inverse.iter().map(|line| dot(line, &column.entries) - dot(line, key)).collect()
    }

    /// Brings `entering` into the basis. False when nothing limits it, which only rounding errors can cause.
    fn enter(&mut self, entering: usize) -> bool {
        let direction = self.direction(entering);
        let own_set = self.columns[entering].set;
        let mut key_rates: Vec<(usize, f64)> = own_set.map(|set| (set, 1.0)).into_iter().collect();
        for (&column, rate) in self.basis.iter().zip(&direction) {
            key_rates.extend(self.columns[column].set.map(|set| (set, -rate)));
        }
        key_rates.sort_unstable_by_key(|(set, _)| *set);
        sum_by_key(&mut key_rates);

        let working =
            (0..direction.len()).map(|at| (Leaving::Position(at), self.values[at], direction[at]));
        let key = |&(set, rate): &(usize, f64)| (Leaving::Key(set), self.sets[set].key_value, rate);
        let falling =
            working.chain(key_rates.iter().map(key)).filter(|(.., rate)| *rate > PIVOT_TOLERANCE);
        // Harris's rule: of the nearly tied, the largest pivot.
        let ratios = falling.clone().map(|(_, value, rate)| (value + 1e-9) / rate);
        let reach = ratios.fold(f64::INFINITY, f64::min);
        let tied = falling.filter(|(_, value, rate)| value / rate <= reach);
        let Some((leaving, value, rate)) = tied.max_by(|a, b| a.2.total_cmp(&b.2)) else {
            return false;
        };

        let step = value / rate;
        for (value, rate) in self.values.iter_mut().zip(&direction) {
            *value = (*value - step * rate).max(0.0);
        }
        for &(set, rate) in &key_rates {
            self.sets[set].key_value = (self.sets[set].key_value - step * rate).max(0.0);
        }
        match leaving {
            Leaving::Position(at) => self.pivot(entering, at, &direction, step),
            Leaving::Key(set) => match self.demote_key(set) {
                Some(at) => self.pivot(entering, at, &self.direction(entering), step),
                None => {
                    self.columns[self.sets[set].key].basic = false;
                    self.sets[set] = Set { key: entering, key_value: step };
                    self.columns[entering].basic = true;
                }
            },
        }
        true
    }

    /// Swaps the key of `set` with a member in the working basis, if it has one, and gives its position.
    fn demote_key(&mut self, set: usize) -> Option<usize> {
        let members: Vec<usize> = (0..self.basis.len())
            .filter(|&at| self.columns[self.basis[at]].set == Some(set))
            .collect();
        let &at = members.first()?;
        let mut line = vec![0.0; self.duals.len()];
        members.iter().for_each(|&member| add_scaled(&mut line, &self.inverse[member], -1.0));
        self.inverse[at] = line;
        std::mem::swap(&mut self.basis[at], &mut self.sets[set].key);
        std::mem::swap(&mut self.values[at], &mut self.sets[set].key_value);
        Some(at)
    }

    fn pivot(&mut self, entering: usize, at: usize, direction: &[f64], value: f64) {
        let reduced = self.reduced_cost(entering);
        let mut line = std::mem::take(&mut self.inverse[at]);
        line.iter_mut().for_each(|entry| *entry /= direction[at]);
        for (other, rate) in self.inverse.iter_mut().zip(direction) {
            if rate.abs() > 1e-13 {
                add_scaled(other, &line, -rate);
            }
        }
        add_scaled(&mut self.duals, &line, reduced);
        self.inverse[at] = line;
        self.columns[self.basis[at]].basic = false;
        self.columns[entering].basic = true;
        self.basis[at] = entering;
        self.values[at] = value;
    }
}

#[derive(Clone, Copy)]
enum Leaving {
    Position(usize),
    Key(usize),
}

fn add_scaled(sum: &mut [f64], line: &[f64], factor: f64) {
    sum.iter_mut().zip(line).for_each(|(sum, entry)| *sum += factor * entry);
}
