//! Which nodes may be disrupted, by the rules that Karpenter's own consolidation follows.

use std::collections::BTreeMap;
use std::str::FromStr;

use croner::Cron;

use crate::PodSelector;
use crate::cluster::{ClusterSnapshot, NodeBudget, Phase, Pool, StateNode};
use crate::time::Time;

/// A PodDisruptionBudget.
#[derive(Debug, Clone, PartialEq)]
pub struct DisruptionBudget {
    pub selector: PodSelector,
    pub allows_eviction: bool,
}

/// False if `consolidateAfter: Never`, an annotation, a PodDisruptionBudget or a pod that nobody would replace is in the way.
pub fn is_movable(state: &StateNode, cluster: &ClusterSnapshot) -> bool {
    let (Some(claim), Some(node)) = (&state.claim, &state.node) else { return false };
    if state.phase != Phase::Initialized
        || claim.drifted
        || claim.do_not_disrupt
        || node.do_not_disrupt
    {
        return false;
    }
    let pool = state.pool().and_then(|name| cluster.node_pools.get(name));
    if pool.is_none_or(|pool| pool.consolidate_after.is_none()) {
        return false;
    }
    let pods_may_go = state.pods.iter().all(|pod| {
        let mut budgets = cluster
            .disruption_budgets
            .iter()
            .filter(|budget| pod.shape.is_selected_by(&budget.selector));
        // The API server refuses to evict a pod that two budgets cover.
        let evictable =
            budgets.next().is_none_or(|b| b.allows_eviction && budgets.next().is_none());
        pod.may_be_evicted() && evictable
    });
    pods_may_go && !state.daemon_forbids_disruption
}

/// How many more nodes of each NodePool may be disrupted now.
pub fn allowances<'a>(
    pools: impl Iterator<Item = &'a Pool>,
    fleet: &[StateNode],
    now: Time,
) -> BTreeMap<&'a str, usize> {
    let allowance = |pool: &'a Pool| {
        let initialized =
            |m: &&StateNode| m.claim.as_ref().is_some_and(|c| c.initialized.is_some());
        let nodes = || fleet.iter().filter(|m| m.pool() == Some(&pool.name)).filter(initialized);
        let allowed = pool.budgets.iter().map(|budget| allows(budget, nodes().count(), now)).min();
        let disrupted = nodes().filter(|state| state.phase != Phase::Initialized).count();
        (pool.name.as_str(), allowed.unwrap_or(usize::MAX).saturating_sub(disrupted))
    };
    pools.map(allowance).collect()
}

/// A budget that cannot be read allows nothing.
fn allows(budget: &NodeBudget, nodes: usize, now: Time) -> usize {
    match is_active(budget, now) {
        None => 0,
        Some(false) => usize::MAX,
        Some(true) => match budget.nodes.strip_suffix('%').map(usize::from_str) {
            Some(percent) => {
                percent.map_or(0, |percent| nodes.saturating_mul(percent).div_ceil(100))
            }
            None => budget.nodes.parse().unwrap_or(0),
        },
    }
}

fn is_active(budget: &NodeBudget, now: Time) -> Option<bool> {
    let Some(schedule) = &budget.schedule else { return Some(true) };
    let schedule = Cron::from_str(&schedule.replace("@midnight", "@daily")).ok()?;
    let earliest = now.checked_sub_signed(chrono::TimeDelta::from_std(budget.duration?).ok()?)?;
    Some(schedule.find_next_occurrence(&earliest, false).ok()? <= now)
}
