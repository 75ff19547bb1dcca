//! Why a wave may not take a node, beyond the pins that any disruption obeys.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use spotwright_core::cluster::{ClusterSnapshot, LivePod, Phase, Pin, StateNode, allowances};
use spotwright_core::fit::Bin;
use spotwright_core::time::{Time, since, spoken};
use spotwright_optimizer::{CapacityType, label};

use crate::nodes::learning::History;
use crate::nodes::policy::Rebalancing;
use crate::nodes::{ReconcileContext, ResolvedPolicy};

/// After a wave is given up. It doubles with each repeat, so that a lasting cause does not buy nodes without end.
const FIRST_REST: Duration = Duration::from_mins(1);

/// The first pin that the policy obeys.
pub(super) fn pin(node: &StateNode, cluster: &ClusterSnapshot, rules: &Rebalancing) -> Option<Pin> {
    cluster
        .pins(node)
        .into_iter()
        .find(|pin| !(rules.overrules_when_empty && *pin == Pin::WHEN_EMPTY))
}

/// The nodes that each NodePool lets drain at once while none drains.
///
/// A budget that is used up for the moment only delays a wave, but a closed one may stay so for hours.
pub(super) fn quiet_allowances<'a>(
    context: &ReconcileContext,
    resolved: &'a ResolvedPolicy,
    fleet: &[StateNode],
) -> BTreeMap<&'a str, usize> {
    let quiet = fleet.iter().filter(|node| node.phase == Phase::Initialized);
    allowances(resolved.pools.iter().map(|pool| &**pool), quiet, context.now)
}

pub(super) fn is_spot(node: &StateNode) -> bool {
    CapacityType::of_node(&node.labels) == CapacityType::Spot
}

pub(super) fn spot_bins(fleet: &[StateNode]) -> Vec<Bin<'_>> {
    fleet.iter().filter(|node| is_spot(node)).map(StateNode::bin).collect()
}

/// A workload's only replica that is on demand here, and for which one of the `spot` nodes has room.
pub(super) fn exposed_single<'a>(
    node: &'a StateNode,
    spot: &[Bin],
    singles: &HashSet<&str>,
) -> Option<&'a LivePod> {
    let mut alone =
        node.pods.iter().filter(|pod| !is_spot(node) && singles.contains(&*pod.workload));
    alone.find(|pod| spot.iter().any(|bin| bin.admits(&pod.shape))).map(|pod| &**pod)
}

/// Whether a wave that took the node was given up too lately to try again.
fn is_resting(node: &StateNode, history: &History, now: Time) -> bool {
    let ends = history.waves.iter().filter(|wave| wave.replaces(node)).flat_map(|wave| &wave.end);
    let mut given_up = ends.filter(|end| end.abandoned.is_some()).zip(0u32..);
    given_up.any(|(end, before)| since(end.at, now) < FIRST_REST * (1 << before.min(8)))
}

/// For each node, why no new wave may take it. `singles` are the workloads with one replica.
pub(super) fn obstacles(
    context: &ReconcileContext,
    resolved: &ResolvedPolicy,
    rules: &Rebalancing,
    fleet: &[StateNode],
    singles: &HashSet<&str>,
) -> Vec<Option<String>> {
    let ReconcileContext { cluster, catalog, now, .. } = *context;
    let spot = spot_bins(fleet);
    let obstacle = |node: &StateNode| {
        let pool = resolved.pools.iter().find(|pool| Some(&*pool.name) == node.pool());
        let Some((pool, claim)) = pool.zip(node.claim.as_ref()) else {
            return Some("it is in none of the policy's NodePools".into());
        };
        if let Some(pin) = pin(node, cluster, rules) {
            return Some(pin.to_string());
        }
        let wait = pool.consolidate_after.unwrap_or_default();
        // Karpenter counts a guard as a change of pods.
        let changed = match node.guards.is_empty() {
            true => claim.last_pod_event,
            false => node.pods.iter().filter_map(|pod| pod.created).max(),
        };
        let is_quiet = changed.or(claim.initialized).is_some_and(|at| since(at, now) >= wait);
        if node.is_arriving(now) || node.is_reserved() {
            Some("it is new".into())
        } else if !node.nominated.is_empty() {
            Some("pods that wait or are forecast need its room".into())
        } else if is_resting(node, context.history, now) {
            Some("a wave that took it was just given up".into())
        } else if !is_quiet {
            Some(format!(
                "its pods changed within the NodePool's consolidateAfter of {}",
                spoken(wait)
            ))
        } else if node.labels.get(label::CAPACITY_TYPE).is_some_and(|kind| kind == "reserved") {
            Some("it runs in a capacity reservation".into())
        } else if node.offering.as_ref().and_then(|key| catalog.offering(key)).is_none() {
            Some("the market has no price for it".into())
        } else {
            let exposed = exposed_single(node, &spot, singles)?;
            Some(format!(
                "{} is a single replica, which the scheduler could move to spot",
                exposed.key()
            ))
        }
    };
    fleet.iter().map(obstacle).collect()
}
