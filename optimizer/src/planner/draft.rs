//! A valid plan that is still being improved, and the first search that makes one.

use spotwright_solver::{Effort, Goal, Mix, QUOTA_SLACK, Quality};

use super::budgets::{ceiling, cost_counts, exceeds_budget};
use super::packing::Packing;
use super::proof::Proof;
use super::provisioner::suits_patterns;
use super::whole::{Stint, Whole};
use super::{Planner, Provisioner, Solution, advice, assemble, assembly};
use crate::model::{Candidate, Model, Relaxations};
use crate::{Error, Objective, Plan, Search, Totals};

/// From this many pods, a greedy pass looks for assumed caps that must give way before a full search does.
const MANY_PODS: u64 = 2_000;
/// The whole-cluster search holds each node apart, so it leaves a larger plan of few shapes as it is.
const MOST_NODES_TO_IMPROVE: u32 = 20_000;

pub(super) struct Draft<'a> {
    pub model: Model<'a>,
    pub packing: Packing,
    pub proof: Proof,
    pub goal: Goal,
    /// Of the cheapest plan found.
    pub cheapest: Totals,
    search: Search,
    whole: Option<Whole>,
}

/// A solution, with the search that could improve it.
pub(super) struct Found {
    pub solution: Solution,
    /// The gap that column generation proved for `solution`, with no choice left in what is paid for already.
    is_proven: bool,
    whole: Option<Whole>,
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
            relaxations.attempts += 1;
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

        // The cheapest plan is the fallback, so a plan is in hand whatever the budgets allow.
        let Found { solution, is_proven, whole } = best;
        let by_patterns =
            (!solution.purchases.is_empty() || whole.is_none()).then(|| solution.packing(model));
        let mut proof = match by_patterns.as_ref().filter(|_| is_proven && !solution.is_decomposed)
        {
            Some(packing) if packing.unplaced_pods() == least.unplaced_pods() => {
                Proof::of_gap(model, packing, solution.gap)
            }
            _ => Proof::default(),
        };
        proof.linear = whole.as_ref().filter(|whole| !whole.has_spilled).map(|whole| whole.bound);
        let mut draft = Draft {
            cheapest: assembly::totals(model, &least),
            packing: least,
            search: cheapest.search,
            model: owned,
            proof,
            goal,
            whole,
        };
        if let Some(packing) = by_patterns {
            let is_first_choice = draft.whole.is_none() || !draft.keeps_budgets(&draft.packing);
            if draft.allows(&packing) && (is_first_choice || draft.prefers(&packing)) {
                (draft.packing, draft.search) = (packing, solution.search);
            }
        }
        draft.take_latest();
        let is_unproven = draft.model.narrowed || (proof.value.is_none() && proof.linear.is_none());
        if is_unproven && quality == Quality::Full {
            let inner = draft.whole.as_ref().map(|whole| whole.bound);
            draft.proof = self.prove_outer(&draft.model, &draft.packing, goal, inner)?;
        }
        Ok(Some(draft))
    }
}

impl Draft<'_> {
    fn keeps_budgets(&self, packing: &Packing) -> bool {
        let (model, policy) = (&self.model, &self.model.request.policy);
        ceiling(policy, self.cheapest.cost.0)
            .is_none_or(|most| packing.cost(model) <= most + QUOTA_SLACK)
            && (policy.namespace_budgets.is_empty() || packing.overdrawn(model).is_empty())
    }

    /// Whether `packing` could stand in for the one in hand: it keeps the budgets, and places as many pods, with
    /// all of those that other pods' rules rest on.
    pub fn allows(&self, packing: &Packing) -> bool {
        packing.unplaced_pods() <= self.packing.unplaced_pods()
            && packing.leftover.iter().all(|left| !self.model.classes[left.class].is_anchor)
            && self.keeps_budgets(packing)
    }

    /// Whether `packing` is at least as good by the whole-cluster search's objective.
    fn prefers(&self, packing: &Packing) -> bool {
        let Some(Whole { bound, .. }) = &self.whole else { return false };
        let [new, old] = [packing, &self.packing].map(|packing| packing.whole_sums(&self.model));
        packing.unplaced_pods() < self.packing.unplaced_pods()
            || bound.shortfall(new) <= bound.shortfall(old)
    }

    fn take_latest(&mut self) {
        let Some(solution) = self.whole.as_ref().map(|whole| whole.solution(&self.model)) else {
            return;
        };
        let packing = solution.packing(&self.model);
        let is_cheaper = packing.unplaced_pods() <= self.packing.unplaced_pods()
            && packing.cost(&self.model) < self.packing.cost(&self.model);
        let is_rescue =
            !self.keeps_budgets(&self.packing) && is_cheaper && packing.leftover.is_empty();
        if (self.allows(&packing) && self.prefers(&packing)) || is_rescue {
            (self.packing, self.search) = (packing, solution.search);
        }
    }

    /// Those of its model, for other plans that are to face the same rules and be counted alike.
    pub fn relaxations(&self) -> Relaxations {
        Relaxations {
            scales: Some(self.model.scales),
            attempts: 0,
            ..self.model.relaxations.clone()
        }
    }

    pub fn has_whole_search(&self) -> bool {
        self.whole.is_some()
    }

    pub fn improve(&mut self, effort: &Effort, stint: Stint) {
        if let Some(whole) = &mut self.whole {
            whole.improve(&self.model, effort, stint);
            if !self.model.narrowed && !whole.has_spilled {
                self.proof.linear = Some(whole.bound);
            }
            self.take_latest();
        }
    }

    /// As a plan, but for the advice that takes other plans.
    pub fn plan(&self, effort: &Effort) -> Plan {
        self.plan_of(&self.model, &self.packing, &self.proof, effort)
    }

    /// The same for another packing of the request.
    pub fn plan_of(
        &self,
        model: &Model,
        packing: &Packing,
        proof: &Proof,
        effort: &Effort,
    ) -> Plan {
        let mut plan = Plan {
            search: self.search.clone(),
            gap: proof.gap(model, packing),
            ..assemble(model, packing)
        };
        plan.over_budget = exceeds_budget(&model.request.policy, plan.totals.cost.0)
            || !packing.overdrawn(model).is_empty();
        // A search for work can come upon a cheaper mix than the search for the cheapest did.
        let is_cheapest = plan.totals.bill() < self.cheapest.bill();
        plan.cheapest = Some(if is_cheapest { &plan.totals } else { &self.cheapest }.clone());
        plan.search.stopped = effort.was_stopped();
        plan.warnings = advice::advise(model, packing, &plan);
        plan
    }
}
