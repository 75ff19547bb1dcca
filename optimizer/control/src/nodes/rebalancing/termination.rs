//! The second half of a move. It is read from the new claims, so any leader can finish it.

use std::collections::BTreeMap;
use std::time::Duration;

use spotwright_core::cluster::{ClusterSnapshot, Order, Phase, StateNode, Topology, allowances};
use spotwright_core::time::{Time, since};

use crate::nodes::context::ReconcileContext;
use crate::nodes::planner::Pods;
use crate::nodes::resolved_policy::ResolvedPolicy;

/// A move that has not finished by then is given up.
const MOVE_TIME: Duration = Duration::from_mins(10);
/// By then all claims of a move have been made, so one that is missing has gone.
const CLAIMING_TIME: Duration = Duration::from_secs(15);

struct Underway<'a> {
    order: &'a Order,
    new: Vec<&'a StateNode>,
    /// Those that are not yet deleted.
    old: Vec<&'a StateNode>,
}

fn underway(fleet: &[StateNode], within: Duration, now: Time) -> Vec<Underway<'_>> {
    let mut moves = BTreeMap::new();
    for node in fleet.iter().filter(|node| node.phase != Phase::Deleting) {
        let claim = node.claim.as_ref().filter(|claim| since(claim.created, now) < within);
        let Some(order) = claim.and_then(|claim| claim.order.as_ref()) else { continue };
        if !order.replaces.is_empty() {
            let old = fleet.iter().filter(|node| {
                node.phase != Phase::Deleting && order.replaces.contains(&node.name)
            });
            let begun = || Underway { order, new: Vec::new(), old: old.collect() };
            moves.entry(&order.plan).or_insert_with(begun).new.push(node);
        }
    }
    moves.into_values().filter(|underway| !underway.old.is_empty()).collect()
}

pub(super) fn is_moving(fleet: &[StateNode], now: Time) -> bool {
    !underway(fleet, MOVE_TIME, now).is_empty()
}

/// Old nodes whose replacements are all ready, and which may still be disrupted.
pub fn to_terminate<'a>(
    context: &ReconcileContext,
    resolved: &ResolvedPolicy,
    fleet: &'a [StateNode],
) -> Vec<&'a StateNode> {
    if !resolved.provisions() || resolved.settings.rebalancing.is_none() {
        return Vec::new();
    }
    let mut left = allowances(resolved.pools.iter().map(|pool| &**pool), fleet, context.now);
    let is_due = |Underway { order, new, old }: &Underway| {
        let ready =
            new.len() >= order.nodes && new.iter().all(|node| node.phase == Phase::Initialized);
        let allowed = |node: &&StateNode| {
            let left = node.pool().and_then(|pool| left.get_mut(pool)).filter(|left| **left > 0);
            context
                .cluster
                .pins(node)
                .iter()
                .all(|pin| *pin == spotwright_core::cluster::Pin::WHEN_EMPTY)
                && left.map(|left| *left -= 1).is_some()
        };
        ready && old.iter().all(allowed) && still_fits(old, fleet, context.cluster)
    };
    underway(fleet, MOVE_TIME, context.now)
        .into_iter()
        .filter(is_due)
        .flat_map(|underway| underway.old)
        .collect()
}

/// The unused new nodes of moves that cannot finish, each with whether its move has lost a node.
pub fn abandoned(fleet: &[StateNode], now: Time) -> Vec<(&StateNode, bool)> {
    let mut unused = Vec::new();
    for Underway { order, new, .. } in underway(fleet, 2 * MOVE_TIME, now) {
        let ages = new.iter().filter_map(|node| Some(since(node.created()?, now)));
        let age = ages.max().unwrap_or_default();
        let broken = new.len() < order.nodes && age > CLAIMING_TIME;
        if broken || age >= MOVE_TIME {
            let empty =
                new.into_iter().filter(|node| node.pods.is_empty() && node.nominated.is_empty());
            unused.extend(empty.map(|node| (node, broken)));
        }
    }
    unused
}

/// The nodes of these names, if all may go without any new node; otherwise none.
pub fn dispensable<'a>(
    names: &[String],
    fleet: &'a [StateNode],
    cluster: &ClusterSnapshot,
) -> Vec<&'a StateNode> {
    let old: Vec<_> = fleet.iter().filter(|node| names.contains(&node.name)).collect();
    let may_go = old.iter().all(|node| {
        cluster.pins(node).iter().all(|pin| *pin == spotwright_core::cluster::Pin::WHEN_EMPTY)
    }) && still_fits(&old, fleet, cluster);
    if may_go { old } else { Vec::new() }
}

/// The pods that would be made anew if these nodes went.
pub(super) fn successors<'a>(
    old: impl Iterator<Item = &'a StateNode>,
    cluster: &ClusterSnapshot,
) -> Pods {
    let evicted = old.flat_map(|node| &node.pods).filter(|pod| !pod.terminating);
    evicted.map(|pod| cluster.successor(pod)).collect()
}

/// The last check before nodes are deleted, by every rule: other pods may have come in the meantime.
fn still_fits(old: &[&StateNode], fleet: &[StateNode], cluster: &ClusterSnapshot) -> bool {
    let pods = successors(old.iter().copied(), cluster);
    let mut fleet = fleet.to_vec();
    // The order in which the move was checked when it was proposed: its own nodes last.
    fleet.sort_by_key(|node| node.pods.is_empty());
    for node in &mut fleet {
        if old.iter().any(|old| old.name == node.name) {
            node.phase = Phase::Deleting;
        } else if node.phase == Phase::InFlight {
            node.phase = Phase::Unschedulable;
        }
    }
    let mut bins: Vec<_> = fleet.iter().map(StateNode::bin).collect();
    cluster.all_fit(&pods, &mut bins, Topology::Checked)
}
