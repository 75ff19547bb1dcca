//! Buys nodes on the market for a set of classes, heaviest NodePools first.

use std::cell::RefCell;
use std::rc::Rc;

use itertools::Itertools;
use spotwright_solver::{Effort, FEW_SHAPES, Goal, Mix, Quality, Solved, gap};

use super::Solution;
use super::budgets::cost_counts;
use super::whole::Stint;
use crate::model::{CandidateSet, Class, Model, Purchase, Subproblem};
use crate::{NodePool, Objective};

/// Column generation needs a row for each shape, and its time grows with their cube. It gets up to this many
/// where no rule ties pods to each other or to a pool, since its patterns then repeat and few are needed.
const MOST_FREE_SHAPES: usize = 500;
/// With such rules, it gets this many, or `MOST_POPULOUS_SHAPES` where they average `POPULOUS` units.
const MOST_SHAPES: usize = 40;
const MOST_POPULOUS_SHAPES: usize = 150;
const POPULOUS: u64 = 50;
/// One cheapest mix for each kind of accelerator and one for all together. Later ones are seldom asked for twice.
const MAX_CACHED: usize = 4;

/// Whether column generation suits these classes. The whole-cluster search takes the others.
pub(super) fn suits_patterns(model: &Model, classes: &[usize]) -> bool {
    let is_free =
        |class: &Class| class.size.rules.is_empty() && class.quotas.is_empty() && !class.is_anchor;
    let units: u64 = classes.iter().map(|at| u64::from(model.residual.units[*at])).sum();
    let most = if model.relaxations.pool_share.is_none()
        && classes.iter().all(|at| is_free(&model.classes[*at]))
    {
        MOST_FREE_SHAPES
    } else if units >= POPULOUS * classes.len() as u64 {
        MOST_POPULOUS_SHAPES
    } else {
        MOST_SHAPES
    };
    classes.len() <= most
}

/// The classes, the round and the earlier purchases that a subproblem was cut from.
type CacheKey = (Vec<usize>, usize, Vec<Purchase>);
type Cheapest = Rc<(Subproblem, Solved)>;

pub(crate) struct Provisioner<'m, 'a> {
    pub model: &'m Model<'a>,
    pub effort: &'m Effort<'m>,
    pub quality: Quality,
    /// Each NodePool weight's candidates without a commitment, heaviest first.
    pub tiers: Vec<CandidateSet>,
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

    /// `start`, with the cheapest mix of new nodes for all pods that it leaves.
    pub fn cheapest(&self, mut start: Solution) -> Solution {
        let classes = start.unplaced_of(&self.all_classes());
        if !suits_patterns(self.model, &classes) {
            let mut whole = self.search_whole(start, Goal::CHEAPEST, &[], self.quality);
            whole.improve(self.model, self.effort, Stint::Brief);
            return whole.solution(self.model);
        }
        self.buy(&mut start, &classes, Objective::Cost, None);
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
        let mut premium = 0.0;
        for round in 0..self.tiers.len() {
            let classes = into.unplaced_of(classes);
            if classes.is_empty() {
                break;
            }
            let (sub, cheapest) = &*self.solve_cheapest(into, &classes, round, self.quality);
            let goal = Goal::new(
                objective,
                slack.map(|slack| cheapest.sum.cost + (slack - premium).max(0.0)),
            );
            let best = sub.best(cheapest, goal, self.effort, self.quality);
            premium += best.sum.cost - cheapest.sum.cost;
            into.gap = into.gap.max(gap(goal.objective, goal.value(best.sum), best.bound));
            into.least_cost += cheapest.bound;
            into.add(self.model, sub, &best.mix);
            if round == 0 {
                (into.search.weight, into.search.steps) = (best.weight, best.steps);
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
            // A subproblem lists every shape on every machine, so its size must be bounded.
            for some in into.unplaced_of(classes).chunks(MOST_FREE_SHAPES) {
                let sub = self.subproblem(into, some, round, within);
                into.add(self.model, &sub, &choose(&sub));
            }
        }
    }

    /// In each round a class may use the next weight that has a candidate for it.
    pub fn open_in(&self, class: usize, round: usize) -> Option<CandidateSet> {
        let open = &self.model.classes[class].candidates;
        Some(open & self.tiers.iter().filter(|tier| !tier.is_disjoint(open)).nth(round)?)
    }

    fn subproblem(
        &self,
        after: &Solution,
        classes: &[usize],
        round: usize,
        within: Option<&CandidateSet>,
    ) -> Subproblem {
        let candidates = |&class: &usize| {
            let mut open = self.open_in(class, round)?;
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
        let quality = if cost_counts(policy) || classes.len() <= FEW_SHAPES {
            quality
        } else {
            quality.lower()
        };
        let sub = self.subproblem(after, classes, round, None);
        let cheapest = sub.cheapest(self.effort, quality);
        let solved = Rc::new((sub, cheapest));
        if cache.len() < MAX_CACHED {
            cache.push(((classes.to_vec(), round, after.purchases.clone()), solved.clone()));
        }
        solved
    }
}
