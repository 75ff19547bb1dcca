//! One step of large-neighbourhood search: give up a few nodes, and place their units again.

use super::layout::Node;
use super::packer::Packer;
use super::problem::Origin;

/// The nodes that stay, and whose gaps the step may use.
const NEIGHBOURS: usize = 12;
const MOST_GIVEN_UP: usize = 8;
/// A step gives up nodes until they held a number of items drawn below this.
const MOST_ITEMS_GIVEN_UP: usize = 60;
/// The share of steps that give up many small nodes at once, so that a large one can take their place.
const LARGE_STEPS: f64 = 0.1;
/// The share of steps that use up the gaps before they buy, since that changes which nodes suit the rest.
const GAPS_FIRST: f64 = 0.25;
/// Attempts to use up the gaps before any node is bought, and once they might hold all that waits.
const FIRST_EJECTIONS: usize = 60;
const LAST_EJECTIONS: usize = 80;
/// Each step takes one of these as its noise: the low ones polish, and the high ones try other kinds.
const NOISES: [f64; 5] = [0.005, 0.02, 0.04, 0.1, 0.3];
/// The share of its price at which the unused part of a commitment counts.
const CREDIT: f64 = 0.8;
/// The nodes in which the units of a deleted one are looked for.
const MOST_SEARCHED: usize = 300;
/// With more items waiting, no single node will hold them all.
const MOST_TO_FINISH: usize = 250;

impl Packer<'_> {
    /// Cost less the worth of the work.
    pub fn objective(&self) -> f64 {
        let sum = self.layout.sums(self.cluster);
        sum.cost - self.guide.duals.work_price * sum.work
    }

    /// What steps are judged by. Freeing a part of a commitment saves nothing until another step uses it, so
    /// the first gets most of the credit beforehand.
    pub fn energy(&self) -> f64 {
        let unused = self
            .guide
            .duals
            .commitments
            .iter()
            .map(|&(at, price)| price * self.layout.left.quotas[at].max(0.0));
        self.objective() - CREDIT * unused.sum::<f64>()
    }

    /// Rebuilds a part of the layout. It may give up, with units still waiting, once it cannot stay under `ceiling`.
    ///
    /// `refused` is all false before and after.
    pub fn ruin_and_recreate(&mut self, ceiling: f64, refused: &mut [bool]) {
        self.noise = NOISES[self.rng.usize(..NOISES.len())];
        let (cluster, is_complete) = (self.cluster, self.layout.waiting.members.is_empty());
        let restored =
            self.rng.choice(&self.guide.movable).filter(|kind| self.layout.left.caps[**kind] > 0);
        let restored = restored.copied().filter(|_| self.rng.u32(..8) == 0);
        let given_up = match restored {
            Some(kind) => self.recall_residents(kind),
            None => self.choose_to_give_up(),
        };
        let mut nodes = self.choose_neighbours(&given_up);
        if self.guide.duals.work_price > 0.0 {
            nodes.windows(2).for_each(|pair| self.swap_for_work([pair[0], pair[1]], 30));
        }
        let mut gaps: f64 = nodes.iter().map(|node| self.waste(*node)).sum();
        for &node in &given_up {
            self.steps += 150 * self.layout.nodes[node].units.len();
            self.layout.close(cluster, node);
        }
        let mut pinned: Vec<_> =
            given_up.iter().copied().filter(|node| self.layout.nodes[*node].copies > 0).collect();
        if let Some(kind) = restored.filter(|kind| self.layout.can_restore(cluster, *kind)) {
            pinned.push(self.layout.open(cluster, kind));
        }
        for &node in &pinned {
            self.fill(node);
            gaps += self.waste(node);
        }
        nodes.extend(pinned);

        if self.rng.f64() < GAPS_FIRST {
            self.absorb(&nodes, FIRST_EJECTIONS);
            gaps = nodes.iter().map(|node| self.waste(*node)).sum();
        }
        let (mut stuck, mut may_absorb) = (Vec::new(), true);
        while let Some(seed) = self.seed(refused).filter(|_| stuck.len() < 4 && nodes.len() < 200) {
            let waiting = self.layout.waiting.members.iter().take(MOST_TO_FINISH + 1);
            let waiting: Vec<_> =
                waiting.map(|item| (*item, self.layout.left.units[*item])).collect();
            let total = |each: &[f64]| {
                waiting.iter().map(|&(item, n)| each[item] * f64::from(n)).sum::<f64>()
            };
            let (price, size) = (total(&self.guide.duals.prices), total(&self.guide.duals.scales));
            if may_absorb && size < 1.2 * gaps {
                self.absorb(&nodes, LAST_EJECTIONS);
                may_absorb = false;
                continue;
            }
            if is_complete && waiting.len() <= MOST_TO_FINISH {
                let kinds = self.kinds_for(&waiting, ceiling - self.energy());
                if self.rng.u32(..4) > 0 && self.buy_one_of(&kinds, &waiting).is_some() {
                    break;
                }
                // The relaxation's prices are about the least that the rest can cost.
                let hope =
                    if may_absorb { gaps } else { 0.0 } + self.rents(&given_up) + 0.02 * size;
                if self.energy() + price - hope > ceiling {
                    break;
                }
            }
            match self.buy_for(seed) {
                Some(node) => {
                    gaps += self.waste(node);
                    nodes.push(node);
                }
                None => {
                    refused[seed] = true;
                    stuck.push(seed);
                }
            }
        }
        if !stuck.is_empty() {
            self.absorb(&nodes, 40);
        }
        stuck.into_iter().for_each(|item| refused[item] = false);
    }

    /// Takes as many units as a deleted node had off other nodes, so that it can be kept after all. Gives the
    /// first of those nodes, which it may then stand in for.
    fn recall_residents(&mut self, kind: usize) -> Vec<usize> {
        let Origin::Movable(residents) = &self.cluster.kinds[kind].origin else {
            return Vec::new();
        };
        let (open, mut first) = (self.layout.open.members.clone(), None);
        let (before, after) = open.split_at(self.rng.usize(..=open.len()));
        for &node in after.iter().chain(before).take(MOST_SEARCHED) {
            for &(item, wanted) in residents {
                let Node { units, copies, is_kept, .. } = &self.layout.nodes[node];
                let held = units
                    .iter()
                    .find(|(at, _)| *at == item as usize)
                    .filter(|_| *copies == 1 && !is_kept);
                let taken = held.map_or(0, |(_, held)| {
                    wanted.saturating_sub(self.layout.left.units[item as usize]).min(*held)
                });
                self.steps += units.len();
                if taken > 0 {
                    self.layout.remove(self.cluster, node, item as usize, taken);
                    first = first.or(Some(node));
                }
            }
        }
        Vec::from_iter(first)
    }

    /// What the nodes' kinds earn beyond their cost, for those that can be bought again.
    fn rents(&self, nodes: &[usize]) -> f64 {
        let kinds = nodes.iter().map(|node| self.layout.nodes[*node].kind);
        let rent = |kind: usize| {
            let outlook = &self.guide.duals.kinds[kind];
            (outlook.earnings - self.cluster.kinds[kind].price - outlook.quota_cost).max(0.0)
        };
        kinds.filter(|kind| self.layout.left.caps[*kind] > 0).map(rent).sum()
    }

    /// The most wasteful of `draws` random nodes that `is_wanted` accepts.
    fn draw_node(
        &mut self,
        draws: usize,
        is_wanted: impl Fn(&Self, usize) -> bool,
    ) -> Option<usize> {
        let (mut best, mut drawn) = (None::<(f64, usize)>, 0);
        for _ in 0..8 * draws {
            let node = *self.rng.choice(&self.layout.open.members)?;
            if self.layout.nodes[node].copies == 1 && is_wanted(self, node) {
                let waste = if draws > 1 { self.waste(node) } else { 0.0 };
                self.steps += 30 + 4 * self.layout.nodes[node].units.len();
                best = best.filter(|(most, _)| *most >= waste).or(Some((waste, node)));
                drawn += 1;
            }
            if drawn == draws {
                break;
            }
        }
        best.map(|(_, node)| node)
    }

    /// A wasteful node, and others that could take the units of the last one.
    fn choose_to_give_up(&mut self) -> Vec<usize> {
        let (mut chosen, mut items) = (Vec::<usize>::new(), 0);
        let (wanted, enough) = (self.rng.usize(1..=3), self.rng.usize(..MOST_ITEMS_GIVEN_UP));
        let (enough, most) = if self.rng.f64() < LARGE_STEPS {
            (2 * enough + 40, 4 * MOST_GIVEN_UP)
        } else {
            (enough, MOST_GIVEN_UP)
        };
        let is_loose = self.rng.u32(..4) == 0;
        while chosen.len() < wanted || (items < enough && chosen.len() < most) {
            let last = chosen.last().map(|node| &self.layout.nodes[*node].units);
            let related = [(); 3].map(|_| Some(self.rng.choice(last?)?.0).filter(|_| !is_loose));
            let draws =
                if chosen.is_empty() { self.rng.usize(1..=6) } else { self.rng.usize(1..=2) };
            let is_wanted = |packer: &Self, at: usize| {
                let node = &packer.layout.nodes[at];
                !node.is_kept
                    && (chosen.len() < wanted || node.units.len() + items <= enough + 10)
                    && !chosen.contains(&at)
                    && related
                        .iter()
                        .flatten()
                        .all(|item| packer.cluster.items[*item].open[node.kind])
            };
            let Some(node) = self.draw_node(draws, is_wanted) else { break };
            let (held, origin) = (
                &self.layout.nodes[node],
                &self.cluster.kinds[self.layout.nodes[node].kind].origin,
            );
            items += held.units.len()
                + if let Origin::Movable(residents) = origin { residents.len() } else { 0 };
            chosen.push(node);
        }
        chosen
    }

    fn choose_neighbours(&mut self, given_up: &[usize]) -> Vec<usize> {
        let mut chosen = Vec::new();
        for _ in 0..NEIGHBOURS {
            let is_new =
                |_: &Self, node: usize| !given_up.contains(&node) && !chosen.contains(&node);
            let Some(node) = self.draw_node(3, is_new) else { break };
            chosen.push(node);
        }
        chosen
    }
}
