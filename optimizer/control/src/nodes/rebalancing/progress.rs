//! The next step of a wave. It is read from the stored wave and the cluster, so any leader can take it.

use std::collections::BTreeMap;
use std::time::Duration;

use spotwright_core::cluster::{Phase, StateNode};
use spotwright_core::time::{Time, since};

use super::movable::pin;
use super::replay::{drained, settled};
use super::wave::{End, Wave};
use crate::nodes::provisioning::is_draining;
use crate::nodes::{ReconcileContext, ResolvedPolicy};

/// A wave that has made no progress for this long is given up.
const STALL_TIME: Duration = Duration::from_mins(10);
/// So is one whose pods have had no place for this long, since a new look does better than waiting.
const CROWDED_TIME: Duration = Duration::from_secs(45);
/// By then all claims of a wave have been made, so one that is missing has gone.
const CLAIMING_TIME: Duration = Duration::from_secs(15);

#[derive(Debug)]
pub enum Step<'a> {
    Wait,
    /// These old nodes may go now.
    Drain(Vec<&'a StateNode>),
    /// With its new nodes that are of no use.
    End(End, Vec<&'a StateNode>),
}

/// `resolved` is the wave's policy, if that can plan. `allowed` is how many more nodes each NodePool lets drain,
/// and is lowered by those of this step.
pub fn step<'a>(
    wave: &Wave,
    context: &ReconcileContext,
    resolved: Option<&ResolvedPolicy>,
    fleet: &'a [StateNode],
    allowed: &mut BTreeMap<&str, usize>,
) -> Step<'a> {
    let ReconcileContext { cluster, now, .. } = *context;
    let position = |name: &String| {
        fleet.iter().position(|node| node.name == *name && node.phase != Phase::Deleting)
    };
    let old: Vec<_> = wave.old.iter().filter_map(|own| position(&own.node_claim)).collect();
    let new: Vec<_> =
        wave.new.iter().filter_map(|own| position(&own.node_claim)).map(|at| &fleet[at]).collect();
    let is_emptying = fleet.iter().any(|node| wave.replaces(node) && is_draining(node, now));
    let ready = new.iter().filter_map(|node| node.claim.as_ref()?.initialized);
    let idle = since(ready.chain(wave.drained).fold(wave.began, Time::max), now);
    let end = |why: Option<&str>| {
        if is_emptying { Step::Wait } else { end(wave, context, resolved, fleet, why) }
    };

    let has_policy = context.policies.iter().any(|policy| policy.name == wave.policy);
    let rules = resolved.map(|resolved| {
        resolved.settings.rebalancing.as_ref().filter(|_| !resolved.settings.observes)
    });
    if old.is_empty() {
        return end(None);
    } else if !has_policy || rules == Some(None) {
        return end(Some("its policy no longer rebalances"));
    } else if new.len() < wave.new.len()
        && wave.drained.is_none()
        && since(wave.began, now) > CLAIMING_TIME
    {
        return end(Some("a new node was lost"));
    } else if idle >= STALL_TIME {
        return end(Some("it made no progress for 10 minutes"));
    }
    let is_ready = (new.len() == wave.new.len() || wave.drained.is_some())
        && new.iter().all(|node| node.phase == Phase::Initialized);
    let Some(rules) =
        rules.flatten().filter(|_| is_ready && resolved.is_some_and(ResolvedPolicy::provisions))
    else {
        return Step::Wait;
    };

    let (mut left, mut next) = (allowed.clone(), Vec::new());
    for at in old.iter().copied().filter(|at| pin(&fleet[*at], cluster, rules).is_none()) {
        if let Some(left) =
            fleet[at].pool().and_then(|pool| left.get_mut(pool)).filter(|left| **left > 0)
        {
            *left -= 1;
            next.push(at);
        }
    }
    if next.is_empty() {
        return Step::Wait;
    }
    // The last check, by every rule: other pods may have come. Only nodes that are ready count, and none that a wave will take.
    let mut nodes = fleet.to_vec();
    for node in nodes.iter_mut().filter(|node| node.takes_pods()) {
        if node.phase == Phase::InFlight
            || node.is_reserved()
            || wave.replaces(node)
            || context.history.running_waves().any(|other| other.replaces(node))
        {
            node.phase = Phase::Unschedulable;
        }
    }
    let nodes = settled(&nodes, cluster, now);
    while !next.is_empty() && drained(&nodes, &next, cluster, 0).is_none() {
        next.truncate(next.len() / 2);
    }
    if next.is_empty() && idle >= CROWDED_TIME {
        return end(Some("its pods would no longer find room"));
    }
    let next: Vec<_> = next.into_iter().map(|at| &fleet[at]).collect();
    for pool in next.iter().filter_map(|node| node.pool()) {
        allowed.get_mut(pool).into_iter().for_each(|left| *left -= 1);
    }
    if next.is_empty() { Step::Wait } else { Step::Drain(next) }
}

fn end<'a>(
    wave: &Wave,
    context: &ReconcileContext,
    resolved: Option<&ResolvedPolicy>,
    fleet: &'a [StateNode],
    why: Option<&str>,
) -> Step<'a> {
    let staying = || fleet.iter().filter(|node| node.phase != Phase::Deleting);
    let (unused, used): (Vec<_>, Vec<_>) = staying()
        .filter(|node| wave.launches(node))
        .partition(|node| node.all_pods().next().is_none());
    let gone = wave.old.iter().filter(|old| staying().all(|node| node.name != old.node_claim));
    // The cloud may have launched an alternative to the planned type.
    let price = |node: &&StateNode| {
        let planned = wave.new.iter().find(|new| new.node_claim == node.name);
        let launched =
            || Some(context.catalog.price(&node.labels, &resolved?.settings.plan)?.hourly.0);
        let other =
            launched().filter(|_| planned.map(|new| &new.offering) != node.offering.as_ref());
        other.or(planned.map(|new| new.price)).unwrap_or(0.0)
    };
    let prices = |nodes: &[super::WaveNode]| nodes.iter().map(|node| node.price).sum::<f64>();
    // What commitments made of the prediction counts only for a wave that went through.
    let covered = if why.is_none() {
        wave.predicted_saving - prices(&wave.old) + prices(&wave.new)
    } else {
        0.0
    };
    let realised_saving =
        gone.map(|old| old.price).sum::<f64>() - used.iter().map(price).sum::<f64>() + covered;
    Step::End(End { at: context.now, realised_saving, abandoned: why.map(String::from) }, unused)
}
