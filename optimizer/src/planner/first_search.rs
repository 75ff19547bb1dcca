//! The first search of a request: the cheapest plan, then the best by the objective, relaxing rules where it must.

use spotwright_solver::{Goal, Mix, Quality};

use super::budgets::{ceiling, cost_counts};
use super::draft::Draft;
use super::packing::Packing;
use super::provisioner::suits_patterns;
use super::relaxation::LATE_ATTEMPT;
use super::whole::{Stint, Whole};
use super::{Planner, Provisioner, Solution};
use crate::model::{Candidate, Model, Relaxations};
use crate::{Error, Objective, Plan};

/// From this many pods, a greedy pass looks for assumed caps that must give way before a full search does.
const MANY_PODS: u64 = 2_000;
/// The whole-cluster search holds each node apart, so it leaves a larger plan of few shapes as it is.
const MOST_NODES_TO_IMPROVE: u32 = 20_000;

/// A solution, with the search that could improve it.
pub(super) struct Found {
    pub solution: Solution,
    /// The gap that column generation proved for `solution`, with no choice left in what is paid for already.
    pub is_proven: bool,
    pub whole: Option<Whole>,
}

impl Found {
    /// The best solution so far. The whole-cluster search started from `solution`, as far as it could follow it.
    pub fn latest(&self, model: &Model) -> Solution {
        let improved = self.whole.as_ref().map(|whole| whole.solution(model));
        let is_better = |improved: &Solution| {
            let [new, old] = [improved, &self.solution].map(|solution| solution.packing(model));
            let rank =
                |packing: &Packing| (packing.unplaced_pods(), packing.whole_sums(model).cost);
            rank(&new) < rank(&old) || self.solution.purchases.is_empty()
        };
        improved.filter(is_better).unwrap_or_else(|| self.solution.clone())
    }
}

impl Provisioner<'_, '_> {
    /// The cheapest solution for all pods.
    pub fn cheapest_solution(&self) -> Solution {
        self.cheapest_of_all(&[]).0.latest(self.model)
    }

    /// The cheapest solution for all pods, and the use of what is paid for that column generation started from.
    pub(super) fn cheapest_of_all(&self, starts: &[Mix]) -> (Found, Option<Solution>) {
        let (model, policy) = (self.model, &self.model.request.policy);
        let quality = if cost_counts(policy) { self.quality } else { Quality::Greedy };
        let start = suits_patterns(model, &self.all_classes()).then(|| self.use_prepaid());
        let mut found = match &start {
            Some(start) => {
                let solution = self.cheapest(start.clone());
                self.take_further(solution, start, Goal::CHEAPEST, starts, quality)
            }
            None => {
                let whole =
                    self.search_whole(Solution::empty(model), Goal::CHEAPEST, starts, quality);
                Found { solution: Solution::empty(model), is_proven: false, whole: Some(whole) }
            }
        };
        if let Some(whole) = found.whole.as_mut().filter(|_| self.quality > Quality::Greedy) {
            whole.improve(model, self.effort, Stint::Brief);
        }
        (found, start)
    }

    /// Hands a solution of column generation to the whole-cluster search, if that might improve on it.
    fn take_further(
        &self,
        solution: Solution,
        start: &Solution,
        goal: Goal,
        starts: &[Mix],
        quality: Quality,
    ) -> Found {
        let (model, policy) = (self.model, &self.model.request.policy);
        let is_proven =
            !model.has_prepaid() || (self.is_plainly_best(start) && !solution.is_decomposed);
        // Under the other objectives, each accelerator's pods have a ratio of their own.
        let is_one_ratio = matches!(policy.objective, Objective::Auto | Objective::Cost)
            || model.classes.windows(2).all(|pair| pair[0].accelerator == pair[1].accelerator);
        let nodes =
            solution.purchases.iter().map(|bought| bought.nodes).fold(0, u32::saturating_add);
        let is_open = solution.gap > quality.tolerance()
            && quality == Quality::Full
            && is_one_ratio
            && nodes <= MOST_NODES_TO_IMPROVE
            && !self.effort.must_stop();
        let starts = [&[solution.as_whole()], starts].concat();
        let whole = (!is_proven || is_open)
            .then(|| self.search_whole(Solution::empty(model), goal, &starts, quality));
        Found { solution, is_proven, whole }
    }
}

impl<'a> Planner<'a> {
    /// Plans, relaxing and starting again for as long as that could place more pods.
    ///
    /// The search may start from the nodes of `hint`. `None` if `is_optional` and time is up.
    pub(super) fn draft(
        self,
        mut relaxations: Relaxations,
        quality: Quality,
        hint: Option<&Plan>,
        is_optional: bool,
    ) -> Result<Option<Draft<'a>>, Error> {
        let is_late = || is_optional && self.effort.must_stop();
        while !is_late() {
            let model = self.model(&relaxations)?;
            if is_late() {
                break;
            }
            if let Some(draft) = self.attempt(model, &mut relaxations, quality, hint)? {
                return Ok(Some(draft));
            }
            relaxations.attempts += if self.effort.must_stop() { LATE_ATTEMPT } else { 1 };
        }
        Ok(None)
    }

    /// `None` after relaxing something more.
    fn attempt(
        self,
        owned: Model<'a>,
        relaxations: &mut Relaxations,
        quality: Quality,
        hint: Option<&Plan>,
    ) -> Result<Option<Draft<'a>>, Error> {
        let (model, policy) = (&owned, &self.request.policy);
        let refused = || model.refusals.iter().map(|pods| pods.workload);
        if relaxations.let_partners_gather(model)
            || relaxations.give_up_preferences(model, refused())
        {
            return Ok(None);
        }
        let (provisioner, greedy) = (
            Provisioner::new(model, self.effort, quality),
            Provisioner::new(model, self.effort, Quality::Greedy),
        );
        if model.classes.len() > 1
            && model.pod_count() >= MANY_PODS
            && model.candidates.new.iter().any(Candidate::has_assumed_cap)
            && suits_patterns(model, &greedy.all_classes())
            && relaxations.raise_assumed_cap(model, &greedy.cheapest(greedy.use_prepaid()))
        {
            return Ok(None);
        }

        let mut starts = Vec::from_iter(hint.map(|hint| super::earlier::seat(model, hint).all()));
        let (cheap, start) = provisioner.cheapest_of_all(&starts);
        let cheapest = cheap.latest(model);
        let least = cheapest.packing(model);
        if relaxations.raise_assumed_cap(model, &cheapest)
            || self.ease_safety_rules(relaxations, model, &cheapest, quality)?
            || relaxations
                .give_up_preferences(model, least.leftover.iter().map(|pods| pods.workload))
            || relaxations.shed_pods(model, &least.leftover)
        {
            return Ok(None);
        }

        let is_cost = policy.objective == Objective::Cost;
        let goal =
            Goal::new(policy.objective, ceiling(policy, least.cost(model)).filter(|_| !is_cost));
        let least_cost = cheap
            .whole
            .as_ref()
            .map_or(0.0, |whole| whole.bound.least)
            .max(cheap.solution.least_cost * f64::from(cheap.is_proven));
        starts.push(cheapest.as_whole());
        let mut best = match start {
            Some(start) => {
                let solution = provisioner.best_within_budgets(&start, &cheap.solution);
                match is_cost && solution.purchases == cheap.solution.purchases {
                    true => cheap,
                    false => provisioner.take_further(solution, &start, goal, &starts, quality),
                }
            }
            None if is_cost || self.effort.must_stop() => cheap,
            None => Found {
                whole: Some(provisioner.search_whole(
                    Solution::empty(model),
                    goal,
                    &starts,
                    quality,
                )),
                ..cheap
            },
        };
        if let Some(whole) = &mut best.whole {
            (whole.bound.goal, whole.bound.least_cost) = (goal, least_cost);
        }
        let improved = best.whole.as_ref().map(|whole| whole.solution(model));
        if relaxations.raise_assumed_cap(model, improved.as_ref().unwrap_or(&best.solution)) {
            return Ok(None);
        }

        let mut draft = Draft::new(owned, goal, cheapest, best);
        let is_unproven =
            draft.model.narrowed || (draft.proof.value.is_none() && draft.proof.linear.is_none());
        if is_unproven && quality == Quality::Full {
            draft.proof =
                self.prove_outer(&draft.model, &draft.packing, goal, draft.inner_bound())?;
        }
        Ok(Some(draft))
    }
}
