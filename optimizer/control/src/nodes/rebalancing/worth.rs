//! Whether a wave pays for itself.
//!
//! ```text
//! gain        = old_cost − new_cost + speed_cost × (new_work / old_work − 1)
//! moving_cost = new_cost × overlap + the cost of each restart + the work that Jobs lose
//! ```
//!
//! Work is that of the pods whose speed the objective pays for, and `speed_cost` is their share of `old_cost`.
//! Other pods are judged by the bill alone. Pods that go to the free resources of other nodes are taken to do the
//! same work there, at no cost.
//!
//! A wave needs `gain ≥ min_gain × old_cost` and `gain × payback ≥ moving_cost`, where `payback` is
//! the cluster's [`horizon`] or the old nodes' remaining life.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use spotwright_core::cluster::{ClusterSnapshot, LivePod, Phase, StateNode};
use spotwright_core::time::{Time, since};

use super::node_value::{NodeValue, Valuer, uses_gpus};
use super::replay::successors;
use crate::nodes::gain::Gain;
use crate::nodes::planner::{Assignment, Planner, Pods};
use crate::nodes::policy::Rebalancing;

/// Hours for which old and new nodes are both paid: while the new ones boot, and for each turn of the drain.
pub(super) const OVERLAP: (f64, f64) = (3.0 / 60.0, 1.0 / 60.0);
/// Seconds. Karpenter tries a refused eviction again within 10.
const EVICTION_RETRY: f64 = 5.0;
const LONGEST_STARTUP: f64 = 300.0;
/// The least and the most hours within which a wave must pay for itself. Prices cannot be counted on for longer.
const PAYBACK: (f64, f64) = (1.0, 6.0);
/// A load is expected to last for this many times as long as it has.
const LASTING: f64 = 2.0;
/// The restart of a workload's only replica is an outage, and counts as this many others.
const OUTAGE: f64 = 20.0;
/// Dollars an hour below this come from the order of a sum.
const ROUNDING: f64 = 1e-9;

/// The hours for which a gain can be counted on. Young pods mean a load that has just changed, or a wave that
/// has just run, so a small gain waits until the cluster has been steady.
pub(super) fn horizon(fleet: &[StateNode], now: Time) -> f64 {
    let pods = fleet.iter().flat_map(|node| &node.pods);
    let mut created = Vec::from_iter(pods.map(|pod| pod.created.unwrap_or_default()));
    created.sort_unstable();
    let median_age = created.get(created.len() / 2).map_or(Duration::MAX, |at| since(*at, now));
    (LASTING * median_age.as_secs_f64() / 3600.0).clamp(PAYBACK.0, PAYBACK.1)
}

/// A Job's pod starts again from nothing, so its share of the node has been paid in vain, for this many hours in all.
fn lost_hours(node: &StateNode, now: Time) -> f64 {
    let hours = |pod: &LivePod| pod.created.map_or(0.0, |at| since(at, now).as_secs_f64() / 3600.0);
    let jobs = node.pods.iter().filter(|pod| !pod.is_replica());
    jobs.map(|pod| pod.shape.requests.largest_share(&node.allocatable) * hours(pod)).sum()
}

/// Whether the node's Jobs would lose more than the node costs in the `horizon` that a move has to pay.
pub(super) fn would_waste_jobs(node: &StateNode, horizon: f64, now: Time) -> bool {
    lost_hours(node, now) > horizon
}

pub(super) struct Worth {
    pub gain: Gain,
    pub old_cost: f64,
    /// The `gain` above, in dollars an hour.
    pub hourly: f64,
    pub moving_cost: f64,
    pub pays: bool,
    /// Dollars within the payback time, after overlap and restarts.
    pub net: f64,
}

pub(super) struct Appraiser<'a> {
    pub planner: &'a Planner<'a>,
    pub rules: &'a Rebalancing,
    pub singles: &'a HashSet<&'a str>,
    pub valuer: Valuer<'a>,
    pub horizon: f64,
    /// The nodes that the budgets let drain together.
    pub at_once: usize,
}

impl<'a> Appraiser<'a> {
    pub fn new(
        planner: &'a Planner<'a>,
        rules: &'a Rebalancing,
        singles: &'a HashSet<&'a str>,
        fleet: &[StateNode],
        at_once: usize,
    ) -> Self {
        let Planner { context, resolved, market, .. } = planner;
        let valuer = Valuer::new(market, context.cluster, &resolved.settings.plan);
        Self { planner, rules, singles, valuer, horizon: horizon(fleet, context.now), at_once }
    }

    /// Of replacing the nodes of `fleet` at `old` by `new`, as `assignment` plans it. `None` if a node cannot be valued.
    pub fn worth(
        &mut self,
        fleet: &[StateNode],
        old: &[usize],
        new: &[StateNode],
        assignment: &Assignment,
    ) -> Option<Worth> {
        let (cluster, now) = (self.planner.context.cluster, self.planner.context.now);
        let set = old
            .iter()
            .map(|at| Some((&fleet[*at], self.valuer.value(&fleet[*at])?)))
            .collect::<Option<Vec<_>>>()?;
        let pods: Pods = set.iter().flat_map(|(node, _)| successors(node, cluster)).collect();
        let speed_gain = speed_gain(&mut self.valuer, &set, &pods, assignment)?;
        let old_cost: f64 = set.iter().map(|(_, value)| value.cost).sum();
        let saving = if self.planner.resolved.settings.plan.commitments.is_empty() {
            old_cost - assignment.plan.totals.cost.0
        } else {
            let kept = (0..).zip(fleet).filter(|(at, _)| !old.contains(at)).map(|(_, node)| node);
            self.bill(fleet.iter())? - self.bill(kept.chain(new))?
        };
        let (gain, new_cost) = (saving + speed_gain, (old_cost - saving).max(0.0));

        let lives = set.iter().filter_map(|(node, _)| node.claim.as_ref()?.expires);
        let payback =
            lives.map(|end| since(now, end).as_secs_f64() / 3600.0).fold(self.horizon, f64::min);
        let moving_cost = self.moving_cost(new_cost, fleet, old);
        let pays = gain >= self.rules.min_gain * old_cost && gain * payback >= moving_cost;
        let work_per_dollar = (new_cost > ROUNDING).then(|| (old_cost + speed_gain) / new_cost);
        Some(Worth {
            gain: Gain { saving, work_per_dollar },
            old_cost,
            hourly: gain,
            moving_cost,
            pays,
            net: gain * payback - moving_cost,
        })
    }

    /// Of replacing the nodes of `fleet` at `old` by nodes that cost `new_cost` an hour.
    pub fn moving_cost(&self, new_cost: f64, fleet: &[StateNode], old: &[usize]) -> f64 {
        let pods = old.iter().flat_map(|at| &fleet[*at].pods);
        let restarts: f64 = pods.clone().map(|pod| self.restarts(pod)).sum();
        let turns = old.len().div_ceil(self.at_once.max(1)) as f64;
        let draining = (turns * OVERLAP.1).max(eviction_hours(pods, self.planner.context.cluster));
        new_cost * (OVERLAP.0 + draining)
            + self.rules.pod_move_cost * restarts
            + old.iter().map(|at| self.lost_work(&fleet[*at])).sum::<f64>()
    }

    /// In dollars.
    fn lost_work(&self, node: &StateNode) -> f64 {
        let Planner { context, resolved, .. } = self.planner;
        lost_hours(node, context.now) * context.price(node, &resolved.settings.plan)
    }

    /// The ordinary restarts that this pod's counts as. Priority weighs as it does in Karpenter's own consolidation.
    fn restarts(&self, pod: &LivePod) -> f64 {
        let priority = (1.0 + f64::from(pod.shape.priority) / f64::from(1 << 25)).clamp(1.0, 10.0);
        if self.singles.contains(&*pod.workload) { priority * OUTAGE } else { priority }
    }

    /// What these nodes cost with the commitments paid in full.
    fn bill<'n>(&self, nodes: impl Iterator<Item = &'n StateNode>) -> Option<f64> {
        let nodes: Vec<_> = nodes.filter(|node| node.phase != Phase::Deleting).cloned().collect();
        let plan = self.planner.assign(&[], &nodes, &|| true).ok()?.plan;
        Some(plan.running_cost.0 + plan.totals.bill().0)
    }
}

/// How long PodDisruptionBudgets make it take to evict `pods`: each waits until an earlier one's successor is ready.
fn eviction_hours<'a>(
    pods: impl Iterator<Item = &'a Arc<LivePod>>,
    cluster: &ClusterSnapshot,
) -> f64 {
    let covered = pods.filter_map(|pod| {
        let (name, budget) = cluster.budgets_of(pod).next()?;
        Some(((name, budget.allowed.max(1)), pod.status.startup))
    });
    let seconds = covered.into_group_map().into_iter().map(|((_, at_once), startups)| {
        // A pod that has since failed a probe only seems slow to start.
        let startup = startups.iter().flatten().min().map_or(0.0, |seconds| f64::from(*seconds));
        (startups.len() as f64 / f64::from(at_once)).ceil()
            * (startup.min(LONGEST_STARTUP) + EVICTION_RETRY)
    });
    seconds.fold(0.0, f64::max) / 3600.0
}

/// What the change in speed of the `pods` of `set` is worth, in dollars an hour. `None` if a new node cannot be valued.
fn speed_gain(
    valuer: &mut Valuer,
    set: &[(&StateNode, NodeValue)],
    pods: &Pods,
    assignment: &Assignment,
) -> Option<f64> {
    let old_work: f64 = set.iter().map(|(_, value)| value.work).sum();
    if old_work <= 0.0 {
        return Some(0.0);
    }
    let on_gpus = set.iter().any(|(node, _)| uses_gpus(node));
    // The assignment's pods have headroom added, which does no work.
    let by_uid: HashMap<_, _> = pods.iter().map(|pod| (&pod.uid, pod)).collect();
    let real = |planned: &Pods| -> Pods {
        planned.iter().filter_map(|pod| by_uid.get(&pod.uid).copied().cloned()).collect()
    };
    let on_new = assignment
        .nodes()
        .map(|(group, pods)| valuer.work(&group.into(), &group.labels, &real(pods), on_gpus));
    let new_work = on_new.sum::<Option<f64>>()?;
    let amount = |pods: &Pods| valuer.counted_amount(pods, on_gpus);
    let to_running: f64 = assignment.on_running.iter().map(|(_, pods)| amount(&real(pods))).sum();
    let speed_cost: f64 = set.iter().map(|(_, value)| value.speed_cost).sum();
    Some(speed_cost * (new_work / old_work + to_running / amount(pods) - 1.0))
}
