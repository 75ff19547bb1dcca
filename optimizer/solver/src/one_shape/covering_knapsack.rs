//! The exact solver for one pod shape: a bounded covering knapsack.
//!
//! A node of an item costs `fixed`, and each pod on it `per_pod`. Its *rate* is the cost of a pod on a full node.
//! Filling items in order of rate gives the linear bound, and the rate at which the pods run out is `marginal`.
//! A full node then has the reduced cost `slots × (rate − marginal)`, and a better solution than the one in
//! hand cannot spend more than their difference on reduced costs. That settles all but a small core of items,
//! which a dynamic programme over undominated `(pods, cost)` states solves. The core is taken in order of
//! `per_pod`, so that the one node that is not full comes last.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::sparse::sum_by_key;

/// States to visit before the linear bound has to do. Only counts far beyond 1,000 pods get there.
pub(super) const MAX_STATES: usize = 1_500_000;

#[derive(Debug, Clone, Copy)]
pub struct Item {
    /// At least 1.
    pub slots: u32,
    pub cap: u32,
    pub fixed: f64,
    pub per_pod: f64,
}

impl Item {
    fn rate(&self) -> f64 {
        self.fixed / f64::from(self.slots) + self.per_pod
    }

    fn cost(&self, pods: u64) -> f64 {
        self.fixed * pods.div_ceil(self.slots.into()) as f64 + self.per_pod * pods as f64
    }

    /// The reduced cost of a full node.
    pub(super) fn reduced(&self, marginal: f64) -> f64 {
        self.fixed + f64::from(self.slots) * (self.per_pod - marginal)
    }

    /// The least reduced cost of a node, full or not.
    fn least_reduced(&self, marginal: f64) -> f64 {
        self.reduced(marginal).min(self.fixed + self.per_pod - marginal)
    }

    pub(super) fn slots_in(&self, nodes: u64) -> u64 {
        nodes * u64::from(self.slots)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Cover {
    /// `(item, pods)`; an item's nodes are full but for the last.
    pub pods: Vec<(usize, u64)>,
    pub cost: f64,
    /// No cover of as many pods costs less.
    pub bound: f64,
}

/// The cover that may use fractions of nodes.
#[derive(Default)]
pub(super) struct Linear {
    /// `(item, pods)` in order of rate.
    pub filled: Vec<(usize, u64)>,
    /// Whole nodes, by item.
    pub nodes: Vec<u64>,
    /// Pods that the items do not hold.
    left: u64,
    pub bound: f64,
    pub marginal: f64,
}

impl Linear {
    pub fn new(items: &[Item], pods: u32) -> Self {
        // Costs are not negative, so their bits order as they do.
        let rates = items.iter().enumerate().map(|(at, item)| Reverse((item.rate().to_bits(), at)));
        let mut by_rate: BinaryHeap<_> = rates.collect();
        let mut linear = Self { nodes: vec![0; items.len()], left: pods.into(), ..Self::default() };
        while linear.left > 0
            && let Some(Reverse((_, at))) = by_rate.pop()
        {
            let taken = linear.left.min(items[at].slots_in(items[at].cap.into()));
            linear.marginal = items[at].rate();
            linear.bound += linear.marginal * taken as f64;
            linear.left -= taken;
            linear.filled.push((at, taken));
            linear.nodes[at] = taken / u64::from(items[at].slots);
        }
        linear
    }
}

/// The cheapest cover of `pods`, or of as many as the items hold, to within the relative `tolerance`.
pub fn cover(items: &[Item], pods: u32, tolerance: f64) -> Cover {
    let linear = Linear::new(items, pods);
    let Linear { left, bound, marginal, .. } = linear;
    let greedy = round_off(items, linear.filled.clone(), &linear.nodes);
    if left > 0 || greedy.cost - bound <= tolerance * greedy.cost {
        return Cover { bound: if left > 0 { greedy.cost } else { bound }, ..greedy };
    }
    let near = undominated(items, &linear, greedy.cost - bound, pods, |_, _| true);
    // The optimum is usually far nearer the bound than the greedy cover is, and a narrow core is quick.
    // So the slack starts at a quarter of one pod, or six doublings short of the whole gap.
    let (mut best, mut slack, mut visited) = (greedy, marginal / 4.0, 0);
    loop {
        slack = slack.max((best.cost - bound) / 64.0).min(best.cost - bound);
        let core = Core::new(items, &near, &linear, pods, slack, true);
        best = core.improve(items, best, bound + slack, &mut visited);
        if visited > MAX_STATES || best.cost - bound <= tolerance * best.cost {
            return Cover { bound, ..best };
        }
        if best.cost - bound <= slack {
            return Cover { bound: best.cost, ..best };
        }
        slack *= 2.0;
    }
}

/// The items whose reduced cost is within `slack`, less those outside the linear cover that enough other nodes
/// beat at any filling. One item only beats another if `also` agrees.
pub(super) fn undominated(
    items: &[Item],
    linear: &Linear,
    slack: f64,
    pods: u32,
    also: impl Fn(&Item, &Item) -> bool,
) -> Vec<usize> {
    let is_near = |at: &usize| items[*at].least_reduced(linear.marginal) <= slack;
    let mut near: Vec<usize> = (0..items.len()).filter(is_near).collect();
    near.sort_unstable_by_key(|&at| (items[at].fixed.to_bits(), at));
    let mut kept: Vec<usize> = Vec::new();
    for at in near {
        let item = &items[at];
        let full = |other: &Item| other.fixed + other.per_pod * f64::from(item.slots);
        let better = kept.iter().rev().map(|&other| &items[other]).filter(|other| {
            other.slots >= item.slots && full(other) <= full(item) && also(other, item)
        });
        let mut slots = 0;
        let mut better = better.map(|other| other.slots_in(other.cap.into()));
        let beaten = better.any(|more| {
            slots += more;
            slots >= pods.into()
        });
        if linear.nodes[at] > 0 || !beaten {
            kept.push(at);
        }
    }
    kept
}

/// Moves the pods of the last, partly filled node to whichever item takes them for least.
fn round_off(items: &[Item], mut pods: Vec<(usize, u64)>, full_nodes: &[u64]) -> Cover {
    if let Some((last, taken)) = pods.pop() {
        let rest = taken % u64::from(items[last].slots);
        let mut closer = (last, items[last].cost(rest));
        for (at, item) in items.iter().enumerate() {
            if item.fixed < closer.1
                && item.slots_in(u64::from(item.cap) - full_nodes[at]) >= rest
                && item.cost(rest) < closer.1
            {
                closer = (at, item.cost(rest));
            }
        }
        pods.extend([(last, taken - rest), (closer.0, rest)]);
    }
    summed(items, pods)
}

fn summed(items: &[Item], mut parts: Vec<(usize, u64)>) -> Cover {
    parts.retain(|(_, pods)| *pods > 0);
    parts.sort_unstable();
    sum_by_key(&mut parts);
    let cost = parts.iter().map(|&(at, pods)| items[at].cost(pods)).sum();
    Cover { pods: parts, cost, bound: 0.0 }
}

/// What reduced costs leave open.
pub(super) struct Core {
    /// `(item, pods)` that every better cover has.
    pub settled: Vec<(usize, u64)>,
    /// `(item, nodes)` to take or leave whole: each item's open nodes, split into powers of two.
    pub lots: Vec<(usize, u64)>,
    pods: u64,
    marginal: f64,
}

#[derive(Clone, Copy)]
struct State {
    pods: u64,
    cost: f64,
    last: Option<u32>,
}

/// Every `(item, pods)` that a state has taken, each with the index of the one before, so that a state need only
/// hold the index of its last.
#[derive(Default)]
pub(super) struct Trail(Vec<(Option<u32>, (usize, u64))>);

impl Trail {
    pub fn push(&mut self, before: Option<u32>, taken: (usize, u64)) -> Option<u32> {
        self.0.push((before, taken));
        Some(self.0.len() as u32 - 1)
    }

    pub fn cover(&self, last: Option<u32>, core: &Core, items: &[Item]) -> Cover {
        let steps = std::iter::successors(last, |at| self.0[*at as usize].0);
        summed(items, steps.map(|at| self.0[at as usize].1).chain(core.settled.clone()).collect())
    }
}

impl Core {
    /// With `any_optimum`, covers that only tie with one nearer the linear cover are left out.
    pub fn new(
        items: &[Item],
        near: &[usize],
        linear: &Linear,
        pods: u32,
        slack: f64,
        any_optimum: bool,
    ) -> Self {
        let (linear_nodes, marginal) = (&linear.nodes, linear.marginal);
        let slack = slack * (1.0 + 1e-9);
        let mut open: Vec<usize> =
            near.iter().copied().filter(|&at| items[at].least_reduced(marginal) <= slack).collect();
        open.sort_by_key(|&at| (items[at].per_pod.to_bits(), items[at].rate().to_bits()));
        // Among more changed nodes than this, some add up to no change in pods, and undoing them costs nothing.
        let reach = 4 * open.iter().map(|&at| u64::from(items[at].slots)).max().unwrap_or(0) + 4;
        let reach = if any_optimum { reach } else { pods.into() };
        let mut core = Self { settled: Vec::new(), lots: Vec::new(), pods: pods.into(), marginal };
        for at in open {
            let (item, linear) = (&items[at], linear_nodes[at]);
            let change = ((slack / item.reduced(marginal).abs()) as u64).min(reach) + 1;
            let least = linear.saturating_sub(change);
            let most = (linear + change)
                .min(item.cap.into())
                .min(u64::from(pods).div_ceil(item.slots.into()));
            core.settled.push((at, item.slots_in(least)));
            core.pods -= item.slots_in(least);
            let (mut free, mut lot) = (most - least, 1);
            while free > 0 {
                core.lots.push((at, lot.min(free)));
                free -= lot.min(free);
                lot *= 2;
            }
        }
        core
    }

    /// The best of `incumbent` and the covers that cost less than `horizon`.
    fn improve(
        &self,
        items: &[Item],
        incumbent: Cover,
        horizon: f64,
        visited: &mut usize,
    ) -> Cover {
        let gain = |&(at, nodes): &(usize, u64)| {
            (items[at].slots_in(nodes) as f64 * (items[at].rate() - self.marginal)).min(0.0)
        };
        let mut gains_ahead: f64 = self.lots.iter().map(gain).sum();
        let mut slots_ahead: u64 =
            self.lots.iter().map(|&(at, nodes)| items[at].slots_in(nodes)).sum();
        let mut rate_ahead = vec![f64::MAX; self.lots.len() + 1];
        for (index, (at, _)) in self.lots.iter().enumerate().rev() {
            rate_ahead[index] = rate_ahead[index + 1].min(items[*at].rate());
        }
        let settled: f64 = self.settled.iter().map(|&(at, pods)| items[at].cost(pods)).sum();
        let (mut to_beat, mut best) = (incumbent.cost * (1.0 - 1e-13), None);
        let mut states = vec![State { pods: 0, cost: settled, last: None }];
        let (mut next, mut trail) = (Vec::new(), Trail::default());
        for (index, lot) in self.lots.iter().enumerate() {
            let (item, slots) = (&items[lot.0], items[lot.0].slots_in(lot.1));
            let lot_cost = item.cost(slots);
            // States are in falling order of pods, so those that this lot completes come first.
            let completed = states.partition_point(|state| state.pods + slots >= self.pods);
            for state in &states[..completed] {
                let cost = state.cost + item.cost(self.pods - state.pods);
                if cost < to_beat {
                    (to_beat, best) = (cost, Some((state.last, (lot.0, self.pods - state.pods))));
                }
            }
            gains_ahead -= gain(lot);
            slots_ahead -= slots;
            let (mut without, mut with) =
                (states.iter().peekable(), states[completed..].iter().peekable());
            let mut least_cost = f64::INFINITY;
            loop {
                let takes = match (without.peek(), with.peek()) {
                    (Some(a), Some(b)) => (b.pods + slots, a.cost) > (a.pods, b.cost + lot_cost),
                    (None, Some(_)) => true,
                    _ => false,
                };
                let Some(&(mut state)) = (if takes { with.next() } else { without.next() }) else {
                    break;
                };
                if takes {
                    (state.pods, state.cost) = (state.pods + slots, state.cost + lot_cost);
                }
                let missing = self.pods - state.pods;
                if state.cost >= least_cost || missing > slots_ahead {
                    continue;
                }
                least_cost = state.cost;
                let to_come = (self.marginal * missing as f64 + gains_ahead)
                    .max(rate_ahead[index + 1] * missing as f64);
                if state.cost + to_come < to_beat.min(horizon) {
                    if takes {
                        state.last = trail.push(state.last, (lot.0, slots));
                    }
                    next.push(state);
                }
            }
            std::mem::swap(&mut states, &mut next);
            next.clear();
            *visited += states.len();
            if *visited > MAX_STATES || states.is_empty() {
                break;
            }
        }
        let last = best.and_then(|(before, taken)| trail.push(before, taken));
        if last.is_some() { trail.cover(last, self, items) } else { incumbent }
    }
}
