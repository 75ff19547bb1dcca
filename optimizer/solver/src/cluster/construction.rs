//! Complete layouts for the search to start from: a part that is given, and whatever more the rest needs.

use std::collections::BTreeSet;

use super::packer::Packer;
use super::problem::Origin;
use crate::problem::{Mix, Pattern};

/// Over this many units, like nodes are bought in bulk and left out of the search, to bound time and memory.
pub(super) const MANY_UNITS: u64 = 200_000;
/// A start's pattern with more nodes than this has the rest in bulk.
const MOST_ALIKE: u32 = 500;

/// With more nodes than this, their gaps are left to the search.
const MOST_TO_ABSORB: usize = 300;

impl Packer<'_> {
    /// Buys the nodes of `mix` with as many of their units as rules and supply allow.
    ///
    /// With `keep`, the search will not give up a node that lost no unit.
    pub fn adopt(&mut self, mix: &Mix, keep: bool) {
        let (cluster, layout) = (self.cluster, &mut *self.layout);
        let mut running = vec![None; cluster.kinds.len()];
        layout.open.members.iter().for_each(|at| running[layout.nodes[*at].kind] = Some(*at));
        // The units that stay on running nodes come first, since no other node may take them.
        for (Pattern { offer, .. }, _) in mix {
            if matches!(cluster.kinds[*offer].origin, Origin::Movable(_))
                && running[*offer].is_none()
            {
                running[*offer] = Some(layout.open(cluster, *offer));
            }
        }
        for (Pattern { offer: kind, units }, nodes) in mix {
            let mut left = *nodes;
            while left > 0 {
                let is_sold =
                    cluster.kinds[*kind].origin == Origin::New && layout.can_buy(cluster, *kind);
                let Some(node) =
                    running[*kind].or_else(|| is_sold.then(|| layout.open(cluster, *kind)))
                else {
                    break;
                };
                let mut is_full = true;
                for &(item, wanted) in units {
                    let count = layout.most(cluster, node, item as usize).min(wanted);
                    (count > 0).then(|| layout.add(cluster, node, item as usize, count));
                    is_full &= count == wanted;
                }
                layout.nodes[node].is_kept = keep && is_full;
                if layout.nodes[node].units.is_empty() && is_sold {
                    layout.close(cluster, node);
                    break;
                }
                left -= 1;
                if left > MOST_ALIKE {
                    left -= layout.repeat(cluster, node, left - MOST_ALIKE);
                }
            }
        }
    }

    /// Places every waiting unit that can be placed, on open nodes or on new ones.
    pub fn complete(&mut self) {
        let (cluster, mut refused) = (self.cluster, vec![false; self.cluster.items.len()]);
        let is_bulk = self.layout.left.total_units() > MANY_UNITS;
        let open = self.layout.open.members.iter().copied();
        let open: Vec<_> = open.filter(|node| self.layout.nodes[*node].copies == 1).collect();
        if open.len() <= MOST_TO_ABSORB {
            self.absorb(&open, 1_000);
        }
        while let Some(seed) = self.seed(&refused) {
            match self.buy_for(seed) {
                Some(node) => {
                    _ = self.layout.repeat(cluster, node, if is_bulk { u32::MAX } else { 0 })
                }
                None => refused[seed] = true,
            }
        }
        self.fill_open_nodes();
    }

    /// As [`Self::complete`], but a pod has a place only once all of higher priority do.
    pub fn complete_by_priority(&mut self) {
        let items = &self.cluster.items;
        let priorities = BTreeSet::from_iter(items.iter().map(|item| item.shape.priority));
        let mut held_back = Vec::new();
        for item in self.layout.waiting.members.clone() {
            held_back.push((item, self.layout.hold_back(item)));
        }
        for priority in priorities.into_iter().rev() {
            let due = held_back.iter().filter(|(item, _)| items[*item].shape.priority == priority);
            due.for_each(|&(item, units)| self.layout.release(item, units));
            self.fill_open_nodes();
            self.complete();
        }
    }

    pub fn fill_open_nodes(&mut self) {
        let mut nodes = self.layout.open.members.clone();
        self.rng.shuffle(&mut nodes);
        for node in nodes {
            if self.layout.nodes[node].copies == 1 && !self.layout.waiting.members.is_empty() {
                self.fill(node);
            }
        }
        self.layout.commit();
    }
}
