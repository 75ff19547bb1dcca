//! Buys nodes on the market for a set of classes, heaviest NodePools first.

use std::cell::RefCell;
use std::rc::Rc;

use itertools::Itertools;
use spotwright_solver::{Effort, FEW_SHAPES, Goal, Mix, Quality, Solved, gap};

use super::Solution;
use crate::model::{CandidateSet, Model, Purchase, Subproblem};
use crate::{NodePool, Objective};

/// The relaxation's time grows with the cube of its shapes, so more than this are solved in chunks.
pub(super) const MAX_SHAPES: usize = 500;
/// Shapes in a chunk: enough to fill nodes well, at under a thirtieth of the time of the largest problem.
const CHUNK: usize = 150;
/// One cheapest mix for each kind of accelerator and one for all together. Later ones are seldom asked for twice.
const MAX_CACHED: usize = 4;

/// `classes` whole, or in chunks. Those that are confined to one zone go together, since only they can share nodes.
pub(super) fn chunks(model: &Model, classes: Vec<usize>) -> Vec<Vec<usize>> {
    if classes.len() <= MAX_SHAPES {
        return Vec::from_iter((!classes.is_empty()).then_some(classes));
    }
    let outside = |zone| model.candidates.select_new(|candidate| candidate.zone != zone);
    let outside = (0..model.candidates.zones.len()).map(outside).collect_vec();
    let mut groups = vec![Vec::new(); outside.len() + 1];
    for class in classes {
        let confined =
            outside.iter().position(|set| set.is_disjoint(&model.classes[class].candidates));
        groups[confined.unwrap_or(outside.len())].push(class);
    }
    // Classes are in order of size, so dealing them out gives each chunk pods of all sizes.
    let dealt = groups.iter().flat_map(|group| {
        let count = group.len().div_ceil(CHUNK);
        (0..count).map(move |chunk| group.iter().copied().skip(chunk).step_by(count).collect())
    });
    dealt.collect()
}

/// The classes, the round and the earlier purchases that a subproblem was cut from.
type CacheKey = (Vec<usize>, usize, Vec<Purchase>);
type Cheapest = Rc<(Subproblem, Solved)>;

pub(crate) struct Provisioner<'m, 'a> {
    pub model: &'m Model<'a>,
    pub effort: &'m Effort<'m>,
    pub quality: Quality,
    /// Each NodePool weight's candidates without a commitment, heaviest first.
    tiers: Vec<CandidateSet>,
    /// Every search starts from the cheapest mix, so the first few are kept.
    cache: RefCell<Vec<(CacheKey, Cheapest)>>,
}

impl<'m, 'a> Provisioner<'m, 'a> {
    pub fn new(model: &'m Model<'a>, effort: &'m Effort<'m>, quality: Quality) -> Self {
        let weight = |pool: Option<&NodePool>| pool.map_or(0, |pool| pool.weight);
        let weights =
            model.candidates.templates.iter().map(|template| weight(template.pool)).dedup();
        let tier = |level| {
            model.candidates.select_new(|c| c.commitment.is_none() && weight(c.pool) == level)
        };
        let tiers = weights.map(tier).collect();
        Self { model, effort, quality, tiers, cache: RefCell::default() }
    }

    pub fn all_classes(&self) -> Vec<usize> {
        (0..self.model.classes.len()).collect()
    }

    /// `start`, with the cheapest mix for all pods that it leaves.
    pub fn cheapest(&self, mut start: Solution) -> Solution {
        self.buy(&mut start, &self.all_classes(), Objective::Cost, None);
        start
    }

    /// Buys the best mix for `classes` that costs at most `slack` more than the cheapest, and says how much more.
    pub fn buy(
        &self,
        into: &mut Solution,
        classes: &[usize],
        objective: Objective,
        slack: Option<f64>,
    ) -> f64 {
        let objective =
            if objective == Objective::Auto { Objective::WorkPerDollar } else { objective };
        let mut premium = 0.0;
        for round in 0..self.tiers.len() {
            let chunks = chunks(self.model, into.unplaced_of(classes));
            let quality =
                if chunks.len() > 1 { self.quality.min(Quality::Rough) } else { self.quality };
            into.is_decomposed |= chunks.len() > 1;
            for (at, chunk) in chunks.iter().enumerate() {
                let (sub, cheapest) = &*self.solve_cheapest(into, chunk, round, quality);
                let spare =
                    slack.map(|slack| (slack - premium).max(0.0) / (chunks.len() - at) as f64);
                let goal = Goal { objective, budget: spare.map(|spare| cheapest.sum.cost + spare) };
                let best = sub.best(cheapest, goal, self.effort, quality);
                premium += best.sum.cost - cheapest.sum.cost;
                into.gap = into.gap.max(gap(objective, goal.value(best.sum), best.bound));
                into.add(self.model, sub, &best.mix);
                if round == 0 && at == 0 {
                    (into.search.weight, into.search.steps) = (best.weight, best.steps);
                }
            }
        }
        premium
    }

    /// Buys whatever `choose` picks for `classes`, on the candidates in `within` if given.
    /// Those may lack the heaviest NodePool, so then no lighter one is tried.
    pub fn buy_with(
        &self,
        into: &mut Solution,
        classes: &[usize],
        within: Option<&CandidateSet>,
        choose: impl Fn(&Subproblem) -> Mix,
    ) {
        for round in 0..within.map_or(self.tiers.len(), |_| 1) {
            for chunk in chunks(self.model, into.unplaced_of(classes)) {
                let sub = self.subproblem(into, &chunk, round, within);
                into.add(self.model, &sub, &choose(&sub));
            }
        }
    }

    /// In each round a class may use the next weight that has a candidate for it.
    fn subproblem(
        &self,
        after: &Solution,
        classes: &[usize],
        round: usize,
        within: Option<&CandidateSet>,
    ) -> Subproblem {
        let candidates = |&class: &usize| {
            let open = &self.model.classes[class].candidates;
            let mut open =
                open & self.tiers.iter().filter(|tier| !tier.is_disjoint(open)).nth(round)?;
            within.inspect(|within| open.intersect_with(within));
            Some((class, open))
        };
        let wanted = classes.iter().filter_map(candidates).collect_vec();
        Subproblem::new(self.model, &after.left, &wanted)
    }

    fn solve_cheapest(
        &self,
        after: &Solution,
        classes: &[usize],
        round: usize,
        quality: Quality,
    ) -> Cheapest {
        let (mut cache, policy) = (self.cache.borrow_mut(), &self.model.request.policy);
        let is_same = |(known, at, before): &CacheKey| {
            known == classes && *at == round && *before == after.purchases
        };
        if let Some((_, known)) = cache.iter().find(|(key, _)| is_same(key)) {
            return known.clone();
        }
        // With no limit on cost, the cheapest mix of many shapes is only a figure to compare with.
        let cost_counts = policy.objective == Objective::Cost
            || policy.budget.is_some()
            || policy.max_premium.is_some()
            || !policy.namespace_budgets.is_empty();
        let quality =
            if cost_counts || classes.len() <= FEW_SHAPES { quality } else { quality.lower() };
        let sub = self.subproblem(after, classes, round, None);
        let cheapest = sub.cheapest(self.effort, quality);
        let solved = Rc::new((sub, cheapest));
        if cache.len() < MAX_CACHED {
            cache.push(((classes.to_vec(), round, after.purchases.clone()), solved.clone()));
        }
        solved
    }
}
