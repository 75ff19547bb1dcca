//! Turns the relaxation's smoothed prices into a proven bound, and into prices that guide the search.
//!
//! Each column's prices are scaled until a node earns exactly what it costs, and each item is then worth the
//! least that any column charges it. That is a feasible solution of the dual programme however far the
//! relaxation got, so its value bounds `cost − work price × work` of every plan.

use super::aggregate::Row;
use super::problem::Cluster;
use super::relaxation::{ClassLimit, Relaxation};
use super::vector::{self, Vector};
use crate::effort::Allowance;

/// Sizes and prices are single-precision floats, which are this close to the true figures.
const ROUNDING: f64 = 1e-6;

/// What the relaxation says of one kind.
#[derive(Clone, Copy, Default)]
pub(super) struct Outlook {
    /// The price of the whole of each resource.
    pub prices: Vector,
    /// The most that the units on one node are worth.
    pub earnings: f64,
    /// What its quotas are worth to other nodes.
    pub quota_cost: f64,
    /// Its nodes in the relaxation.
    pub nodes: f64,
}

#[derive(Default)]
pub(super) struct Duals {
    pub bound: f64,
    pub work_price: f64,
    /// By item: what one more unit adds to the objective, and about what its resources cost.
    pub prices: Vec<f64>,
    pub scales: Vec<f64>,
    pub kinds: Vec<Outlook>,
    /// `(quota, price)` of each commitment that can cover part of a node.
    pub commitments: Vec<(usize, f64)>,
    /// By row, its items and where the relaxation puts their units.
    pub rows: Vec<Assignment>,
    /// By column in use, its kinds and its nodes.
    pub columns: Vec<(Vec<usize>, f64)>,
}

#[derive(Default)]
pub(super) struct Assignment {
    pub items: Vec<usize>,
    /// `(index into the columns in use, units)`
    pub flows: Vec<(usize, f64)>,
}

impl Duals {
    /// A dormant column that would undercut the others is priced again first, and the relaxation with it.
    pub fn settled(
        relaxation: &mut Relaxation,
        cluster: &Cluster,
        units: &[u32],
        allowance: Allowance,
    ) -> Self {
        let (mut stale, pairs) =
            (Vec::new(), relaxation.aggregate.columns.iter().map(|column| column.fits.len()));
        allowance.spend(12 * pairs.sum::<usize>());
        let mut best = Self::of(relaxation, cluster, units, &mut stale);
        for _ in 0..3 {
            if stale.is_empty() {
                break;
            }
            relaxation.revive(&std::mem::take(&mut stale), allowance);
            let next = Self::of(relaxation, cluster, units, &mut stale);
            best = if next.bound > best.bound { next } else { best };
            if allowance.is_spent() {
                break;
            }
        }
        best
    }

    fn of(
        relaxation: &Relaxation,
        cluster: &Cluster,
        units: &[u32],
        stale: &mut Vec<usize>,
    ) -> Self {
        let Relaxation { aggregate, work_price, slots, quotas, limits, .. } = relaxation;
        let mut bound = -relaxation.worth_of_limits();
        for ClassLimit { range, price, .. } in
            relaxation.class_limits.iter().filter(|limit| limit.price != 0.0)
        {
            bound -= price * if *price > 0.0 { range.most } else { range.least };
        }

        // By row, so that a row's items lie side by side.
        let member = |&at: &usize| {
            let item = &cluster.items[at];
            let size = vector::of_size(&item.shape.size);
            (size, item.amount * work_price, f64::from(item.shape.pods), f64::INFINITY)
        };
        let mut members: Vec<Vec<_>> =
            aggregate.rows.iter().map(|row| row.items.iter().map(member).collect()).collect();
        let mut kinds = vec![Outlook::default(); cluster.kinds.len()];
        let assignment = |row: &Row| Assignment { items: row.items.clone(), flows: Vec::new() };
        let (mut rows, mut columns) =
            (Vec::from_iter(aggregate.rows.iter().map(assignment)), Vec::new());
        let (mut entries, mut surpluses) = (Vec::new(), Vec::new());
        for (at, (column, state)) in aggregate.columns.iter().zip(&relaxation.columns).enumerate() {
            if state.range.most == 0.0 {
                let (cost, prices) = (relaxation.cost(at), state.node.prices);
                let outlook = Outlook {
                    prices,
                    earnings: cost.min(state.node.earnings.into()),
                    quota_cost: cost - column.price,
                    nodes: 0.0,
                };
                column.kinds.iter().for_each(|kind| kinds[*kind] = outlook);
                continue;
            }
            let prices = state.node.prices;
            relaxation.list_entries(column, &mut entries);
            surpluses.clear();
            surpluses.extend(
                entries
                    .iter()
                    .map(|entry| f64::from(entry.temperature * entry.margin_at(&prices).max(0.0))),
            );
            let bounded: f64 = column
                .fits
                .iter()
                .zip(&surpluses)
                .map(|(fit, each)| f64::from(fit.most) * each)
                .sum();
            let earnings = f64::from(vector::sum(&prices)) + bounded;
            let cost = relaxation.cost(at) + relaxation.class_price(at);
            // A column that is sold out earns a rent on each node, and one that is held up makes a loss on each.
            let own = f64::from(state.node.earnings);
            let is_held = if own > cost {
                state.nodes >= 0.99 * state.range.most
            } else {
                state.range.least > 0.0
            };
            let income = if is_held { own } else { cost }.max(0.0);
            bound -=
                (income - cost) * if income > cost { state.range.most } else { state.range.least };
            let factor = (income / earnings).min(1e6) * (1.0 - ROUNDING);
            stale.extend((factor < 0.997 && state.nodes == 0.0).then_some(at));
            let per_unit = vector::over(&prices, &column.capacity);
            let share_price = column.share.map_or(0.0, |quota| quotas[quota].price);
            for (fit, surplus) in column.fits.iter().zip(&surpluses) {
                let rate = column.rates[aggregate.rows[fit.row as usize].table];
                let fixed = factor * surplus + slots[fit.slot as usize].price;
                for (size, amount, pods, least) in &mut members[fit.row as usize] {
                    let room = factor * f64::from(vector::dot(&per_unit, size));
                    let charge = room + fixed + share_price * *pods - *amount * rate;
                    *least = if charge < *least { charge } else { *least };
                }
            }
            if state.nodes > 0.0 {
                for (fit, entry) in column.fits.iter().zip(&entries) {
                    let units = f64::from(entry.units(entry.margin_at(&prices))) * state.nodes;
                    rows[fit.row as usize]
                        .flows
                        .extend((units > 1e-4).then_some((columns.len(), units)));
                }
                columns.push((column.kinds.clone(), state.nodes));
            }
            let nodes = state.nodes / column.kinds.len() as f64;
            for &kind in &column.kinds {
                let room = vector::of_capacity(&cluster.kinds[kind].capacity);
                let own = vector::zip(&per_unit, &room, |price, room| price * room);
                let earnings = f64::from(vector::sum(&own)) + bounded;
                kinds[kind] = Outlook {
                    prices: own,
                    earnings,
                    quota_cost: relaxation.cost(at) - column.price,
                    nodes,
                };
            }
        }

        let (mut prices, mut scales) = (vec![0.0; units.len()], vec![0.0; units.len()]);
        for (at, (row, members)) in aggregate.rows.iter().zip(members).enumerate() {
            for (&item, (size, _, _, least)) in row.items.iter().zip(members) {
                let relative = vector::over(&size, &row.size);
                prices[item] = if least.is_finite() { least } else { 0.0 };
                scales[item] =
                    relaxation.scale(at) * f64::from(relative[0].max(relative[1]).max(0.1));
                bound += prices[item] * f64::from(units[item]);
            }
        }
        let bound = if bound.is_finite() { bound } else { f64::MIN };
        let covers = limits
            .iter()
            .enumerate()
            .filter(|(_, (_, ceiling))| ceiling.is_finite() && *ceiling > 0.0);
        let commitments = covers.map(|(at, _)| (at, quotas[at].price)).collect();
        Self { bound, commitments, work_price: *work_price, prices, scales, kinds, rows, columns }
    }
}
