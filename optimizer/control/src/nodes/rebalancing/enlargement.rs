//! Under a restless load, buys one cheap node in place of yet another dear one.
//!
//! Large nodes are often far cheaper for each vCPU, and a load that grows in small steps never calls for one. So a
//! scale-up is planned a second time, together with the pods of the nodes that cost the most for their size. If that
//! gives more room for about the same money, its nodes are bought instead. Those pods then fit elsewhere, so Karpenter deletes their nodes, as it
//! would have at the next fall in load.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use spotwright_core::cluster::{LivePod, Phase, Pin, StateNode};
use spotwright_core::fit::TopologyRule;
use spotwright_core::label;
use spotwright_core::time::{Time, since};
use spotwright_optimizer::{
    Error, InstanceType, NodeSelector, Objective, Operator, Requirement, Resources,
};

use super::movable::{is_spot, quiet_allowances};
use super::proposal::padded;
use super::worth::{horizon, would_waste_jobs};
use crate::nodes::planner::{Assignment, Planner, Pods};

/// A node is dear if it costs this many times the cluster's mean for its size.
const DEAR: f64 = 1.15;
/// Only a node that the largest type holds this many times is small enough to gain from a larger one.
const SMALL: f64 = 3.0;
/// The most that the new nodes may cost, in the same terms.
const GOOD: f64 = 1.05;
/// About what costs as much as a vCPU on EC2. It only chooses the nodes to try.
const GIB_PER_VCPU: f64 = 8.0;
/// The share by which the pods are expected to grow soon.
const GROWTH: f64 = 0.1;
/// Under a longer `consolidateAfter`, both the dear nodes and their successors would be paid for too long.
const LONGEST_WAIT: Duration = Duration::from_mins(2);
/// The waiting pods have waited for one solve already.
const LONGEST_SOLVE: Duration = Duration::from_secs(1);
/// How long the room is kept for the pods of dear nodes, which Karpenter deletes a few at a time.
const ROOM_TIME: Duration = Duration::from_mins(6);

/// A plan for a scale-up's pods that has room for those of other nodes too.
pub(in crate::nodes) struct Enlargement {
    pub assignment: Assignment,
    /// The names of those nodes.
    pub room_for: Vec<String>,
}

fn size(resources: &Resources) -> f64 {
    resources.cpu.vcpus() + resources.memory.gib() / GIB_PER_VCPU
}

/// Of the types that the policy allows, and whose own labels suit one of its NodePools.
fn largest_size(Planner { market, resolved, .. }: &Planner) -> f64 {
    let suits = |sold: &InstanceType, rule: &Requirement| {
        let value = match &*rule.key {
            label::INSTANCE_TYPE => Some(&sold.name),
            label::ARCH => Some(&sold.arch),
            key => sold.labels.get(key),
        };
        value.is_none_or(|value| rule.allows(Some(value)))
    };
    let policy = &resolved.settings.plan;
    let is_allowed = |sold: &&InstanceType| {
        let mut pools = resolved.pools.iter();
        policy.includes(&sold.name)
            && pools.any(|pool| pool.plan.requirements.iter().all(|rule| suits(sold, rule)))
    };
    let allowed = market.instance_types.iter().filter(is_allowed);
    allowed.map(|sold| size(&Resources::new(sold.cpu, sold.memory))).fold(0.0, f64::max)
}

/// `None` unless there is a better one than `exact`.
pub(in crate::nodes) fn enlarge(
    planner: &Planner,
    fleet: &[StateNode],
    exact: &Assignment,
) -> Result<Option<Enlargement>, Error> {
    let Planner { context, resolved, .. } = planner;
    let (settings, waiting) = (&resolved.settings, Pods::from_iter(exact.placed().cloned()));
    let Some(rules) = &settings.rebalancing else { return Ok(None) };
    // A pod must not be planned beside a partner that has yet to move.
    let is_plain = |pod: &Arc<LivePod>| pod.node.is_none() && pod.shape.affinity.is_empty();
    if exact.new_nodes.is_empty()
        || settings.plan.objective == Objective::Work
        || !waiting.iter().all(is_plain)
    {
        return Ok(None);
    }
    let is_compared = |node: &&StateNode| {
        node.takes_pods() && resolved.policy.covers(node) && node.allocatable.gpus() == 0
    };
    let priced =
        fleet.iter().filter(is_compared).map(|node| (node, context.price(node, &settings.plan)));
    let priced = priced.filter(|(_, price)| *price > 0.0).collect_vec();
    let mean = priced.iter().map(|(_, price)| price).sum::<f64>()
        / priced.iter().map(|(node, _)| size(&node.allocatable)).sum::<f64>();
    let (mut dear, good): (Vec<_>, Vec<_>) = priced
        .into_iter()
        .partition(|(node, price)| *price > DEAR * mean * size(&node.allocatable));
    let rent_of = |dear: &[(&StateNode, f64)]| {
        (1.0 + GROWTH)
            * (dear.iter().map(|(_, price)| price).sum::<f64>() + exact.plan.totals.cost.0)
    };
    let is_too_little = |dear: &[(&StateNode, f64)]| {
        let rent = rent_of(dear);
        dear.is_empty() || good.iter().all(|(_, price)| rent < *price)
    };
    // Most scale-ups end here, with no look at any pod.
    if is_too_little(&dear) {
        return Ok(None);
    }

    let (largest, horizon) = (largest_size(planner), horizon(fleet, context.now));
    let (singles, allowed) =
        (context.cluster.single_replicas(), quiet_allowances(context, resolved, fleet));
    let has_room_already: HashSet<_> =
        fleet.iter().flat_map(|node| promised(node, context.now)).collect();
    dear.retain(|(node, _)| {
        SMALL * size(&node.allocatable) <= largest
            && node.pool().and_then(|pool| allowed.get(pool)) > Some(&0)
            && will_go(planner, node, &singles)
            && !would_waste_jobs(node, horizon, context.now)
            && !has_room_already.contains(&node.name)
            && !node.all_pods().any(|pod| is_counted_unawares(pod, &waiting))
    });
    dear.sort_by(|a, b| b.1.total_cmp(&a.1));
    dear.truncate(rules.max_nodes);
    if is_too_little(&dear) {
        return Ok(None);
    }

    let room_for = Vec::from_iter(dear.iter().map(|(node, _)| node.name.clone()));
    let Some(mut assignment) = plan_jointly(planner, fleet, &room_for, &waiting)? else {
        return Ok(None);
    };
    let cost = assignment.plan.totals.cost.0;
    let bought: f64 = assignment.nodes().map(|(group, _)| size(&group.allocatable)).sum();
    // Dear nodes that give way to others as dear would soon be moved again.
    if cost > (1.0 - rules.min_gain) * rent_of(&dear) || cost >= GOOD * mean * bought {
        return Ok(None);
    }
    let own: HashMap<_, _> = waiting.iter().map(|pod| (&pod.uid, pod)).collect();
    let on_new = assignment.new_nodes.iter_mut().map(|(_, pods)| pods);
    for pods in on_new.chain(assignment.on_running.iter_mut().map(|(_, pods)| pods)) {
        *pods = pods.iter().filter_map(|pod| own.get(&pod.uid).copied().cloned()).collect();
    }
    Ok(Some(Enlargement { assignment, room_for }))
}

/// The names of the nodes for whose pods this one was lately bought.
pub(super) fn promised(node: &StateNode, now: Time) -> &[String] {
    let is_new = node.takes_pods() && node.created().is_some_and(|at| since(at, now) < ROOM_TIME);
    node.order().filter(|_| is_new).map_or(&[], |order| &order.room_for)
}

/// Whether a waiting pod's rule over zones counts this one, which has none that would hold it to its zone.
fn is_counted_unawares(pod: &LivePod, waiting: &Pods) -> bool {
    let mut rules = waiting.iter().flat_map(|other| TopologyRule::all_of(&other.shape));
    domain_keys(pod).next().is_none()
        && rules.any(|rule| !rule.is_over_hosts() && pod.shape.is_selected_by(rule.selector))
}

/// Whether Karpenter would soon delete the node once its pods fit elsewhere, and that would cause no outage.
fn will_go(planner: &Planner, node: &StateNode, singles: &HashSet<&str>) -> bool {
    let Planner { context, resolved, .. } = planner;
    let pool = resolved.pools.iter().find(|pool| Some(&*pool.name) == node.pool());
    let is_booting = |pin: &Pin| *pin == Pin::Unsettled && node.phase == Phase::InFlight;
    // Its stand-in has no rule.
    let has_both_rules = |pod: &LivePod| {
        domain_keys(pod).next().is_some()
            && TopologyRule::all_of(&pod.shape).any(|rule| rule.is_over_hosts() && !rule.preferred)
    };
    let may_move = |pod: &Arc<LivePod>| {
        pod.may_be_evicted() && !singles.contains(&*pod.workload) && !has_both_rules(pod)
    };
    is_spot(node)
        && pool.is_some_and(|pool| {
            pool.replaces_underutilized
                && pool.consolidate_after.is_some_and(|wait| wait <= LONGEST_WAIT)
        })
        && context.cluster.pins(node).iter().all(is_booting)
        && (node.guards.is_empty() || node.is_held())
        && node.all_pods().all(may_move)
        && node.order().is_none_or(|order| order.ahead.is_none())
        && !context.history.running_waves().any(|wave| wave.replaces(node) || wave.launches(node))
}

/// A sound plan for `waiting` and the pods of the `dear` nodes, with room for them to grow.
fn plan_jointly(
    planner: &Planner,
    fleet: &[StateNode],
    dear: &[String],
    waiting: &Pods,
) -> Result<Option<Assignment>, Error> {
    let Planner { context, resolved, .. } = planner;
    let (mut rest, mut pods) = (fleet.to_vec(), waiting.clone());
    for node in rest.iter_mut().filter(|node| dear.contains(&node.name)) {
        node.pods.append(&mut node.nominated);
        let moving = node.pods.iter().filter(|pod| !pod.terminating);
        pods.extend(moving.map(|pod| stand_in(context.cluster.successor(pod), node)));
        node.pods.retain(|pod| domain_keys(pod).next().is_some());
        node.phase = Phase::Unschedulable;
    }
    let pods = Pods::from_iter(pods.iter().map(|pod| padded(pod, GROWTH, false)));
    let stop = (context.timer)(resolved.settings.timeout.min(LONGEST_SOLVE));
    let joint = planner.assign(&pods, &rest, &stop)?;
    Ok(planner.is_sound(&joint, pods.len()).then_some(joint))
}

/// The labels by which the pod's rules count pods in zones, or in other domains wider than a host.
fn domain_keys(pod: &LivePod) -> impl Iterator<Item = &str> {
    TopologyRule::all_of(&pod.shape).filter(|rule| !rule.is_over_hosts()).map(|rule| rule.key)
}

/// What room is planned for in the pod's place.
///
/// The waiting pods land before it moves. So one with a rule over zones is still counted on its `node`, and its
/// room is held in the same zone by a pod that no rule counts.
fn stand_in(pod: Arc<LivePod>, node: &StateNode) -> Arc<LivePod> {
    let domains =
        domain_keys(&pod).filter_map(|key| Some((key, node.labels.get(key)?))).collect_vec();
    if domains.is_empty() {
        return pod;
    }
    let rules = domains.iter().map(|(key, value)| Requirement::new(*key, Operator::In, [*value]));
    Arc::new(pod.reshaped(&domains, |shape| {
        (shape.labels, shape.spread, shape.affinity, shape.anti_affinity) = Default::default();
        shape.node_selectors.push(NodeSelector::new("its present zone", vec![rules.collect()]));
    }))
}
