//! Puts waiting units on nodes, by the relaxation's prices: which kind to buy next, and what to fill it with.

use fastrand::Rng;

use super::duals::Duals;
use super::layout::Layout;
use super::problem::{Cluster, Item, Origin};
use super::vector::{self, Vector, ZERO};
use crate::{CPU, MEMORY};

/// The waiting items that one node chooses from. More would hardly fill it better.
const CHOICE: usize = 400;
/// The waiting items from which a kind's filling is estimated.
const SAMPLE: usize = 96;
/// Each resource counts for at least this share of a node, so that one with no price is not used up carelessly.
const LEAST_PRICE: f32 = 0.015;
/// Of units that pay alike the larger go first, since the small ones are needed to fill the gaps.
const SIZE_EXPONENT: f64 = 0.015;
/// So do those that few nodes can take, by up to this share.
const CHOOSY: f64 = 0.05;
/// A node is priced again each time that this share of what was free is taken.
const ROUND: f32 = 0.3;

/// What stays the same throughout a search.
pub(super) struct Guide {
    pub duals: Duals,
    pub sizes: Vec<Vector>,
    pub rooms: Vec<Vector>,
    /// What a unit of each resource costs on the nodes of the relaxation.
    pub market_prices: Vector,
    urgencies: Vec<f32>,
    /// The new kinds, by falling earnings for their cost.
    ranked: Vec<(usize, f64)>,
    /// The same by rising price.
    by_price: Vec<usize>,
    pub movable: Vec<usize>,
}

impl Guide {
    pub fn new(cluster: &Cluster, duals: Duals) -> Self {
        let is_sold =
            |at: &usize| cluster.kinds[*at].origin == Origin::New && cluster.residual.caps[*at] > 0;
        let mut by_price: Vec<_> = (0..cluster.kinds.len()).filter(is_sold).collect();
        by_price.sort_by(|a, b| cluster.kinds[*a].price.total_cmp(&cluster.kinds[*b].price));
        let yields = |&at: &usize| {
            let outlook = &duals.kinds[at];
            (at, outlook.earnings / (cluster.kinds[at].price + outlook.quota_cost))
        };
        let mut ranked: Vec<_> = by_price.iter().map(yields).collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        let used: Vec<_> =
            duals.kinds.iter().enumerate().filter(|(_, kind)| kind.nodes > 0.3).collect();
        let used: Vec<_> = used
            .iter()
            .step_by(used.len().div_ceil(64).max(1))
            .map(|(at, kind)| (*at, kind.nodes * kind.earnings))
            .collect();
        let all: f64 = used.iter().map(|(_, worth)| worth).sum();
        let urgency = |(item, scale): (&Item, &f64)| {
            let closed: f64 =
                used.iter().filter(|(at, _)| !item.open[*at]).map(|(_, worth)| worth).sum();
            (scale.powf(SIZE_EXPONENT) * (1.0 + CHOOSY * closed / all.max(f64::MIN_POSITIVE)))
                as f32
        };
        let rooms: Vec<_> =
            cluster.kinds.iter().map(|kind| vector::of_capacity(&kind.capacity)).collect();
        let (mut paid, mut bought) = (ZERO, ZERO);
        for (outlook, room) in duals.kinds.iter().zip(&rooms) {
            let floor = LEAST_PRICE * outlook.earnings as f32 + f32::EPSILON;
            vector::add_scaled(
                &mut paid,
                &outlook.prices.map(|price| price.max(floor)),
                outlook.nodes as f32,
            );
            vector::add_scaled(&mut bought, room, outlook.nodes as f32);
        }
        Self {
            market_prices: vector::over(&paid, &bought),
            sizes: cluster.items.iter().map(|item| vector::of_size(&item.shape.size)).collect(),
            rooms,
            urgencies: cluster.items.iter().zip(&duals.scales).map(urgency).collect(),
            ranked,
            by_price,
            movable: (0..cluster.kinds.len())
                .filter(|at| matches!(cluster.kinds[*at].origin, Origin::Movable(_)))
                .collect(),
            duals,
        }
    }
}

pub(super) struct Packer<'a> {
    pub cluster: &'a Cluster,
    pub guide: &'a Guide,
    pub layout: &'a mut Layout,
    pub rng: &'a mut Rng,
    /// The relative noise on every choice.
    pub noise: f64,
    /// Work done, in the steps of [`crate::Effort`].
    pub steps: usize,
}

impl Packer<'_> {
    /// What a unit of `item` brings a node of `kind`. It is above 0, since any place is better than none.
    #[inline]
    pub fn value(&self, item: usize, kind: usize) -> f64 {
        let duals = &self.guide.duals;
        let value = duals.prices[item] + duals.work_price * self.cluster.work(item, kind);
        value.max(0.01 * duals.scales[item])
    }

    /// How much less the node earns than one of its kind could, or than it costs.
    pub fn waste(&self, node: usize) -> f64 {
        let node = &self.layout.nodes[node];
        let (kind, outlook) = (&self.cluster.kinds[node.kind], &self.guide.duals.kinds[node.kind]);
        let mut earned: f64 =
            node.units.iter().map(|&(at, n)| self.value(at, node.kind) * f64::from(n)).sum();
        if let Origin::Movable(residents) = &kind.origin {
            earned += residents
                .iter()
                .map(|&(at, n)| self.value(at as usize, node.kind) * f64::from(n))
                .sum::<f64>();
        }
        (outlook.earnings.max(kind.price + outlook.quota_cost) - earned).max(0.0)
    }

    /// The prices of a kind's resources, with none at 0.
    fn prices(&self, kind: usize) -> Vector {
        let prices = self.guide.duals.kinds[kind].prices;
        let total = vector::sum(&prices);
        prices.map(|price| if total > 0.0 { (price / total).max(LEAST_PRICE) } else { 1.0 })
    }

    /// Adds waiting units until none fits, those first that bring the most for the resources that they take.
    pub fn fill(&mut self, node: usize) {
        let (cluster, guide, kind) = (self.cluster, self.guide, self.layout.nodes[node].kind);
        let mut free = vector::of_capacity(&self.layout.nodes[node].free);
        let fits = |item: usize, free: &Vector| {
            guide.sizes[item].iter().zip(free).fold(true, |all, (a, b)| all & (a <= b))
        };
        let waiting = &self.layout.waiting.members;
        let (before, after) = waiting.split_at(self.rng.usize(..=waiting.len()));
        let open = after.iter().chain(before).take(20 * CHOICE).copied();
        let open =
            open.filter(|item| fits(*item, &free) && cluster.items[*item].open[kind]).take(CHOICE);
        // `(score, item, what it brings)`
        let mut choice: Vec<(f32, usize, f32)> = open.map(|item| (0.0, item, 0.0)).collect();
        for (_, item, brings) in &mut choice {
            let noise = 1.0 + self.noise * self.rng.f64();
            *brings = (self.value(*item, kind) * noise) as f32 * guide.urgencies[*item];
        }
        let shares = self.prices(kind);
        while !choice.is_empty() {
            // A resource grows dearer as it runs out, which keeps the node's filling in balance.
            let prices = vector::over(&shares, &free);
            for (score, item, brings) in &mut choice {
                *score = *brings / vector::dot(&prices, &guide.sizes[*item]);
            }
            choice.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
            self.steps += 40 * choice.len();
            let mut taken = ZERO;
            for (_, item, brings) in &mut choice {
                let (most, share) = (
                    self.layout.most(cluster, node, *item),
                    vector::over(&guide.sizes[*item], &free),
                );
                let units = most
                    .min(((ROUND - vector::largest(&taken)) / vector::largest(&share)).max(1.0)
                        as u32);
                if units > 0 {
                    self.layout.add(cluster, node, *item, units);
                    vector::add_scaled(&mut taken, &share, units as f32);
                }
                self.steps += 150;
                *brings = if units == most { f32::NEG_INFINITY } else { *brings };
                if vector::largest(&taken) >= ROUND {
                    break;
                }
            }
            free = vector::of_capacity(&self.layout.nodes[node].free);
            choice.retain(|(_, item, brings)| *brings != f32::NEG_INFINITY && fits(*item, &free));
        }
    }

    /// Buys the node for a unit of `seed` that looks the best buy, and fills it. `None` if there is none to be had.
    pub fn buy_for(&mut self, seed: usize) -> Option<usize> {
        let kind = self.choose_kind(seed)?;
        let node = self.layout.open(self.cluster, kind);
        self.layout.add(self.cluster, node, seed, 1);
        self.fill(node);
        Some(self.retype(node))
    }

    fn choose_kind(&mut self, seed: usize) -> Option<usize> {
        let (cluster, guide, layout) = (self.cluster, self.guide, &*self.layout);
        let waiting = &layout.waiting.members;
        let stride = waiting.len().div_ceil(SAMPLE);
        let sample: Vec<usize> =
            waiting.iter().copied().skip(self.rng.usize(..stride)).step_by(stride).collect();
        // The more items there are to choose from, the nearer a node comes to its best filling.
        let optimism = if waiting.len() > 2 { 0.4 + 0.6 * self.rng.f64() } else { 0.0 };
        let mut best = None::<(f64, usize)>;
        let mut estimates = 0;
        let mut demand = ZERO;
        for &item in &sample {
            vector::add_scaled(
                &mut demand,
                &guide.sizes[item],
                (stride as u64 * u64::from(layout.left.units[item])) as f32,
            );
        }
        for &(kind, at_best) in &guide.ranked {
            let to_beat = best.map_or(0.0, |(score, _)| score);
            if at_best * (1.0 + self.noise) < to_beat || estimates == 60 {
                break;
            }
            self.steps += 10;
            if !cluster.items[seed].open[kind] || !layout.can_buy(cluster, kind) {
                continue;
            }
            let (outlook, room) = (&guide.duals.kinds[kind], &guide.rooms[kind]);
            let unfilled = |demand: &Vector| {
                let free = vector::over(demand, room).map(|share| (1.0 - share).max(0.0));
                f64::from(vector::dot(&outlook.prices, &free))
            };
            let cost =
                layout.price(cluster, kind).max(cluster.kinds[kind].price + outlook.quota_cost);
            let luck = (1.0 + self.noise * self.rng.f64()) / cost;
            if (outlook.earnings - unfilled(&demand)) * luck < to_beat
                || layout.most_by_quotas(cluster, kind, seed) == 0
            {
                continue;
            }
            let (mut value, mut usable, mut pods) = (0.0, ZERO, 0.0);
            let is_interruptible = cluster.kinds[kind].capacity.is_interruptible;
            for &item in sample.iter().filter(|item| cluster.items[**item].open[kind]) {
                let units =
                    layout.left.units[item].min(cluster.most_together(item, is_interruptible));
                let units = f64::from(units) * stride as f64;
                value += units * self.value(item, kind);
                pods += units * f64::from(cluster.items[item].shape.pods);
                vector::add_scaled(&mut usable, &guide.sizes[item], units as f32);
            }
            (estimates, self.steps) = (estimates + 1, self.steps + 12 * sample.len());
            let allowed =
                cluster.kinds[kind].share.map_or(1.0, |quota| layout.left.quotas[quota] / pods);
            let allowed = allowed.min(1.0);
            let in_proportion =
                value * allowed.min(1.0 / f64::from(vector::largest(&vector::over(&usable, room))));
            let at_most = (value * allowed).min(outlook.earnings - unfilled(&usable)).max(0.0);
            let score = (at_most * optimism + in_proportion.min(at_most) * (1.0 - optimism)) * luck;
            best = best.filter(|(best, _)| *best >= score).or(Some((score, kind)));
        }
        best.map(|(_, kind)| kind)
    }

    /// Moves the node's units to the best kind that holds them all, and returns the node that has them then.
    pub fn retype(&mut self, node: usize) -> usize {
        let (cluster, mark) = (self.cluster, self.layout.mark());
        let (kind, units) = (self.layout.nodes[node].kind, self.layout.nodes[node].units.clone());
        let worth: f64 =
            units.iter().map(|&(item, n)| cluster.work(item, kind) * f64::from(n)).sum();
        let quota_cost = self.guide.duals.kinds[kind].quota_cost;
        let charge = cluster.kinds[kind].price + quota_cost - self.guide.duals.work_price * worth;
        let better = self.kinds_for(&units, charge - 1e-9 * cluster.kinds[kind].price);
        if better.is_empty() {
            return node;
        }
        self.layout.close(cluster, node);
        self.buy_one_of(&better, &units).unwrap_or_else(|| {
            self.layout.undo(cluster, mark);
            node
        })
    }

    /// The best few new kinds with room for all `units`, at a price less their work that is below `ceiling`.
    pub fn kinds_for(&mut self, units: &[(usize, u32)], ceiling: f64) -> Vec<usize> {
        let (cluster, guide, mut demand) = (self.cluster, self.guide, ZERO);
        let Some(mut open) = units.first().map(|(item, _)| cluster.items[*item].open.clone())
        else {
            return Vec::new();
        };
        let mut amounts = Vec::<(usize, f64)>::new();
        for &(at, n) in units {
            let item = &cluster.items[at];
            open.intersect_with(&item.open);
            vector::add_scaled(&mut demand, &guide.sizes[at], n as f32 * 0.999_99);
            *crate::sparse::entry(&mut amounts, item.table) +=
                item.amount * f64::from(n) * guide.duals.work_price;
        }
        let mut found = Vec::new();
        let dearest = if guide.duals.work_price > 0.0 { f64::INFINITY } else { ceiling };
        for &kind in guide.by_price.iter().take_while(|kind| cluster.kinds[**kind].price < dearest)
        {
            let room = &guide.rooms[kind];
            if open[kind] && room[CPU] >= demand[CPU] && room[MEMORY] >= demand[MEMORY] {
                let worth: f64 = amounts
                    .iter()
                    .map(|&(table, amount)| amount * cluster.rates[table][kind])
                    .sum();
                let charge = cluster.kinds[kind].price + guide.duals.kinds[kind].quota_cost - worth;
                if charge < ceiling
                    && room.iter().zip(&demand).all(|(a, b)| a >= b)
                    && self.layout.left.caps[kind] > 0
                {
                    found.push((charge, kind));
                }
            }
        }
        self.steps += 40 * units.len() + 3 * guide.by_price.len();
        found.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        found.into_iter().take(6).map(|(_, kind)| kind).collect()
    }

    /// A node of the first of `kinds` on which rules and quotas allow all `units`, which must be waiting.
    pub fn buy_one_of(&mut self, kinds: &[usize], units: &[(usize, u32)]) -> Option<usize> {
        let (cluster, layout) = (self.cluster, &mut *self.layout);
        for &kind in kinds {
            let is_interruptible = cluster.kinds[kind].capacity.is_interruptible;
            let is_apart =
                |&(item, n): &(usize, u32)| cluster.most_together(item, is_interruptible) < n;
            if !layout.can_buy(cluster, kind) || units.iter().any(is_apart) {
                continue;
            }
            let (mark, node) = (layout.mark(), layout.open(cluster, kind));
            self.steps += 200 * units.len();
            let mut add = |&(item, n): &(usize, u32)| {
                (layout.most(cluster, node, item) >= n)
                    .then(|| layout.add(cluster, node, item, n))
                    .is_some()
            };
            if units.iter().all(&mut add) {
                return Some(node);
            }
            layout.undo(cluster, mark);
        }
        None
    }

    /// A waiting item, more likely a dear one, that is not in `refused`.
    pub fn seed(&mut self, refused: &[bool]) -> Option<usize> {
        let waiting = &self.layout.waiting.members;
        let (before, after) = waiting.split_at(self.rng.usize(..=waiting.len()));
        let few = after.iter().chain(before).copied().filter(|item| !refused[*item]).take(4);
        few.max_by(|a, b| self.guide.duals.scales[*a].total_cmp(&self.guide.duals.scales[*b]))
    }
}
