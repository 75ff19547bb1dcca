//! The search for one pod shape, where every weight is solved exactly by [`cover`].

mod covering_knapsack;
mod pareto_front;

use self::covering_knapsack::{Cover, Linear};
pub use self::covering_knapsack::{Item, cover};
use self::pareto_front::front;
use super::effort::{Effort, Quality};
use super::goal::Incumbent;
use super::golden_section::{WEIGHT_TOLERANCE, golden_section};
use super::problem::{Mix, Pattern, Problem, Sums, Weights};
use super::residual::{QUOTA_SLACK, Residual};
use super::trace::Phase;

/// Golden section only has to come near: the closing step is exact.
const NEAR: f64 = 0.03;
/// For figures that are only advice: under the half percent from which a difference is reported.
const ROUGH: f64 = 0.004;
/// A relative difference that only rounding can cause.
const EXACT: f64 = 1e-12;

fn tolerance(quality: Quality) -> f64 {
    if quality == Quality::Full { EXACT } else { ROUGH }
}

/// One shape whose offers share no quota.
pub(super) struct OneShape<'a> {
    problem: &'a Problem,
    shape: u32,
    units: u32,
    /// `(offer, item)`, with the item's costs as a price and as lost work.
    items: Vec<(usize, Item)>,
}

impl<'a> OneShape<'a> {
    pub fn new(problem: &'a Problem, residual: &Residual) -> Option<Self> {
        let mut wanted = residual.wanted();
        let (shape, units) = wanted.next()?;
        if wanted.next().is_some() || !problem.shapes[shape as usize].quotas.is_empty() {
            return None;
        }
        let mut shares_seen = vec![false; residual.quotas.len()];
        let mut items = Vec::with_capacity(problem.offers.len());
        for (index, offer) in problem.offers.iter().enumerate() {
            let machine = &problem.machines[offer.machine];
            let Some(fit) = machine.fit(shape) else { continue };
            let is_shared = |quota: usize| std::mem::replace(&mut shares_seen[quota], true);
            if !offer.draws.is_empty() || machine.share.is_some_and(is_shared) {
                return None;
            }
            let allowed = machine.share.map_or(u32::MAX, |quota| {
                residual.quotas[quota] as u32 / problem.shapes[shape as usize].pods
            });
            let per_pod = problem.loss(fit, Weights { price: 0.0, work: 1.0 });
            let (slots, cap) = (fit.most.min(units), residual.caps[index].min(units));
            let full = Item { slots, cap: cap.min(allowed / slots), fixed: offer.price, per_pod };
            // A pool's share may end in the middle of a node.
            let short = Item { slots: allowed % slots, cap: u32::from(full.cap < cap), ..full };
            let usable = [full, short].into_iter().filter(|item| item.slots > 0 && item.cap > 0);
            items.extend(usable.map(|item| (index, item)));
        }
        Some(Self { problem, shape, units, items })
    }

    /// The cheapest mix for as many units as can be placed, and a bound on its cost.
    pub fn cheapest(&self, quality: Quality) -> (Mix, f64) {
        let best_work = self.problem.shapes[self.shape as usize].best_work;
        let rates = self.items.iter().map(|(_, item)| item.fixed / f64::from(item.slots));
        // Of equally cheap mixes, the one with most work. The weight is too small to show in a gap.
        const TIE: f64 = 1e-8;
        let work = TIE * rates.fold(f64::INFINITY, f64::min) / best_work;
        let (mix, cover) = self.solve(Weights { price: 1.0, work }, tolerance(quality));
        (mix, cover.bound * (1.0 - TIE))
    }

    /// Finds the most work per dollar regardless of the budget, and offers each mix on the way to `best`.
    pub fn most_per_dollar(&self, best: &mut Incumbent, quality: Quality) -> Sums {
        let mut ratio = best.sum.ratio();
        let step = |phase, weights, tolerance, best: &mut Incumbent| {
            let (mix, cover) = self.solve(weights, tolerance);
            let sum = self.problem.sums_of(&mix);
            best.trace.record(phase, weights, sum, false);
            best.offer(&mix);
            best.prove(weights, cover.bound);
            sum
        };
        if quality == Quality::Full {
            golden_section(WEIGHT_TOLERANCE, |alpha| {
                let found = step(Phase::GoldenSection, best.trace.weights(alpha), NEAR, best);
                ratio = ratio.max(found.ratio());
                Some(found.ratio())
            });
        }
        loop {
            let found = step(Phase::Closing, Weights::at_ratio(ratio), tolerance(quality), best);
            if found.ratio() <= ratio * (1.0 + EXACT) || !found.ratio().is_finite() {
                return found;
            }
            ratio = found.ratio();
        }
    }

    /// Searches for the best mix within the budget, which it proves unless there are too many to list.
    pub fn within_budget(&self, best: &mut Incumbent, budget: f64, effort: &Effort) {
        let strict = self.weights_that_spend(best, budget);
        let items = self.weighed(strict);
        let linear = Linear::new(&items, self.units);
        best.prove(strict, linear.bound);
        // A narrow core is quick, and the mixes found in it narrow what is needed for a proof.
        let (mut slack, mut visited) = (linear.marginal / 8.0, 0);
        loop {
            let own = best.weights();
            let own = Weights { price: own.price * strict.work / own.work, ..strict };
            // A better mix is charged less at the objective's weights, and spends no more than the budget.
            let needed =
                best.charge(own) + (strict.price - own.price).max(0.0) * budget - linear.bound;
            slack = (2.0 * slack).max(needed / 64.0).min(needed);
            let limit = strict.price * (budget + QUOTA_SLACK);
            let list = || front(&items, &linear, self.units, slack, limit, &mut visited);
            let Some(covers) = (!effort.must_stop()).then(list).flatten() else { return };
            covers.iter().for_each(|cover| _ = best.offer(&self.mix_of(cover)));
            if slack >= needed || !needed.is_finite() {
                let weights = best.weights();
                best.prove(weights, best.charge(weights));
                return best.trace.record(Phase::Closing, weights, best.sum, false);
            }
        }
    }

    /// The weights at which the linear cover just keeps to the budget, by bisection.
    fn weights_that_spend(&self, best: &mut Incumbent, budget: f64) -> Weights {
        let own = best.weights();
        let (mut low, mut high) = (own.price.max(1e-4), 1e4);
        // 24 halvings of these eight orders of magnitude leave a millionth.
        for _ in 0..24 {
            let weights = Weights { price: (low * high).sqrt(), ..own };
            let price = |&(at, pods): &(usize, u64)| {
                self.items[at].1.fixed * pods as f64 / f64::from(self.items[at].1.slots)
            };
            let cost: f64 =
                Linear::new(&self.weighed(weights), self.units).filled.iter().map(price).sum();
            (low, high) = if cost > budget { (weights.price, high) } else { (low, weights.price) };
        }
        // Whole nodes cost more than the linear cover, so stricter weights may be needed for an affordable mix.
        for factor in [1.0, 1.05, 1.2, 1.5] {
            best.offer(&self.solve(Weights { price: high * factor, ..own }, ROUGH).0);
        }
        Weights { price: high, ..own }
    }

    fn solve(&self, weights: Weights, tolerance: f64) -> (Mix, Cover) {
        let cover = cover(&self.weighed(weights), self.units, tolerance);
        (self.mix_of(&cover), cover)
    }

    fn weighed(&self, weights: Weights) -> Vec<Item> {
        let weighed = |(_, item): &(usize, Item)| Item {
            fixed: weights.price * item.fixed,
            per_pod: weights.work * item.per_pod,
            ..*item
        };
        self.items.iter().map(weighed).collect()
    }

    fn mix_of(&self, cover: &Cover) -> Mix {
        let nodes = cover.pods.iter().flat_map(|&(at, units)| {
            let (offer, item) = self.items[at];
            nodes_for(offer, self.shape, item.slots, units as u32)
        });
        nodes.collect()
    }
}

/// Full nodes of `slots` for `units`, and one for the rest.
pub fn nodes_for(
    offer: usize,
    shape: u32,
    slots: u32,
    units: u32,
) -> impl Iterator<Item = (Pattern, u32)> {
    let nodes = [(slots, units / slots), (units % slots, 1)]
        .into_iter()
        .filter(|(units, nodes)| *units > 0 && *nodes > 0);
    nodes.map(move |(units, nodes)| (Pattern { offer, units: vec![(shape, units)] }, nodes))
}
