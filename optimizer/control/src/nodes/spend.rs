//! What a policy's nodes cost now. In a cluster a budget covers them all, not only new ones.

use std::collections::BTreeMap;

use spotwright_core::Catalog;
use spotwright_core::cluster::{Phase, StateNode};
use spotwright_optimizer::{Policy, Resources, UsdPerHour};

use crate::nodes::resolved_policy::ResolvedPolicy;

#[derive(Debug, Default)]
pub struct Spend {
    pub total: f64,
    /// A node's price is split by each pod's largest share of any resource, as in a plan.
    pub by_namespace: BTreeMap<String, f64>,
    /// Nodes that the market has no price for.
    pub unpriced: usize,
}

/// The nodes of a policy's NodePools that are here to stay, whoever claimed them.
pub fn kept<'a>(
    resolved: &'a ResolvedPolicy,
    fleet: &'a [StateNode],
) -> impl Iterator<Item = &'a StateNode> {
    fleet.iter().filter(move |node| node.phase != Phase::Deleting && resolved.policy.covers(node))
}

impl Spend {
    pub fn of(resolved: &ResolvedPolicy, fleet: &[StateNode], catalog: &Catalog) -> Self {
        let policy = &resolved.settings.plan;
        let mut spend = Self::default();
        for node in kept(resolved, fleet) {
            let Some(price) = catalog.price(&node.labels, policy).map(|price| price.hourly.0)
            else {
                spend.unpriced += 1;
                continue;
            };
            spend.total += price;
            if policy.namespace_budgets.is_empty() {
                continue;
            }
            let pods = || node.all_pods();
            let share = |requests: &Resources| requests.largest_share(&node.allocatable);
            let all: f64 = pods().map(|pod| share(&pod.shape.requests)).sum();
            for pod in pods().filter(|_| all > 0.0) {
                *spend.by_namespace.entry(pod.shape.namespace.clone()).or_default() +=
                    price * share(&pod.shape.requests) / all;
            }
        }
        spend
    }

    /// Lowers the policy's budgets to what is left of them.
    pub fn deduct_from(&self, policy: &mut Policy) {
        // The optimizer refuses a budget of zero, and no node is as cheap as this.
        let left = |budget: UsdPerHour, spent: f64| UsdPerHour((budget.0 - spent).max(1e-9));
        policy.budget = policy.budget.map(|budget| left(budget, self.total));
        for (namespace, budget) in &mut policy.namespace_budgets {
            *budget = left(*budget, self.by_namespace.get(namespace).copied().unwrap_or(0.0));
        }
    }
}
