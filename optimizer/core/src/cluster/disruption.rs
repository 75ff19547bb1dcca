//! Which nodes may be disrupted, by the rules that Karpenter's own consolidation follows.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Bound;
use std::str::FromStr;
use std::sync::Arc;

use croner::Cron;

use crate::PodSelector;
use crate::cluster::{ClusterSnapshot, LivePod, NodeBudget, Owner, Phase, Pool, StateNode};
use crate::time::Time;

/// A PodDisruptionBudget.
#[derive(Debug, Clone, PartialEq)]
pub struct DisruptionBudget {
    pub selector: PodSelector,
    /// The pods that may be evicted now.
    pub allowed: u32,
}

/// Why a node may not be emptied.
#[derive(Debug, Clone, PartialEq)]
pub enum Pin {
    NoNodePool,
    /// It is starting, cordoned, not ready, or about to be replaced by Karpenter.
    Unsettled,
    /// This setting of its NodePool allows no consolidation.
    Setting(&'static str),
    /// The node, its NodeClaim or a DaemonSet's pod on it is marked `do-not-disrupt`.
    DoNotDisrupt,
    Pod(Arc<LivePod>, PodPin),
}

/// Why a pod may not be evicted.
#[derive(Debug, Clone, PartialEq)]
pub enum PodPin {
    DoNotDisrupt,
    NoController,
    /// It needs something that no plan accounts for.
    Unmodelled,
    /// The `namespace/name` of a PodDisruptionBudget.
    Budget(String),
}

impl Pin {
    /// The one setting that `rebalancing.enabled: true` overrules.
    pub const WHEN_EMPTY: Self = Self::Setting("consolidationPolicy: WhenEmpty");

    pub fn pod(&self) -> Option<&Arc<LivePod>> {
        if let Self::Pod(pod, _) = self { Some(pod) } else { None }
    }
}

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoNodePool => f.write_str("the node is of no NodePool"),
            Self::Unsettled => f.write_str("the node is starting, cordoned or being replaced"),
            Self::Setting(setting) => write!(f, "its NodePool has {setting}"),
            Self::DoNotDisrupt => f.write_str("the node has karpenter.sh/do-not-disrupt"),
            Self::Pod(pod, why) => match (pod.key(), why) {
                (pod, PodPin::DoNotDisrupt) => write!(f, "{pod} has karpenter.sh/do-not-disrupt"),
                (pod, PodPin::NoController) => write!(f, "{pod} has no controller"),
                (pod, PodPin::Unmodelled) => write!(f, "{pod} has resourceClaims"),
                (_, PodPin::Budget(key)) => {
                    write!(f, "the PodDisruptionBudget {key} allows no eviction")
                }
            },
        }
    }
}

impl ClusterSnapshot {
    /// Everything that keeps the node where it is. With nothing, it is movable.
    pub fn pins(&self, state: &StateNode) -> Vec<Pin> {
        let pool = state.pool().and_then(|name| self.node_pools.get(name));
        let is_settled = state.phase == Phase::Initialized
            && state.claim.as_ref().is_none_or(|claim| !claim.drifted);
        let is_closed =
            |budget: &NodeBudget| budget.schedule.is_none() && matches!(&*budget.nodes, "0" | "0%");
        let of_pool = match pool {
            None => Some(Pin::NoNodePool),
            Some(pool) if pool.consolidate_after.is_none() => {
                Some(Pin::Setting("consolidateAfter: Never"))
            }
            Some(pool) if pool.budgets.iter().any(is_closed) => {
                Some(Pin::Setting("a disruption budget of 0"))
            }
            Some(pool) => {
                (!pool.replaces_underutilized && !state.pods.is_empty()).then_some(Pin::WHEN_EMPTY)
            }
        };
        let of_pods = state.pods.iter().filter(|pod| !pod.terminating);
        let of_pods = of_pods.filter_map(|pod| Some(Pin::Pod(pod.clone(), self.pod_pin(pod)?)));
        let of_node = state.forbids_disruption().then_some(Pin::DoNotDisrupt);
        let own = [of_pool, (!is_settled).then_some(Pin::Unsettled), of_node];
        own.into_iter().flatten().chain(of_pods).collect()
    }

    fn pod_pin(&self, pod: &LivePod) -> Option<PodPin> {
        match pod {
            LivePod { do_not_disrupt: true, .. } => Some(PodPin::DoNotDisrupt),
            LivePod { owner: Owner::Nobody, .. } => Some(PodPin::NoController),
            LivePod { understood: false, .. } => Some(PodPin::Unmodelled),
            _ => self.blocking_budget(pod).map(|key| PodPin::Budget(key.into())),
        }
    }

    /// The `namespace/name` of a PodDisruptionBudget that keeps the pod from being evicted now.
    pub fn blocking_budget(&self, pod: &LivePod) -> Option<&str> {
        let mut covering = self.budgets_of(pod);
        let (key, first) = covering.next()?;
        // The API server refuses to evict a pod that two budgets cover.
        (first.allowed == 0 || covering.next().is_some()).then_some(key)
    }

    /// The PodDisruptionBudgets that cover the pod, each with its `namespace/name`.
    pub fn budgets_of<'a>(
        &'a self,
        pod: &LivePod,
    ) -> impl Iterator<Item = (&'a str, &'a DisruptionBudget)> {
        let (prefix, rows) = (format!("{}/", pod.shape.namespace), &self.disruption_budgets.rows);
        let from_namespace = rows.range::<str, _>((Bound::Included(&*prefix), Bound::Unbounded));
        let budgets = from_namespace.take_while(move |(key, _)| key.starts_with(&prefix));
        let covering = budgets.filter(|(_, budget)| pod.shape.is_selected_by(&budget.selector));
        covering.map(|(key, budget)| (&**key, &**budget))
    }
}

/// How many more nodes of each NodePool may be disrupted now.
pub fn allowances<'a, 'n>(
    pools: impl Iterator<Item = &'a Pool>,
    fleet: impl IntoIterator<Item = &'n StateNode>,
    now: Time,
) -> BTreeMap<&'a str, usize> {
    // Each NodePool's initialized nodes, and those of them that are disrupted.
    let mut counts = BTreeMap::<_, (usize, usize)>::new();
    for node in fleet {
        if node.claim.as_ref().is_some_and(|claim| claim.initialized.is_some()) {
            let own = counts.entry(node.pool()).or_default();
            *own = (own.0 + 1, own.1 + usize::from(node.phase != Phase::Initialized));
        }
    }
    let allowance = |pool: &'a Pool| {
        let (nodes, disrupted) = counts.get(&Some(&*pool.name)).copied().unwrap_or_default();
        let allowed = pool.budgets.iter().map(|budget| allows(budget, nodes, now)).min();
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
