//! Whole nodes with whole units on them, and a journal by which any change can be undone.

use std::collections::BTreeMap;

use super::problem::{Cluster, Origin};
use crate::bin::Capacity;
use crate::most_pods::penalties;
use crate::problem::{Mix, Pattern, Sums};
use crate::residual::{QUOTA_SLACK, Residual};
use crate::sparse::entry;

pub(super) struct Node {
    pub kind: usize,
    pub free: Capacity,
    /// `(item, units)`, without those that stay on a running node.
    pub units: Vec<(usize, u32)>,
    /// How many nodes it stands for: 0 once it is closed. The search leaves one with several alone.
    pub copies: u32,
    /// True for a node of an earlier plan, which may change its pods but is not given up.
    pub is_kept: bool,
}

#[derive(Clone, Copy)]
enum Change {
    Opened,
    Closed(usize),
    /// Node, item and units.
    Added(usize, usize, u32),
    Removed(usize, usize, u32),
}

/// A set of numbers that can be drawn from at random.
#[derive(Default)]
pub(super) struct Bag {
    pub members: Vec<usize>,
    positions: Vec<usize>,
}

impl Bag {
    fn insert(&mut self, member: usize) {
        self.positions.resize(self.positions.len().max(member + 1), 0);
        self.positions[member] = self.members.len();
        self.members.push(member);
    }

    fn remove(&mut self, member: usize) {
        let at = self.positions[member];
        self.members.swap_remove(at);
        self.members.get(at).inspect(|moved| self.positions[**moved] = at);
    }
}

pub(super) struct Layout {
    pub nodes: Vec<Node>,
    /// The nodes that are open.
    pub open: Bag,
    /// The items that have units without a node.
    pub waiting: Bag,
    pub left: Residual,
    /// The penalty of the waiting units.
    pub unplaced: f64,
    penalties: Vec<f64>,
    sum: Sums,
    /// By commitment's quota, what its nodes would cost beyond their prices if none were covered.
    extras: Vec<(usize, f64)>,
    journal: Vec<Change>,
    /// Closed nodes that the journal no longer names.
    spare: Vec<usize>,
    opened: Vec<usize>,
}

impl Layout {
    /// With every unit waiting, and the pinned nodes open.
    pub fn new(cluster: &Cluster) -> Self {
        let left = cluster.residual.clone();
        let penalties = penalties(cluster.items.iter().map(|item| &item.shape), &left.units);
        let (nodes, open, mut waiting, sum, extras, journal, spare, opened): (
            _,
            _,
            Bag,
            _,
            _,
            _,
            _,
            _,
        ) = Default::default();
        let mut wanted: Vec<_> = left.wanted().map(|(item, _)| item as usize).collect();
        // Any stretch of the waiting items is then a fair sample of them.
        fastrand::Rng::with_seed(0).shuffle(&mut wanted);
        wanted.into_iter().for_each(|item| waiting.insert(item));
        let unplaced = left.valued_at(&penalties);
        let mut layout = Self {
            nodes,
            open,
            waiting,
            left,
            unplaced,
            penalties,
            sum,
            extras,
            journal,
            spare,
            opened,
        };
        for kind in 0..cluster.kinds.len() {
            if cluster.kinds[kind].origin == Origin::Pinned && layout.left.caps[kind] > 0 {
                layout.open(cluster, kind);
            }
        }
        layout.commit();
        layout
    }

    /// An overdrawn commitment covers each of its nodes by the same share.
    pub fn sums(&self, cluster: &Cluster) -> Sums {
        let overdraft = self.extras.iter().map(|&(quota, extra)| {
            let (size, left) = (cluster.residual.quotas[quota].max(0.0), self.left.quotas[quota]);
            if left < 0.0 { extra * -left / (size - left) } else { 0.0 }
        });
        Sums { cost: self.sum.cost + overdraft.sum::<f64>(), ..self.sum }
    }

    /// What one more node of `kind` would add to the cost.
    pub fn price(&self, cluster: &Cluster, kind: usize) -> f64 {
        let kind = &cluster.kinds[kind];
        let uncovered = kind.cover.map_or(0.0, |cover| {
            cover.extra * (1.0 - self.left.quotas[cover.quota] / cover.draw).clamp(0.0, 1.0)
        });
        kind.price + uncovered
    }

    pub fn can_buy(&self, cluster: &Cluster, kind: usize) -> bool {
        self.left.caps[kind] > 0 && self.left.allows(&cluster.kinds[kind].draws)
    }

    /// A movable node comes with its own units, which must be waiting.
    pub fn open(&mut self, cluster: &Cluster, kind: usize) -> usize {
        let mut free = Capacity::clone(&cluster.kinds[kind].capacity);
        if let Origin::Movable(residents) = &cluster.kinds[kind].origin {
            residents.iter().for_each(|&(item, units)| {
                free.add(&cluster.items[item as usize].shape.size, units)
            });
        }
        let node = Node { kind, free, units: Vec::new(), copies: 0, is_kept: false };
        let at = self.spare.pop().unwrap_or(self.nodes.len());
        match self.nodes.get_mut(at) {
            Some(spare) => *spare = node,
            None => self.nodes.push(node),
        }
        self.set_open(cluster, at, true);
        self.journal.push(Change::Opened);
        self.opened.push(at);
        at
    }

    /// Its units wait again. A pinned node stays open.
    pub fn close(&mut self, cluster: &Cluster, node: usize) {
        while let Some(&(item, units)) = self.nodes[node].units.last() {
            self.remove(cluster, node, item, units);
        }
        if cluster.kinds[self.nodes[node].kind].origin != Origin::Pinned {
            self.set_open(cluster, node, false);
            self.journal.push(Change::Closed(node));
        }
    }

    fn set_open(&mut self, cluster: &Cluster, node: usize, is_open: bool) {
        let (kind, change) = (self.nodes[node].kind, if is_open { 1 } else { -1 });
        self.nodes[node].copies = is_open.into();
        if is_open {
            self.open.insert(node)
        } else {
            self.open.remove(node)
        }
        self.account_for_nodes(cluster, kind, change);
        if let Origin::Movable(residents) = &cluster.kinds[kind].origin {
            for &(item, units) in residents {
                self.account_for_units(cluster, kind, item as usize, change * i64::from(units));
            }
        }
    }

    fn account_for_nodes(&mut self, cluster: &Cluster, at: usize, nodes: i64) {
        let (kind, cap) = (&cluster.kinds[at], &mut self.left.caps[at]);
        if *cap != Residual::UNCAPPED {
            *cap = (i64::from(*cap) - nodes) as u32;
        }
        let nodes = nodes as f64;
        self.sum.cost += nodes * kind.price;
        kind.draws.iter().for_each(|&(quota, draw)| self.left.quotas[quota] -= nodes * draw);
        if let Some(cover) = kind.cover {
            self.left.quotas[cover.quota] -= nodes * cover.draw;
            *entry(&mut self.extras, cover.quota) += nodes * cover.extra;
        }
    }

    fn account_for_units(&mut self, cluster: &Cluster, kind: usize, item: usize, units: i64) {
        let before = self.left.units[item];
        self.left.units[item] = (i64::from(before) - units) as u32;
        match (before, self.left.units[item]) {
            (0, _) => self.waiting.insert(item),
            (_, 0) => self.waiting.remove(item),
            _ => {}
        }
        let units = units as f64;
        self.unplaced -= units * self.penalties[item];
        self.sum.work += units * cluster.work(item, kind);
        cluster
            .pod_draws(item, kind)
            .for_each(|(quota, draw)| self.left.quotas[quota] -= units * draw);
    }

    /// How many of the item's waiting units the node can take.
    pub fn most(&self, cluster: &Cluster, node: usize, item: usize) -> u32 {
        let Node { kind, free, .. } = &self.nodes[node];
        if !cluster.items[item].open[*kind] {
            return 0;
        }
        let allowed = self.most_by_quotas(cluster, *kind, item);
        if allowed == 0 { 0 } else { free.most(&cluster.items[item].shape.size).min(allowed) }
    }

    pub fn most_by_quotas(&self, cluster: &Cluster, kind: usize, item: usize) -> u32 {
        let allowed = cluster
            .pod_draws(item, kind)
            .map(|(quota, draw)| (self.left.quotas[quota] / draw) as u32);
        allowed.fold(self.left.units[item], u32::min)
    }

    /// `units` must be from 1 to [`Self::most`].
    pub fn add(&mut self, cluster: &Cluster, node: usize, item: usize, units: u32) {
        self.put(cluster, node, item, units);
        self.journal.push(Change::Added(node, item, units));
    }

    pub fn remove(&mut self, cluster: &Cluster, node: usize, item: usize, units: u32) {
        self.take(cluster, node, item, units);
        self.journal.push(Change::Removed(node, item, units));
    }

    fn put(&mut self, cluster: &Cluster, node: usize, item: usize, units: u32) {
        let node = &mut self.nodes[node];
        node.free.add(&cluster.items[item].shape.size, units);
        *entry(&mut node.units, item) += units;
        let kind = node.kind;
        self.account_for_units(cluster, kind, item, units.into());
    }

    fn take(&mut self, cluster: &Cluster, node: usize, item: usize, units: u32) {
        let node = &mut self.nodes[node];
        node.free.remove(&cluster.items[item].shape.size, units);
        if let Some(at) = node.units.iter().rposition(|(held, _)| *held == item) {
            node.units[at].1 -= units;
            if node.units[at].1 == 0 {
                node.units.swap_remove(at);
            }
        }
        let kind = node.kind;
        self.account_for_units(cluster, kind, item, -i64::from(units));
    }

    /// Buys up to `most` more nodes like a new one, and says how many. It cannot be undone.
    pub fn repeat(&mut self, cluster: &Cluster, node: usize, most: u32) -> u32 {
        let (kind, units) = (self.nodes[node].kind, self.nodes[node].units.clone());
        let mut draws = cluster.kinds[kind].draws.clone();
        let mut more = most.min(self.left.caps[kind]);
        for &(item, each) in &units {
            more = more.min(self.left.units[item] / each);
            cluster
                .pod_draws(item, kind)
                .for_each(|(at, draw)| *entry(&mut draws, at) += draw * f64::from(each));
        }
        let allowed =
            draws.iter().map(|&(at, draw)| ((self.left.quotas[at] + QUOTA_SLACK) / draw) as u32);
        let more = allowed.fold(more, u32::min);
        if more > 0 {
            self.nodes[node].copies += more;
            self.account_for_nodes(cluster, kind, more.into());
            for (item, each) in units {
                self.account_for_units(cluster, kind, item, i64::from(each) * i64::from(more));
            }
        }
        self.commit();
        more
    }

    /// Takes a waiting item's units out of sight, and says how many they are.
    pub fn hold_back(&mut self, item: usize) -> u32 {
        self.waiting.remove(item);
        std::mem::take(&mut self.left.units[item])
    }

    pub fn release(&mut self, item: usize, units: u32) {
        self.waiting.insert(item);
        self.left.units[item] = units;
    }

    /// A point that [`Self::undo`] can return to. 0 is the last commit.
    pub fn mark(&self) -> usize {
        self.journal.len()
    }

    pub fn undo(&mut self, cluster: &Cluster, mark: usize) {
        while self.journal.len() > mark {
            match self.journal.pop() {
                Some(Change::Opened) => {
                    let Some(node) = self.opened.pop() else { break };
                    self.set_open(cluster, node, false);
                    self.spare.push(node);
                }
                Some(Change::Closed(node)) => self.set_open(cluster, node, true),
                Some(Change::Added(node, item, units)) => self.take(cluster, node, item, units),
                Some(Change::Removed(node, item, units)) => self.put(cluster, node, item, units),
                None => {}
            }
        }
    }

    pub fn commit(&mut self) {
        let closed = |change| if let Change::Closed(node) = change { Some(node) } else { None };
        self.spare.extend(self.journal.drain(..).filter_map(closed));
        self.opened.clear();
    }

    /// Each pattern's offer is a kind. A movable node that is kept has one, which lists only the units that join it.
    pub fn mix(&self, cluster: &Cluster) -> Mix {
        let mut counts = BTreeMap::new();
        for node in self.open.members.iter().map(|at| &self.nodes[*at]) {
            let mut units: Vec<_> = node.units.iter().map(|&(item, n)| (item as u32, n)).collect();
            units.sort_unstable();
            if !units.is_empty() || matches!(cluster.kinds[node.kind].origin, Origin::Movable(_)) {
                *counts.entry(Pattern { offer: node.kind, units }).or_default() += node.copies;
            }
        }
        counts.into_iter().collect()
    }
}
