//! The whole cluster as one problem: new nodes, running nodes and commitments.

use std::rc::Rc;

use fixedbitset::FixedBitSet;

use crate::bin::Capacity;
use crate::problem::Shape;
use crate::residual::Residual;

/// A shape, with where it may run and what it does there.
#[derive(Debug, Clone)]
pub struct Item {
    pub shape: Shape,
    /// The kinds that can hold a unit of it.
    pub open: FixedBitSet,
    /// One unit's work is `amount` times a kind's rate in this table.
    pub table: usize,
    pub amount: f64,
}

/// Something that can be bought or kept, and then holds pods.
#[derive(Debug, Clone)]
pub struct Kind {
    pub origin: Origin,
    pub capacity: Rc<Capacity>,
    /// What one more node of it adds to the bill.
    pub price: f64,
    /// What one node draws from quotas that cannot be overdrawn.
    pub draws: Vec<(usize, f64)>,
    /// The quota on pods in its pool.
    pub share: Option<usize>,
    pub cover: Option<Cover>,
    /// True for a running node and one under a commitment, whose price says nothing about the market.
    pub is_prepaid: bool,
    /// True when another kind is the same node under a commitment that can be overdrawn, and so never dearer.
    pub is_dominated: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Origin {
    New,
    /// A running node that stays, with only its free room as capacity.
    Pinned,
    /// A running node with `(item, units)` on it, which stay for as long as it does.
    /// Its capacity includes their room, and its price is net of what evicting them would cost.
    Movable(Vec<(u32, u32)>),
}

/// A node's part in a commitment that can cover part of a node.
#[derive(Debug, Clone, Copy)]
pub struct Cover {
    pub quota: usize,
    pub draw: f64,
    /// What the node costs beyond its price if none of it is covered.
    pub extra: f64,
}

#[derive(Debug, Clone, Default)]
pub struct Cluster {
    pub items: Vec<Item>,
    pub kinds: Vec<Kind>,
    /// By table and kind, risk-discounted work.
    pub rates: Vec<Vec<f64>>,
    /// For each way of dividing kinds into domains, each kind's domain.
    pub partitions: Vec<Rc<[Option<u32>]>>,
    /// The number of domains of each partition.
    pub domains: Vec<usize>,
    /// Units by item, and caps by kind.
    pub residual: Residual,
}

impl Cluster {
    pub(super) fn work(&self, item: usize, kind: usize) -> f64 {
        let Item { table, amount, .. } = &self.items[item];
        amount * self.rates[*table][kind]
    }

    /// The quotas that one unit of `item` draws from on a node of `kind`.
    pub(super) fn pod_draws(&self, item: usize, kind: usize) -> impl Iterator<Item = (usize, f64)> {
        let shape = &self.items[item].shape;
        let by_domain =
            shape.quotas.iter().filter_map(move |quota| quota.at(&self.partitions, kind));
        let share = self.kinds[kind].share.map(|quota| (quota, shape.pods));
        share.into_iter().chain(by_domain).map(|(quota, draw)| (quota, f64::from(draw)))
    }

    /// The most units of `item` that its own rules allow on one node.
    pub(super) fn most_together(&self, item: usize, is_interruptible: bool) -> u32 {
        let empty = Capacity { is_interruptible, ..Capacity::default() };
        empty.most_by_rules(&self.items[item].shape.size, u32::MAX)
    }
}
