//! The best solution that the budget, the premium and the namespaces' budgets allow.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use spotwright_solver::QUOTA_SLACK;

use super::{Provisioner, Solution};
use crate::model::Accelerator;
use crate::{Objective, Policy};

/// The lesser of the budget, and the premium over the cheapest plan's cost `least`.
pub(super) fn ceiling(policy: &Policy, least: f64) -> Option<f64> {
    let premium = policy.max_premium.map(|premium| least * (1.0 + premium));
    policy.budget.map(|budget| budget.0).into_iter().chain(premium).reduce(f64::min)
}

/// Whether the cheapest plan is more than a figure to compare with.
pub(super) fn cost_counts(policy: &Policy) -> bool {
    policy.objective == Objective::Cost
        || policy.budget.is_some()
        || policy.max_premium.is_some()
        || !policy.namespace_budgets.is_empty()
}

pub(crate) fn exceeds_budget(policy: &Policy, cost: f64) -> bool {
    policy.budget.is_some_and(|budget| cost > budget.0 + QUOTA_SLACK)
}

impl Provisioner<'_, '_> {
    /// By column generation. It falls back on `cheapest`.
    pub(super) fn best_within_budgets(&self, start: &Solution, cheapest: &Solution) -> Solution {
        let (model, policy) = (self.model, &self.model.request.policy);
        let is_over = exceeds_budget(policy, cheapest.cost(model));
        let budget = ceiling(policy, cheapest.cost(model));
        let overdrawn = |solution: &Solution| match policy.namespace_budgets.len() {
            0 => BTreeSet::new(),
            _ => solution.packing(model).overdrawn(model).into_keys().collect(),
        };

        // A namespace that overdraws its budget on shared nodes gets nodes of its own, which its budget can then bind.
        let mut apart = BTreeSet::new();
        while !is_over
            && let Some(best) = self.buy_by_block(start, budget, &apart)
            && best.left.units.iter().zip(&cheapest.left.units).all(|(left, least)| left <= least)
            && budget.is_none_or(|budget| best.cost(model) <= budget + QUOTA_SLACK)
        {
            match overdrawn(&best) {
                none if none.is_empty() => return best,
                known if known.is_subset(&apart) => break,
                more => apart.extend(more),
            }
        }
        Solution { is_decomposed: policy.objective != Objective::Cost, ..cheapest.clone() }
    }

    /// A *block* is the classes that are optimised together: those of one accelerator, and of one namespace if
    /// that is set `apart`. `None` when even their cheapest mixes, each on its own nodes, are over `budget`.
    fn buy_by_block(
        &self,
        start: &Solution,
        budget: Option<f64>,
        apart: &BTreeSet<&str>,
    ) -> Option<Solution> {
        let (model, Policy { objective, namespace_budgets, .. }) =
            (self.model, &self.model.request.policy);
        let mut blocks = BTreeMap::<_, Vec<usize>>::new();
        for index in start.unplaced_of(&self.all_classes()) {
            let class = &model.classes[index];
            let is_shared = matches!(objective, Objective::Cost | Objective::Auto);
            let accelerator = if is_shared { Accelerator::None } else { class.accelerator };
            let namespace = class.namespace.filter(|namespace| apart.contains(namespace));
            blocks.entry((Reverse(accelerator), namespace)).or_default().push(index);
        }

        // Without a budget to share out, each block is simply at its best.
        if apart.is_empty()
            && (budget.is_none() || (blocks.len() > 1 && *objective != Objective::Work))
        {
            let mut best = start.clone();
            blocks.values().for_each(|classes| _ = self.buy(&mut best, classes, *objective, None));
            if budget.is_none_or(|budget| best.cost(model) <= budget) {
                return Some(best);
            }
        }

        // Otherwise the slack over the cheapest mixes is shared out in proportion to their costs.
        let (mut cheapest, mut costs) = (start.clone(), Vec::new());
        for classes in blocks.values() {
            let before = cheapest.cost(model);
            self.buy(&mut cheapest, classes, Objective::Cost, None);
            costs.push(cheapest.cost(model) - before);
        }
        let mut slack = budget.map(|budget| budget - cheapest.cost(model));
        if slack.is_some_and(|slack| slack < -QUOTA_SLACK) {
            return None;
        }
        let mut own_slack = cheapest.packing(model).namespace_costs(model);
        own_slack.iter_mut().for_each(|(name, spent)| *spent = namespace_budgets[*name].0 - *spent);

        let mut best = Solution { is_decomposed: blocks.len() > 1, ..start.clone() };
        for (at, ((_, namespace), classes)) in blocks.iter().enumerate() {
            let share = costs[at] / costs[at..].iter().sum::<f64>().max(f64::MIN_POSITIVE);
            let its_slack = namespace.and_then(|namespace| own_slack.get_mut(namespace));
            let limits =
                slack.map(|slack| slack * share).into_iter().chain(its_slack.as_deref().copied());
            let premium = self.buy(&mut best, classes, *objective, limits.reduce(f64::min));
            slack.iter_mut().chain(its_slack).for_each(|slack| *slack -= premium);
        }
        Some(best)
    }
}
