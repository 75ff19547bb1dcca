//! Makes the relaxation small: like items become one *row*, and like running nodes one *column*.
//!
//! A row may use any column that one of its items may, and a column is as good as the best of its nodes. So
//! prices that are feasible for rows and columns are feasible for their members too.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;

use fixedbitset::FixedBitSet;

use super::problem::{Cluster, Cover, Origin};
use super::vector::{self, Vector, ZERO};
use crate::{CPU, MEMORY, Quality, Residual};

/// Widths of a bucket of sizes, as logarithms. The narrowest that leaves few enough rows or columns is used.
const WIDTHS: [f64; 6] = [1e-9, 0.1, 0.2, 0.35, 0.6, 1.0];
/// One pass over this many rows takes about a millisecond on a real market.
const MOST_ROWS: usize = 450;
/// For figures that are only advice.
const FEW_ROWS: usize = 150;
const MOST_RUNNING_COLUMNS: usize = 400;

pub(super) struct Row {
    pub items: Vec<usize>,
    pub units: f64,
    /// This and the next two are means over its units.
    pub size: Vector,
    pub pods: f64,
    pub amount: f64,
    pub table: usize,
    /// Its [`Aggregate::slots`]: one, or one for each domain of its quota and one for the kinds in none.
    pub slots: Range<usize>,
    partition: Option<usize>,
    least_size: Vector,
    /// The most units on a node that cannot be interrupted, and on one that can.
    most_together: [f64; 2],
    open: FixedBitSet,
}

pub(super) struct Column {
    pub kinds: Vec<usize>,
    /// The most nodes.
    pub cap: f64,
    pub capacity: Vector,
    pub price: f64,
    /// By table.
    pub rates: Vec<f64>,
    pub draws: Vec<(usize, f64)>,
    pub share: Option<usize>,
    pub cover: Option<Cover>,
    /// True for a new node that can be had at its price and any extra, whatever is left of commitments.
    pub is_on_market: bool,
    pub is_capped: bool,
    /// The share of all demand that one node holds.
    pub weight: f64,
    /// Of new nodes only.
    pub size_class: Option<usize>,
    pub fits: Vec<Fit>,
}

/// A row on a column.
#[derive(Clone, Copy)]
pub(super) struct Fit {
    pub row: u32,
    pub slot: u32,
    /// Units on one node.
    pub most: f32,
    /// The logarithm of the node's even share of the row, over `most`.
    pub bias: f32,
}

pub(super) struct Aggregate {
    pub rows: Vec<Row>,
    pub columns: Vec<Column>,
    /// The most units that each may take.
    pub slots: Vec<f64>,
    /// The new columns that have about the same CPU, and so stand in for each other.
    pub size_classes: Vec<Vec<usize>>,
    /// True when a higher quality might tell more items apart.
    pub is_coarse: bool,
}

impl Aggregate {
    /// For `units` of each item.
    pub fn new(cluster: &Cluster, units: &[u32], quality: Quality) -> Self {
        let most_rows = if quality == Quality::Full { MOST_ROWS } else { FEW_ROWS };
        let wanted: Vec<usize> = (0..units.len()).filter(|item| units[*item] > 0).collect();
        let sizes: Vec<_> =
            cluster.items.iter().map(|item| vector::of_size(&item.shape.size)).collect();
        let rules = rule_sets(cluster, &wanted, &sizes);
        let key = |item: usize, width| row_key(cluster, (item, units[item]), &sizes[item], width);
        let groups = buckets(&wanted, most_rows, |item, width| (rules[item], key(item, width)));
        let mut all = Self {
            rows: Vec::new(),
            columns: Vec::new(),
            slots: Vec::new(),
            size_classes: Vec::new(),
            is_coarse: wanted.len() > most_rows,
        };
        groups.into_iter().for_each(|items| all.add_row(cluster, items, units, &sizes));

        let mut demand = ZERO;
        all.rows
            .iter()
            .for_each(|row| vector::add_scaled(&mut demand, &row.size, row.units as f32));
        let mut used = FixedBitSet::with_capacity(cluster.kinds.len());
        all.rows.iter().for_each(|row| used.union_with(&row.open));
        // A node that pays for its own eviction lowers the bill even where nothing else may use it.
        let counts = |kind: &usize| {
            cluster.residual.caps[*kind] > 0
                && !cluster.kinds[*kind].is_dominated
                && (used[*kind] || cluster.kinds[*kind].price < 0.0)
        };
        let (new, running): (Vec<_>, Vec<_>) = (0..cluster.kinds.len())
            .filter(counts)
            .partition(|kind| cluster.kinds[*kind].origin == Origin::New);
        let probes = smallest_of_each(&wanted, &rules, &sizes);
        let key = |kind, width| column_key(cluster, kind, &probes, width);
        let running = buckets(&running, MOST_RUNNING_COLUMNS, key);
        for kinds in new.into_iter().map(|kind| vec![kind]).chain(running) {
            all.add_column(cluster, kinds, &demand);
        }
        let mut classes = HashMap::new();
        for (at, column) in all.columns.iter_mut().enumerate() {
            if cluster.kinds[column.kinds[0]].origin == Origin::New {
                let next = classes.len();
                let class = *classes
                    .entry((bucket(column.capacity[CPU].into(), 0.1), column.is_capped))
                    .or_insert(next);
                all.size_classes.resize(classes.len(), Vec::new());
                all.size_classes[class].push(at);
                column.size_class = Some(class);
            }
        }
        all
    }

    fn add_row(&mut self, cluster: &Cluster, items: Vec<usize>, units: &[u32], sizes: &[Vector]) {
        let first = &cluster.items[items[0]];
        let partition = first.shape.quotas.first().map(|quota| quota.partition);
        let start = self.slots.len();
        self.slots.extend(limits(cluster, items[0]).map(|_| 0.0).chain([f64::INFINITY]));
        let mut row = Row {
            units: items.iter().map(|item| f64::from(units[*item])).sum(),
            size: ZERO,
            pods: 0.0,
            amount: 0.0,
            table: first.table,
            slots: start..self.slots.len(),
            partition,
            least_size: sizes[items[0]],
            most_together: [0.0; 2],
            open: first.open.clone(),
            items: Vec::new(),
        };
        for &at in &items {
            let (item, share) = (&cluster.items[at], f64::from(units[at]) / row.units);
            vector::add_scaled(&mut row.size, &sizes[at], share as f32);
            row.pods += share * f64::from(item.shape.pods);
            row.amount += share * item.amount;
            row.least_size = vector::zip(&row.least_size, &sizes[at], f32::min);
            for (most, is_interruptible) in row.most_together.iter_mut().zip([false, true]) {
                *most += f64::from(cluster.most_together(at, is_interruptible).min(units[at]));
            }
            row.open.union_with(&item.open);
            for (slot, limit) in self.slots[start..].iter_mut().zip(limits(cluster, at)) {
                *slot += limit.min(units[at].into());
            }
        }
        self.rows.push(Row { items, ..row });
    }

    fn add_column(&mut self, cluster: &Cluster, kinds: Vec<usize>, demand: &Vector) {
        let (first, members) =
            (&cluster.kinds[kinds[0]], || kinds.iter().map(|at| &cluster.kinds[*at]));
        let (mut mean, mut widest) = (ZERO, ZERO);
        for room in members().map(|kind| vector::of_capacity(&kind.capacity)) {
            vector::add_scaled(&mut mean, &room, 1.0 / kinds.len() as f32);
            widest = vector::zip(&widest, &room, f32::max);
        }
        // Every free node is used, so together they have just the sum of their room.
        let capacity = if first.origin == Origin::Pinned { mean } else { widest };
        let shares = vector::over(&capacity, demand);
        let weight = [CPU, MEMORY].map(|of| if demand[of] > 0.0 { shares[of] } else { 1.0 });
        let weight = f64::from(weight[0].min(weight[1])).clamp(1e-9, 1.0);

        let is_interruptible = usize::from(first.capacity.is_interruptible);
        let open =
            self.rows.iter().enumerate().filter(|(_, row)| kinds.iter().any(|at| row.open[*at]));
        let fits = open.filter_map(|(at, row)| {
            // The margin is for the rounding of floats, and errs towards more.
            let by_room =
                (1.000_001 / vector::largest(&vector::over(&row.least_size, &widest))).floor();
            let most = f64::from(by_room).min(row.most_together[is_interruptible]);
            let domain = row.partition.and_then(|of| cluster.partitions[of][kinds[0]]);
            let slot = domain.map_or(row.slots.end - 1, |domain| row.slots.start + domain as usize);
            let bias = ((row.units * weight / most) as f32).ln();
            (most > 0.0).then_some(Fit {
                row: at as u32,
                slot: slot as u32,
                most: most as f32,
                bias,
            })
        });
        let best = |rates: &Vec<f64>| kinds.iter().map(|at| rates[*at]).fold(0.0, f64::max);
        let nodes: f64 = kinds.iter().map(|at| f64::from(cluster.residual.caps[*at])).sum();
        self.columns.push(Column {
            cap: nodes,
            capacity,
            price: members().map(|kind| kind.price).fold(f64::INFINITY, f64::min),
            rates: cluster.rates.iter().map(best).collect(),
            draws: first.draws.clone(),
            share: first.share.filter(|share| members().all(|kind| kind.share == Some(*share))),
            cover: first.cover,
            is_on_market: first.origin == Origin::New
                && (!first.is_prepaid || first.cover.is_some()),
            is_capped: nodes < f64::from(Residual::UNCAPPED),
            weight,
            size_class: None,
            fits: fits.collect(),
            kinds,
        });
    }
}

/// The units that the item's first quota allows in each domain. Its other quotas are left out.
fn limits(cluster: &Cluster, item: usize) -> impl Iterator<Item = f64> {
    cluster.items[item].shape.quotas.first().into_iter().flat_map(|quota| {
        let left = &cluster.residual.quotas[quota.first..][..cluster.domains[quota.partition]];
        left.iter().map(|left| (left / f64::from(quota.draw)).floor().max(0.0))
    })
}

/// `members` by their key at the narrowest width that gives at most `most` buckets, in order of first member.
fn buckets<K: Hash + Eq>(
    members: &[usize],
    most: usize,
    key: impl Fn(usize, f64) -> K,
) -> Vec<Vec<usize>> {
    let mut buckets: Vec<Vec<usize>> = Vec::new();
    for (tried, width) in WIDTHS.into_iter().enumerate() {
        let (mut known, is_last) = (HashMap::new(), tried + 1 == WIDTHS.len());
        buckets.clear();
        for &member in members {
            let at = *known.entry(key(member, width)).or_insert(buckets.len());
            buckets.resize(buckets.len().max(at + 1), Vec::new());
            buckets[at].push(member);
            if buckets.len() > most && !is_last {
                break;
            }
        }
        if buckets.len() <= most {
            break;
        }
    }
    buckets
}

fn bucket(figure: f64, width: f64) -> i64 {
    (figure.ln() / width).floor() as i64
}

/// By item, a number for its scheduling rules: for the roomy new kinds that it may use.
fn rule_sets(cluster: &Cluster, wanted: &[usize], sizes: &[Vector]) -> Vec<usize> {
    let large = [CPU, MEMORY].map(|of| {
        let mut needs: Vec<f32> = wanted.iter().map(|item| sizes[*item][of]).collect();
        needs.sort_by(f32::total_cmp);
        needs.get(needs.len() * 99 / 100).copied().unwrap_or(0.0)
    });
    let mut roomy = FixedBitSet::with_capacity(cluster.kinds.len());
    for (at, kind) in
        cluster.kinds.iter().enumerate().filter(|(_, kind)| kind.origin == Origin::New)
    {
        roomy.set(at, [CPU, MEMORY].iter().all(|of| kind.capacity.free[*of] as f32 >= large[*of]));
    }
    let mut known = HashMap::new();
    let number = |item: &super::Item| {
        let (next, mut open) = (known.len(), item.open.clone());
        open.intersect_with(&roomy);
        *known.entry(open).or_insert(next)
    };
    cluster.items.iter().map(number).collect()
}

/// The smallest item of each of the first rule sets. Which of them a running node admits tells its zone and labels.
fn smallest_of_each(wanted: &[usize], rules: &[usize], sizes: &[Vector]) -> Vec<usize> {
    let mut smallest = [None::<usize>; 64];
    for &item in wanted {
        if let Some(known) = smallest.get_mut(rules[item]) {
            let bulk = |at: usize| (sizes[at][CPU] + 1.0) * (sizes[at][MEMORY] + 1.0);
            *known = known.filter(|known| bulk(*known) <= bulk(item)).or(Some(item));
        }
    }
    smallest.into_iter().flatten().collect()
}

/// Price follows the ratio of an item's resources more than their amount, so that has the finer buckets.
fn row_key(cluster: &Cluster, (at, units): (usize, u32), size: &Vector, width: f64) -> Vec<i64> {
    let item = &cluster.items[at];
    let nodes = units.div_ceil(cluster.most_together(at, false).max(1));
    let cpu = f64::from(size[CPU]) + 1.0;
    let mut key = vec![
        item.table as i64,
        item.shape.quotas.first().map_or(-1, |quota| quota.partition as i64),
        bucket(f64::from(nodes.max(2)), 2.0 * width),
        bucket(cpu, 4.0 * width),
        bucket((f64::from(size[MEMORY]) + 1.0) / cpu, width),
    ];
    key.extend(size[MEMORY + 1..].iter().map(|need| bucket(f64::from(*need), 2.0 * width)));
    key.extend(
        limits(cluster, at).map(|limit| bucket((limit / f64::from(units)).min(1.0), 2.0 * width)),
    );
    key
}

fn column_key(cluster: &Cluster, at: usize, probes: &[usize], width: f64) -> Vec<i64> {
    let kind = &cluster.kinds[at];
    let room = vector::of_capacity(&kind.capacity);
    // A priced column counts as its best node, so it must be narrow.
    let width = if kind.origin == Origin::Pinned { 2.0 * width } else { width / 25.0 };
    let mut key = vec![
        (kind.origin == Origin::Pinned).into(),
        kind.capacity.is_interruptible.into(),
        kind.price.signum() as i64,
        bucket(kind.price.abs(), width),
        bucket(f64::from(room[CPU]), width),
        bucket(f64::from(room[MEMORY]), width),
    ];
    key.extend(cluster.rates.iter().map(|rates| bucket(rates[at], width / 10.0)));
    key.extend(cluster.partitions.iter().map(|domains| domains[at].map_or(-1, i64::from)));
    key.extend(probes.iter().map(|item| i64::from(cluster.items[*item].open[at])));
    let cover = kind.cover.iter().flat_map(|cover| [(cover.quota, cover.draw), (0, cover.extra)]);
    let draws = kind.draws.iter().copied().chain(cover);
    key.extend(draws.flat_map(|(quota, draw)| [quota as i64, draw.to_bits() as i64]));
    key
}
