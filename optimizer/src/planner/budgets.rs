//! The best draft that the budget, the premium and the namespaces' budgets allow.

use std::collections::{BTreeMap, BTreeSet};

use super::buyer::Buyer;
use super::draft::Draft;
use crate::model::Part;
use crate::{Objective, Policy};

pub(crate) struct Choice {
    pub draft: Draft,
    pub over_budget: bool,
}

/// Classes that are optimised together: one part's, of one namespace if that has been set apart.
type Errands<'a> = BTreeMap<(std::cmp::Reverse<Part>, Option<&'a str>), Vec<usize>>;

/// The lesser of the budget, and the premium over the cheapest plan's cost `least`.
pub(crate) fn ceiling(policy: &Policy, least: f64) -> Option<f64> {
    let premium = policy.max_premium.map(|premium| least * (1.0 + premium));
    policy.budget.map(|budget| budget.0).into_iter().chain(premium).reduce(f64::min)
}

pub(crate) fn choose(buyer: &Buyer, start: &Draft, cheapest: &Draft) -> Choice {
    let (model, policy) = (buyer.model, &buyer.model.request.policy);
    let least = cheapest.cost(model);
    if policy.budget.is_some_and(|budget| least > budget.0 + 1e-9) {
        return fall_back(buyer, cheapest, true);
    }
    let budget = ceiling(policy, least);

    // A namespace that overdraws its budget on shared nodes gets nodes of its own, which its budget can then bind.
    let mut apart = BTreeSet::new();
    while !(cheapest.piecemeal && buyer.effort.must_stop()) {
        let complete = |draft: &Draft| {
            draft.ledger.units.iter().zip(&cheapest.ledger.units).all(|(left, least)| left <= least)
        };
        let affordable =
            |draft: &Draft| budget.is_none_or(|budget| draft.cost(model) <= budget + 1e-9);
        let Some(draft) =
            run(buyer, start, budget, &apart).filter(|draft| complete(draft) && affordable(draft))
        else {
            break;
        };
        let overdrawn = if policy.namespace_budgets.is_empty() {
            BTreeMap::new()
        } else {
            draft.layout(model).overdrawn(model)
        };
        if overdrawn.is_empty() {
            return Choice { draft, over_budget: false };
        }
        if overdrawn.keys().all(|namespace| apart.contains(namespace)) {
            break;
        }
        apart.extend(overdrawn.into_keys());
    }
    fall_back(buyer, cheapest, !cheapest.layout(model).overdrawn(model).is_empty())
}

fn fall_back(buyer: &Buyer, cheapest: &Draft, over_budget: bool) -> Choice {
    let other_objective = buyer.model.request.policy.objective != Objective::Cost;
    Choice {
        draft: Draft { piecemeal: cheapest.piecemeal || other_objective, ..cheapest.clone() },
        over_budget,
    }
}

/// `None` when even the cheapest mixes of the errands, each on its own nodes, are over `budget`.
fn run(buyer: &Buyer, start: &Draft, budget: Option<f64>, apart: &BTreeSet<&str>) -> Option<Draft> {
    let (model, policy) = (buyer.model, &buyer.model.request.policy);
    let mut errands = Errands::new();
    for (index, class) in
        model.classes.iter().enumerate().filter(|(index, _)| start.ledger.units[*index] > 0)
    {
        let part =
            if policy.objective == Objective::Cost { Part::Plain } else { class.traits.part };
        let namespace = class.traits.namespace.filter(|namespace| apart.contains(namespace));
        errands.entry((std::cmp::Reverse(part), namespace)).or_default().push(index);
    }

    // Without a budget to share out, each errand is simply at its best.
    if apart.is_empty()
        && (budget.is_none() || (errands.len() > 1 && policy.objective != Objective::Work))
    {
        let mut draft = start.clone();
        errands
            .values()
            .for_each(|classes| _ = buyer.buy(&mut draft, classes, policy.objective, None));
        if budget.is_none_or(|budget| draft.cost(model) <= budget) {
            return Some(draft);
        }
    }

    let mut frugal = start.clone();
    let mut cost_of = |classes: &Vec<usize>| {
        let before = frugal.cost(model);
        buyer.buy(&mut frugal, classes, Objective::Cost, None);
        frugal.cost(model) - before
    };
    let costs: Vec<f64> = errands.values().map(&mut cost_of).collect();
    let mut slack = budget.map(|budget| budget - frugal.cost(model));
    if slack.is_some_and(|slack| slack < -1e-9) {
        return None;
    }
    let spent = frugal.layout(model).namespace_costs(model);
    let left = |namespace: &str| policy.namespace_budgets[namespace].0 - spent[namespace];
    let mut own_slack: BTreeMap<String, f64> =
        apart.iter().map(|namespace| (namespace.to_string(), left(namespace))).collect();

    let mut draft = Draft { piecemeal: errands.len() > 1, ..start.clone() };
    for (at, ((_, namespace), classes)) in errands.iter().enumerate() {
        let share = costs[at] / costs[at..].iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let own = namespace.and_then(|namespace| own_slack.get_mut(namespace));
        let allowed = slack
            .map(|slack| slack * share)
            .into_iter()
            .chain(own.as_deref().copied())
            .reduce(f64::min);
        let premium = buyer.buy(&mut draft, classes, policy.objective, allowed);
        slack.iter_mut().chain(own).for_each(|slack| *slack -= premium);
    }
    Some(draft)
}
