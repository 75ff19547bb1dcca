//! Which nodes may be disrupted, by the rules that Karpenter's own consolidation follows.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;

use croner::Cron;

use crate::PodSelector;
use crate::cluster::{ClusterSnapshot, LivePod, NodeBudget, Phase, Pool, StateNode};
use crate::time::Time;

/// A PodDisruptionBudget.
#[derive(Debug, Clone, PartialEq)]
pub struct DisruptionBudget {
    pub selector: PodSelector,
    pub allows_eviction: bool,
}

/// False if `consolidateAfter: Never`, an annotation, a PodDisruptionBudget or a pod that nobody would replace is in the way.
pub fn is_movable(state: &StateNode, cluster: &ClusterSnapshot) -> bool {
    let pool = state.pool().and_then(|name| cluster.node_pools.get(name));
    let may_go =
        |pod: &Arc<LivePod>| pod.may_be_evicted() && cluster.blocking_budget(pod).is_none();
    state.phase == Phase::Initialized
        && state.node.is_some()
        && state.claim.as_ref().is_some_and(|claim| !claim.drifted)
        && !state.forbids_disruption()
        && pool.is_some_and(|pool| pool.consolidate_after.is_some())
        && state.pods.iter().all(may_go)
}

impl ClusterSnapshot {
    /// The `namespace/name` of a PodDisruptionBudget that keeps the pod from being evicted now.
    pub fn blocking_budget(&self, pod: &LivePod) -> Option<&str> {
        let budgets = self.disruption_budgets.rows.iter();
        let mut covering = budgets.filter(|(_, budget)| pod.shape.is_selected_by(&budget.selector));
        let (key, first) = covering.next()?;
        // The API server refuses to evict a pod that two budgets cover.
        (!first.allows_eviction || covering.next().is_some()).then_some(key)
    }
}

/// How many more nodes of each NodePool may be disrupted now.
pub fn allowances<'a>(
    pools: impl Iterator<Item = &'a Pool>,
    fleet: &[StateNode],
    now: Time,
) -> BTreeMap<&'a str, usize> {
    let allowance = |pool: &'a Pool| {
        let initialized =
            |node: &&StateNode| node.claim.as_ref().is_some_and(|c| c.initialized.is_some());
        let nodes =
            || fleet.iter().filter(|node| node.pool() == Some(&pool.name)).filter(initialized);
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
