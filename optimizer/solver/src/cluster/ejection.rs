//! Uses up the gaps on open nodes: a waiting unit takes the place of smaller ones, which then wait in its stead.
//!
//! Each such exchange leaves a node fuller and less waiting, until what waits is small enough for the gaps.
//! It is the ejection pool of Nagata and Bräysy's route minimisation, with dual prices as weights.

use super::packer::Packer;
use super::vector::{self, Vector};
use crate::sparse::entry;

/// The most units that one may displace.
const MOST_EJECTED: usize = 5;
/// After this many units that find no place, the gaps count as used up.
const MOST_FAILURES: usize = 8;
/// A unit weighs this share more for each time that it found no place, so that hard ones displace easy ones.
const AGEING: f64 = 0.12;
/// Weight grows faster than size, so that one large unit displaces small ones of the same worth.
const SIZE_PREMIUM: f64 = 0.08;

impl Packer<'_> {
    /// Makes up to `tries` attempts to move waiting units onto `nodes`.
    pub fn absorb(&mut self, nodes: &[usize], tries: usize) {
        let (cluster, mut ages) = (self.cluster, Vec::<(usize, f64)>::new());
        nodes.iter().for_each(|node| self.fill(*node));
        let (mut failures, mut ejected) = (0, Vec::new());
        for _ in 0..tries {
            let waiting = &self.layout.waiting.members;
            let Some(&item) = self.rng.choice(waiting).filter(|_| failures < MOST_FAILURES) else {
                return;
            };
            let (before, after) = nodes.split_at(self.rng.usize(..=nodes.len()));
            let direct = nodes.iter().find(|node| self.layout.most(cluster, **node, item) > 0);
            ejected.clear();
            let mut others = after.iter().chain(before);
            let found = direct
                .or_else(|| others.find(|node| self.make_room(**node, item, &ages, &mut ejected)));
            self.steps += 300 + 30 * nodes.len();
            match found {
                Some(&node) => {
                    ejected.iter().for_each(|&(other, units)| {
                        self.layout.remove(cluster, node, other, units)
                    });
                    if self.layout.most(cluster, node, item) > 0 {
                        self.layout.add(cluster, node, item, 1);
                    }
                    failures = 0;
                }
                None => {
                    *entry(&mut ages, item) += AGEING;
                    failures += 1;
                }
            }
        }
    }

    /// Lists units of the node that make room for one of `item`, if together they weigh less than it.
    fn make_room(
        &mut self,
        node: usize,
        item: usize,
        ages: &[(usize, f64)],
        ejected: &mut Vec<(usize, u32)>,
    ) -> bool {
        let (cluster, guide, node) = (self.cluster, self.guide, &self.layout.nodes[node]);
        let is_allowed = cluster.items[item].open[node.kind]
            && node.free.most_by_rules(&cluster.items[item].shape.size, 1) > 0;
        if !is_allowed {
            return false;
        }
        let age = |of: usize| ages.iter().find(|(at, _)| *at == of).map_or(0.0, |(_, age)| *age);
        let (scales, own) = (&guide.duals.scales, guide.duals.scales[item]);
        let weight = |of: usize| {
            self.value(of, node.kind)
                + scales[of] * (age(of) + SIZE_PREMIUM * (scales[of] / own).min(1.0))
        };
        let mut spare = weight(item) * (1.0 - 1e-6);
        let mut short: Vector =
            vector::zip(&guide.sizes[item], &vector::of_capacity(&node.free), |need, free| {
                (need - free).max(0.0)
            });
        let per_share = vector::over(&[1.0; vector::DIMENSIONS], &guide.sizes[item]);
        let lighter =
            node.units.iter().filter(|(other, _)| *other != item && scales[*other] < 3.0 * own);
        let mut lighter: Vec<_> =
            lighter.map(|&(other, units)| (other, units, weight(other))).collect();
        ejected.clear();
        let mut steps = 12 * node.units.len();
        for _ in 0..MOST_EJECTED {
            if vector::largest(&short) == 0.0 {
                break;
            }
            lighter.retain(|(_, units, weight)| *units > 0 && *weight < spare);
            steps += 6 * lighter.len();
            let relief = |&(other, _, weight): &(usize, u32, f64)| {
                let freed = vector::zip(&guide.sizes[other], &short, |size, short| {
                    if size < short { size } else { short }
                });
                // A unit that settles it is preferred to one that leaves some for another.
                let bonus = if freed == short { 1.5 } else { 1.0 };
                bonus * f64::from(vector::dot(&freed, &per_share)) / (weight + 0.05 * own)
            };
            let reliefs = lighter.iter().map(relief).enumerate();
            let Some((at, _)) = reliefs.max_by(|a, b| a.1.total_cmp(&b.1)) else { break };
            let (other, units, weight) = &mut lighter[at];
            (*units, spare) = (*units - 1, spare - *weight);
            short =
                vector::zip(&short, &guide.sizes[*other], |short, size| (short - size).max(0.0));
            *entry(ejected, *other) += 1;
        }
        self.steps += steps;
        vector::largest(&short) == 0.0 && !ejected.is_empty()
    }

    /// Swaps random units between two nodes wherever that does more work.
    pub fn swap_for_work(&mut self, nodes: [usize; 2], tries: usize) {
        let cluster = self.cluster;
        let kinds = nodes.map(|node| self.layout.nodes[node].kind);
        for _ in 0..if kinds[0] == kinds[1] { 0 } else { tries } {
            let [Some(&(a, _)), Some(&(b, _))] =
                nodes.map(|node| self.rng.choice(&self.layout.nodes[node].units))
            else {
                return;
            };
            let gain = |item| cluster.work(item, kinds[1]) - cluster.work(item, kinds[0]);
            let fits = |node: usize, comes: usize, goes: usize| {
                let free = vector::of_capacity(&self.layout.nodes[node].free);
                let more =
                    vector::zip(&self.guide.sizes[comes], &self.guide.sizes[goes], |a, b| a - b);
                cluster.items[comes].open[self.layout.nodes[node].kind]
                    && more.iter().zip(free).all(|(a, b)| *a <= b)
            };
            self.steps += 40;
            if gain(a) > gain(b) && fits(nodes[1], a, b) && fits(nodes[0], b, a) {
                let (mark, layout) = (self.layout.mark(), &mut *self.layout);
                layout.remove(cluster, nodes[0], a, 1);
                layout.remove(cluster, nodes[1], b, 1);
                let mut add = |(node, item)| {
                    (layout.most(cluster, node, item) > 0)
                        .then(|| layout.add(cluster, node, item, 1))
                        .is_some()
                };
                if ![(nodes[1], a), (nodes[0], b)].into_iter().all(&mut add) {
                    self.layout.undo(cluster, mark);
                }
            }
        }
    }
}
