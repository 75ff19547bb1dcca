//! One pass of the relaxation: price the columns, add up what their nodes hold, and adjust the dual prices.

use super::{ClassLimit, ColumnState, LONGEST_MOVE, Relaxation, list_price};
use crate::cluster::Cover;
use crate::cluster::pricing::Entry;
use crate::effort::Allowance;
use crate::problem::Sums;

/// A column that loses this many temperatures has no nodes to speak of, and is priced less often.
const DORMANT: f64 = 7.0;
/// Keeps logarithms finite.
const NO_FLOW: f64 = 1e-12;
const LONGEST_WAIT: f64 = 400.0;

impl Relaxation {
    /// A column's profit in temperatures, and its nodes, if each costs `surcharge` more.
    pub(super) fn nodes_at(&self, at: usize, surcharge: f64) -> (f64, f64) {
        let (state, column) = (&self.columns[at], &self.aggregate.columns[at]);
        let profit = (f64::from(state.node.earnings) - self.cost(at) - surcharge)
            / (self.temperature * state.scale);
        let is_active = profit > -DORMANT && (column.is_on_market || !self.market_only);
        let nodes = if is_active { state.prior * profit.min(30.0).exp() } else { 0.0 };
        (
            profit,
            nodes.min(100.0 / column.weight + 1e3).min(state.range.most).max(state.range.least),
        )
    }

    /// Prices the columns that are due, and sets the nodes of all.
    pub(super) fn price_columns(&mut self, entries: &mut Vec<Entry>, allowance: Allowance) {
        for at in 0..self.columns.len() {
            let (column, mut state) = (&self.aggregate.columns[at], self.columns[at]);
            if state.due <= self.pass
                && state.range.most > 0.0
                && (column.is_on_market || !self.market_only)
            {
                self.list_entries(column, entries);
                // The last column is often the same type in another zone, and so a good start.
                let twin = at
                    .checked_sub(1)
                    .filter(|last| self.aggregate.columns[*last].capacity == column.capacity);
                if let Some(twin) = twin.filter(|_| self.pass == 0) {
                    state.node = self.columns[twin].node;
                }
                let temperature = self.temperature * state.scale;
                let hopeless = self.cost(at) + self.class_price(at) - DORMANT * temperature;
                let hopeless = if state.range.least > 0.0 { 0.0 } else { hopeless as f32 };
                let passes =
                    state.node.settle(entries, self.resources, 2.0 * temperature as f32, hopeless);
                allowance.spend((6 + 7 * passes) * (entries.len() + 20));
                self.columns[at].node = state.node;
            }
        }
        for at in 0..self.class_limits.len() {
            self.class_limits[at].price = self.price_class(self.class_limits[at]);
        }
        for at in 0..self.columns.len() {
            let (profit, nodes) = self.nodes_at(at, self.class_price(at));
            let state = &mut self.columns[at];
            // Prices seldom move by over a quarter of a temperature a pass, so it cannot gain sooner.
            let wait = if nodes > 0.0 {
                0
            } else {
                (4.0 * (-profit - DORMANT)).min(LONGEST_WAIT) as usize
            };
            let due = self.pass + 1 + wait;
            (state.nodes, state.due) =
                (nodes, if state.due <= self.pass { due } else { due.min(state.due) });
        }
        allowance.spend(20 * self.columns.len());
    }

    /// The surcharge that brings a class's nodes within its limit, by bisection.
    fn price_class(&self, ClassLimit { class, range, .. }: ClassLimit) -> f64 {
        let members = &self.aggregate.size_classes[class];
        let total =
            |surcharge: f64| members.iter().map(|at| self.nodes_at(*at, surcharge).1).sum::<f64>();
        let free = total(0.0);
        let wanted = free.min(range.most).max(range.least);
        if wanted == free {
            return 0.0;
        }
        let reach = members.iter().map(|at| self.columns[*at].scale).fold(0.0, f64::max);
        let (mut low, mut high) = if wanted < free { (0.0, reach) } else { (-reach, 0.0) };
        for _ in 0..18 {
            let middle = low.midpoint(high);
            *if total(middle) > wanted { &mut low } else { &mut high } = middle;
        }
        if wanted < free { high } else { low }
    }

    /// Prices the columns, and then moves the duals. Returns the share of the demand that was off.
    pub(super) fn make_pass(&mut self, allowance: Allowance) -> f64 {
        let (mut entries, mut cost) = (std::mem::take(&mut self.entries), 0.0);
        self.follow();
        self.price_columns(&mut entries, allowance);
        self.slots.iter_mut().chain(&mut self.quotas).for_each(|dual| dual.flow = 0.0);
        let mut sums = vec![Sums::default(); self.rows.len()];
        // By quota, how fast its use falls as its price rises.
        let mut slopes = vec![0.0; self.quotas.len()];
        for (column, state) in
            self.aggregate.columns.iter().zip(&self.columns).filter(|(_, state)| state.nodes > 0.0)
        {
            self.list_entries(column, &mut entries);
            allowance.spend(12 * entries.len());
            let temperature = self.temperature * state.scale;
            let (mut pods, mut pod_slope) = (0.0, 0.0);
            for (fit, entry) in column.fits.iter().zip(&entries) {
                let units =
                    f64::from(entry.units(entry.margin_at(&state.node.prices))) * state.nodes;
                if units > 0.0 {
                    let (row, sum) =
                        (&self.aggregate.rows[fit.row as usize], &mut sums[fit.row as usize]);
                    sum.cost += units * f64::from(entry.value);
                    sum.work += units * row.amount * column.rates[row.table];
                    self.slots[fit.slot as usize].flow += units;
                    pods += units * row.pods;
                    pod_slope += units * row.pods * row.pods * f64::from(entry.coldness);
                }
            }
            cost += state.nodes * if self.market_only { list_price(column) } else { column.price };
            let is_covered =
                |c: &Cover| c.draw * self.quotas[c.quota].price <= c.extra * (1.0 + 1e-9);
            let cover = column.cover.filter(is_covered).map(|cover| (cover.quota, cover.draw));
            for (quota, draw) in column.draws.iter().copied().chain(cover) {
                self.quotas[quota].flow += state.nodes * draw;
                slopes[quota] += state.nodes * draw * draw / temperature;
            }
            if let Some(quota) = column.share {
                self.quotas[quota].flow += pods;
                slopes[quota] += pod_slope;
            }
        }
        (self.entries, self.pass) = (entries, self.pass + 1);
        // Rows are not met exactly, so both sums are off by about the same factor and their ratio is good.
        let work = sums.iter().map(|sum| sum.work).sum();
        if work > 0.0 {
            self.sum = Sums { cost, work };
        }
        let (a, b) = (self.adjust_rows(&sums), self.adjust_quotas(&slopes));
        a + b
    }

    fn adjust_rows(&mut self, sums: &[Sums]) -> f64 {
        let (mut off, mut short, mut total) = (0.0, 0.0, f64::MIN_POSITIVE);
        for ((row, state), sum) in self.aggregate.rows.iter().zip(&mut self.rows).zip(sums) {
            let (duals, limits) =
                (&mut self.slots[row.slots.clone()], &self.aggregate.slots[row.slots.clone()]);
            let flow: f64 = duals.iter().map(|dual| dual.flow).sum();
            if flow > 1e-6 * row.units {
                (state.paid, state.work) = (sum.cost / flow, sum.work / flow);
            }
            let temperature = self.temperature * state.scale;
            let wanted = (row.units / (flow + NO_FLOW)).ln();
            for (dual, limit) in
                duals.iter_mut().zip(limits).filter(|(_, limit)| **limit < row.units)
            {
                let excess = ((dual.flow + NO_FLOW) / (limit + NO_FLOW)).ln() + wanted.min(0.0);
                dual.adjust(
                    if dual.price > 0.0 { excess } else { excess.max(0.0) },
                    temperature,
                    self.most_haste,
                );
                dual.price = dual.price.clamp(0.0, state.ceiling);
            }
            let ceiling = state.ceiling - self.work_price * state.work;
            state.dual.adjust(wanted, temperature, self.most_haste);
            state.dual.price = state.dual.price.min(ceiling);
            // A row that cannot be placed is no reason to go on.
            let missing =
                if state.dual.price == ceiling { 0.0 } else { (row.units - flow) * state.scale };
            (off, short) = (off + missing.abs(), short + missing);
            total += row.units * state.scale;
        }
        // Where the nodes in use are sold out or held, all prices must move together, and each row alone is slow to.
        let answers = |(at, column): &(usize, &ColumnState)| {
            column.nodes > column.range.least
                && column.nodes < column.range.most
                && self.class_price(*at) == 0.0
        };
        let elastic: f64 = self
            .columns
            .iter()
            .enumerate()
            .filter(answers)
            .map(|(_, column)| column.nodes * column.scale)
            .sum();
        let beyond_rows = short / elastic.clamp(0.01 * total, total) - short / total;
        let shared = (0.8 * beyond_rows).clamp(-LONGEST_MOVE, LONGEST_MOVE) * self.temperature;
        self.rows.iter_mut().for_each(|row| row.dual.price += shared * row.scale);
        (off + 4.0 * short.abs()) / total
    }

    fn adjust_quotas(&mut self, slopes: &[f64]) -> f64 {
        let mut worst = 0f64;
        for ((dual, &(left, ceiling)), slope) in
            self.quotas.iter_mut().zip(&self.limits).zip(slopes)
        {
            if self.market_only && ceiling.is_finite() {
                continue;
            } else if dual.flow > 0.0 {
                let (before, excess) = (dual.price, (dual.flow / left).ln());
                dual.adjust(excess, dual.flow / slope, self.most_haste);
                dual.price = dual.price.clamp(0.0, ceiling);
                worst = worst.max(if dual.price == before { 0.0 } else { excess.abs() });
            } else if left > 0.0 {
                dual.price *= 1.0 - 2.0 * self.temperature;
            }
        }
        0.05 * worst
    }
}
