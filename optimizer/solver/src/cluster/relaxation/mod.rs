//! The linear relaxation, in which nodes and pods come in fractions. It is solved by adjusting prices.
//!
//! Each row has a dual price. At those prices every column works out what a node of it earns, and the number
//! of its nodes grows exponentially with its profit. A row that is then left short raises its price, and a quota
//! that is overdrawn raises its own. This is the exponential method of multipliers: the *temperature* says how
//! sharply quantities answer to prices, and as it falls the solution nears that of the linear programme.
//!
//! It needs no factorisation, so its time grows with rows × columns, and it can stop at any moment.

mod pass;

use super::aggregate::{Aggregate, Column};
use super::pricing::{Entry, NodePrices};
use super::problem::Cluster;
use super::vector::{self, DIMENSIONS};
use crate::effort::{Allowance, Quality};
use crate::problem::Sums;
use crate::{CPU, MEMORY};

/// The longest move of a price in one pass, in temperatures. Quantities change by e to this power.
const LONGEST_MOVE: f64 = 1.5;
/// A price that keeps moving one way speeds up, by at most e to this power.
const MOST_HASTE: f64 = 2.5;
/// The share of the way that scales and priors move in one pass.
const FOLLOWING: f64 = 0.1;
/// Passes end once this little of the demand is off.
const BALANCED: f64 = 0.008;
/// After a jump in prices, a column is priced at once if it last earned this share of its cost.
const NEAR: f64 = 0.85;
/// Each column starts a temperature with at least this share of the demand, so that it can come back.
const LEAST_PRIOR: f64 = 2e-3;
/// A row's temperature follows its price down to this share of its market price, as on free nodes.
const LEAST_SCALE: f64 = 0.01;

/// A dual price, and how it last moved.
#[derive(Clone, Copy, Default)]
pub(super) struct Dual {
    pub price: f64,
    last_move: f64,
    /// The logarithm of a factor on its moves.
    haste: f64,
    /// The quantity that answered to it in the last pass.
    flow: f64,
}

impl Dual {
    /// Moves by about `wanted` temperatures: further while it keeps its direction, and less once it turns.
    fn adjust(&mut self, wanted: f64, temperature: f64, most_haste: f64) {
        let haste =
            if wanted * self.last_move > 0.0 { self.haste + 0.25 } else { 0.3 * self.haste - 0.2 };
        self.haste = haste.clamp(-1.5, most_haste);
        self.last_move = (0.8 * wanted * self.haste.exp()).clamp(-LONGEST_MOVE, LONGEST_MOVE);
        self.price += self.last_move * temperature;
    }
}

#[derive(Clone, Copy, Default)]
struct RowState {
    dual: Dual,
    /// About what a unit's resources cost.
    scale: f64,
    /// Its temperature in dollars, and the inverse of that.
    temperature: f32,
    coldness: f32,
    market_price: f64,
    /// A row that cannot be placed stops raising its price here.
    ceiling: f64,
    /// In the last pass, per unit placed: what the nodes were paid, and the work.
    paid: f64,
    work: f64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct ColumnState {
    pub node: NodePrices,
    pub nodes: f64,
    /// Its nodes when it just breaks even.
    prior: f64,
    /// About what a node earns.
    scale: f64,
    /// The pass in which it is priced next.
    due: usize,
    pub range: Range,
}

/// The fewest and the most nodes.
#[derive(Clone, Copy, Default)]
pub(super) struct Range {
    pub least: f64,
    pub most: f64,
}

/// A limit on the nodes of all columns of one size class together.
#[derive(Clone, Copy)]
pub(super) struct ClassLimit {
    pub class: usize,
    pub range: Range,
    /// What it adds to the cost of each node. It is negative where it holds their number up.
    pub price: f64,
}

/// A point that the relaxation can go on from.
#[derive(Clone)]
pub(super) struct Snapshot {
    slots: Vec<Dual>,
    quotas: Vec<Dual>,
    rows: Vec<RowState>,
    /// The columns in use.
    columns: Vec<(usize, ColumnState)>,
}

impl Snapshot {
    /// The columns in use, with their nodes.
    pub fn nodes(&self) -> impl Iterator<Item = (usize, f64)> {
        self.columns.iter().map(|(at, column)| (*at, column.nodes))
    }
}

pub(super) struct Relaxation {
    pub aggregate: Aggregate,
    /// What a unit of work is worth.
    pub work_price: f64,
    pub sum: Sums,
    /// What holds a row to its limit in a domain.
    pub slots: Vec<Dual>,
    pub quotas: Vec<Dual>,
    pub columns: Vec<ColumnState>,
    pub class_limits: Vec<ClassLimit>,
    /// Whether running nodes and commitments are left out, to see what the market alone offers.
    pub market_only: bool,
    /// What is left of each quota, and the most that its price can usefully be.
    pub limits: Vec<(f64, f64)>,
    rows: Vec<RowState>,
    temperature: f64,
    most_haste: f64,
    resources: usize,
    pass: usize,
    entries: Vec<Entry>,
}

impl Relaxation {
    pub fn new(cluster: &Cluster, units: &[u32], quality: Quality) -> Self {
        let aggregate = Aggregate::new(cluster, units, quality);
        let Aggregate { rows, columns, slots, .. } = &aggregate;
        let dearest = columns.iter().map(list_price).fold(0.0, f64::max);
        let dearest = if dearest > 0.0 { dearest } else { 1.0 };
        let mut states =
            vec![RowState { market_price: dearest, ..RowState::default() }; rows.len()];
        let mut limits: Vec<_> =
            cluster.residual.quotas.iter().map(|left| (left.max(0.0), 0.0)).collect();
        for column in columns {
            let inverse = vector::over(&[1.0; DIMENSIONS], &column.capacity);
            for fit in column.fits.iter().filter(|_| list_price(column) > 0.0) {
                let (row, state) = (&rows[fit.row as usize], &mut states[fit.row as usize]);
                let share = vector::largest(&vector::zip(&row.size, &inverse, |a, b| a * b));
                let price = list_price(column) * f64::from(share).max(1e-6);
                if price < state.market_price && (column.is_on_market || state.work == 0.0) {
                    (state.market_price, state.work) =
                        (price, row.amount * column.rates[row.table]);
                }
                state.ceiling = state.ceiling.max(2.0 * list_price(column));
            }
            let hard = column.draws.iter().map(|(quota, _)| *quota).chain(column.share);
            hard.for_each(|quota| limits[quota].1 = f64::INFINITY);
            if let Some(cover) = column.cover {
                limits[cover.quota].1 = limits[cover.quota].1.max(cover.extra / cover.draw);
            }
        }
        for state in &mut states {
            (state.scale, state.paid) = (state.market_price, state.market_price);
            state.ceiling = state.ceiling.max(2.0 * state.market_price);
            state.dual.price = state.market_price;
        }
        let total: f64 = rows.iter().zip(&states).map(|(row, state)| row.units * state.scale).sum();
        let start = |column: &Column| {
            let scale =
                if list_price(column) > 0.0 { list_price(column) } else { total * column.weight };
            let mut node = NodePrices { earnings: scale as f32, ..NodePrices::default() };
            (node.prices[CPU], node.prices[MEMORY]) = (0.6 * node.earnings, 0.4 * node.earnings);
            ColumnState {
                node,
                scale,
                range: Range { least: 0.0, most: column.cap },
                ..ColumnState::default()
            }
        };
        // A commitment starts as if it were used up, so that first prices are the market's.
        let quota = |&(_, ceiling): &(f64, f64)| Dual {
            price: if ceiling.is_finite() { ceiling } else { 0.0 },
            ..Dual::default()
        };
        let work = rows.iter().zip(&states).map(|(row, state)| row.units * state.work).sum();
        Self {
            work_price: 0.0,
            sum: Sums { cost: total, work },
            slots: vec![Dual::default(); slots.len()],
            quotas: limits.iter().map(quota).collect(),
            columns: columns.iter().map(start).collect(),
            class_limits: Vec::new(),
            market_only: false,
            limits,
            rows: states,
            temperature: 0.0,
            most_haste: 0.0,
            resources: cluster
                .kinds
                .first()
                .map_or(0, |kind| kind.capacity.free.len().min(DIMENSIONS)),
            pass: 0,
            entries: Vec::new(),
            aggregate,
        }
    }

    /// Changes what work is worth, and the rows' prices so that the nodes in use earn as before.
    pub fn set_work_price(&mut self, work_price: f64) {
        let change = work_price - std::mem::replace(&mut self.work_price, work_price);
        self.rows.iter_mut().for_each(|row| row.dual.price -= change * row.work);
        if change.abs() > 0.05 * work_price {
            self.wake();
        }
    }

    /// Prices every column in the next pass.
    pub fn wake(&mut self) {
        self.columns.iter_mut().for_each(|column| column.due = 0);
    }

    /// Prices dormant `columns` now, and goes on for a while if any of them turns out to pay.
    pub fn revive(&mut self, columns: &[usize], allowance: Allowance) {
        let temperature = self.temperature;
        columns.iter().for_each(|at| self.columns[*at].due = 0);
        let mut entries = std::mem::take(&mut self.entries);
        self.price_columns(&mut entries, allowance);
        self.entries = entries;
        let pays = |at: &usize| self.nodes_at(*at, self.class_price(*at)).0 > 1.0;
        if columns.iter().any(pays) {
            self.settle(4.0 * temperature, 25, allowance);
            self.settle(temperature, 25, allowance);
        }
    }

    pub fn snapshot(&self) -> Snapshot {
        let columns =
            self.columns.iter().copied().enumerate().filter(|(_, column)| column.nodes > 0.0);
        Snapshot {
            slots: self.slots.clone(),
            quotas: self.quotas.clone(),
            rows: self.rows.clone(),
            columns: columns.collect(),
        }
    }

    /// Goes back to `snapshot`, with no limits on nodes but the caps. Its dormant columns start from `root`.
    pub fn restore(&mut self, snapshot: &Snapshot, root: &[ColumnState]) {
        Snapshot { slots: self.slots, quotas: self.quotas, rows: self.rows, columns: _ } =
            snapshot.clone();
        self.class_limits.clear();
        self.columns
            .iter_mut()
            .zip(root)
            .for_each(|(column, root)| *column = ColumnState { nodes: 0.0, ..*root });
        snapshot.columns.iter().for_each(|&(at, column)| self.columns[at] = column);
        for at in 0..self.columns.len() {
            let (cost, column) = (self.cost(at), &mut self.columns[at]);
            column.range = Range { least: 0.0, most: self.aggregate.columns[at].cap };
            column.due = if f64::from(column.node.earnings) > NEAR * cost { 0 } else { usize::MAX };
        }
    }

    /// Moves to `temperature`, a share of each price, and makes up to `passes` in all. The very first pass is made
    /// even if time is up.
    pub fn settle(&mut self, temperature: f64, passes: usize, allowance: Allowance) {
        if self.pass == 0 {
            self.temperature = temperature;
        }
        // A sudden change would shift what small nodes earn by several temperatures.
        let ramp = if temperature > self.temperature { 4 } else { (2 * passes / 3).max(1) };
        let factor = (temperature / self.temperature).powf(1.0 / ramp as f64);
        for pass in 0..passes {
            if self.pass > 0 && allowance.is_spent() {
                break;
            }
            self.temperature *= if pass < ramp { factor } else { 1.0 };
            // Haste gets prices far, but leaves them swinging, so the last passes have none.
            self.most_haste = if 3 * pass < 2 * passes { MOST_HASTE } else { 0.0 };
            let imbalance = self.make_pass(allowance);
            if pass >= ramp && imbalance < BALANCED {
                break;
            }
        }
    }

    /// Lets the scales and the priors follow the last pass, slowly enough that prices keep up.
    fn follow(&mut self) {
        let towards = |old: f64, new: f64| old + FOLLOWING * (new.min(4.0 * old) - old);
        for row in &mut self.rows {
            row.scale = towards(row.scale, row.paid.max(LEAST_SCALE * row.market_price));
            row.temperature = (self.temperature * row.scale) as f32;
            row.coldness = 1.0 / row.temperature;
        }
        for at in 0..self.columns.len() {
            let (column, cost) = (&self.aggregate.columns[at], self.cost(at));
            let state = &mut self.columns[at];
            state.scale = towards(state.scale, f64::from(state.node.earnings).max(cost)).max(1e-12);
            let least = if column.price > 0.0 { LEAST_PRIOR / column.weight } else { column.cap };
            state.prior = towards(state.prior, state.nodes).max(least).min(column.cap);
        }
    }

    /// One pass even if time is up, so that every column has prices for the present weights.
    pub fn settle_anyway(&mut self, allowance: Allowance) {
        self.make_pass(allowance);
    }

    /// What a node of the column costs, with the prices of the quotas that it draws from.
    pub fn cost(&self, column: usize) -> f64 {
        let Column { price, draws, cover, .. } = &self.aggregate.columns[column];
        let hard: f64 = draws.iter().map(|&(quota, draw)| draw * self.quotas[quota].price).sum();
        price + hard + cover.map_or(0.0, |c| c.extra.min(c.draw * self.quotas[c.quota].price))
    }

    pub fn class_price(&self, column: usize) -> f64 {
        let class = self.aggregate.columns[column].size_class;
        self.class_limits
            .iter()
            .find(|limit| Some(limit.class) == class)
            .map_or(0.0, |limit| limit.price)
    }

    /// The dual value with the columns in use alone. It is near a bound, but proves nothing.
    pub fn estimate(&self) -> f64 {
        let rows = self
            .aggregate
            .rows
            .iter()
            .zip(&self.rows)
            .map(|(row, state)| state.dual.price * row.units);
        let used = self.columns.iter().enumerate().filter(|(_, column)| column.nodes > 0.0);
        let profits = used
            .map(|(at, column)| column.nodes * (f64::from(column.node.earnings) - self.cost(at)));
        rows.sum::<f64>() - self.worth_of_limits() - profits.sum::<f64>()
    }

    /// The quotas and the rows' limits, at their prices.
    pub fn worth_of_limits(&self) -> f64 {
        let quotas = self.quotas.iter().zip(self.limits.iter().map(|(left, _)| left));
        let all = self.slots.iter().zip(&self.aggregate.slots).chain(quotas);
        all.filter(|(dual, _)| dual.price > 0.0).map(|(dual, limit)| dual.price * limit).sum()
    }

    /// About what a unit's resources cost.
    pub fn scale(&self, row: usize) -> f64 {
        self.rows[row].scale
    }

    /// Lists the column's rows at the present prices, in the order of its fits.
    pub fn list_entries(&self, column: &Column, entries: &mut Vec<Entry>) {
        let inverse = vector::over(&[1.0; DIMENSIONS], &column.capacity);
        let share_price = column.share.map_or(0.0, |quota| self.quotas[quota].price);
        entries.clear();
        entries.extend(column.fits.iter().map(|fit| {
            let (row, state) =
                (&self.aggregate.rows[fit.row as usize], &self.rows[fit.row as usize]);
            let worth = self.work_price * row.amount * column.rates[row.table];
            let value = (state.dual.price - self.slots[fit.slot as usize].price + worth
                - share_price * row.pods) as f32;
            Entry {
                value,
                margin: value * state.coldness + fit.bias,
                size: vector::zip(&row.size, &inverse, |a, b| a * b),
                temperature: state.temperature,
                coldness: state.coldness,
                most: fit.most,
            }
        }));
    }
}

/// The price with no commitment.
fn list_price(column: &Column) -> f64 {
    column.price + column.cover.map_or(0.0, |cover| cover.extra)
}
