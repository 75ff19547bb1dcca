//! A valid plan that is still being improved.

use spotwright_solver::{Effort, Goal, QUOTA_SLACK};

use super::budgets::{ceiling, exceeds_budget};
use super::first_search::Found;
use super::packing::Packing;
use super::proof::{LinearBound, Proof};
use super::whole::{Stint, Whole};
use super::{Solution, advice, assemble, assembly};
use crate::model::{Model, Relaxations};
use crate::{Plan, Search, Totals};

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

impl<'a> Draft<'a> {
    /// The better of `best` and `cheapest`, which is the fallback whatever the budgets allow.
    pub fn new(model: Model<'a>, goal: Goal, cheapest: Solution, best: Found) -> Self {
        let Found { solution, is_proven, whole } = best;
        let least = cheapest.packing(&model);
        let by_patterns =
            (!solution.purchases.is_empty() || whole.is_none()).then(|| solution.packing(&model));
        let mut proof = match by_patterns.as_ref().filter(|_| is_proven && !solution.is_decomposed)
        {
            Some(packing) if packing.unplaced_pods() == least.unplaced_pods() => {
                Proof::of_gap(&model, packing, solution.gap)
            }
            _ => Proof::default(),
        };
        proof.linear = whole.as_ref().filter(|whole| !whole.has_spilled).map(|whole| whole.bound);
        let mut draft = Self {
            cheapest: assembly::totals(&model, &least),
            packing: least,
            search: cheapest.search,
            model,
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
        draft
    }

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

    /// The bound of the whole-cluster search, which holds for the rules as the model narrowed them.
    pub fn inner_bound(&self) -> Option<LinearBound> {
        self.whole.as_ref().map(|whole| whole.bound)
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
