//! The next step of a wave. It is read from the stored wave and the cluster, so any leader can take it.

use std::collections::BTreeMap;
use std::time::Duration;

use spotwright_core::cluster::{Phase, StateNode};
use spotwright_core::time::{Time, since};

use super::movable::{exposed_single, is_spot, pin, spot_bins};
use super::places::land;
use super::replay::{drained, is_emptying, settled, successors};
use super::safety::Breach;
use super::wave::{End, Wave};
use crate::nodes::provisioning::hold::is_interrupted;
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
    /// Its next node's pods have no place at the moment.
    Crowded,
    /// These old nodes may go now.
    Drain(Vec<&'a StateNode>),
    /// With its new nodes that are of no use.
    End(End, Vec<&'a StateNode>),
}

/// `resolved` is the wave's policy, if that can plan. `allowed` is how many more nodes each NodePool lets drain.
pub fn step<'a>(
    wave: &Wave,
    context: &ReconcileContext,
    resolved: Option<&ResolvedPolicy>,
    fleet: &'a [StateNode],
    allowed: &BTreeMap<&str, usize>,
) -> Step<'a> {
    let ReconcileContext { cluster, now, .. } = *context;
    let position = |name: &String| {
        fleet.iter().position(|node| node.name == *name && node.phase != Phase::Deleting)
    };
    let old: Vec<_> = wave.old.iter().filter_map(|own| position(&own.node_claim)).collect();
    let new: Vec<_> =
        wave.new.iter().filter_map(|own| position(&own.node_claim)).map(|at| &fleet[at]).collect();
    // The gates stay until the last pods have come through them.
    let is_landing = |node: &StateNode| wave.gates(node) && !node.nominated.is_empty();
    let is_emptying = fleet.iter().any(|node| wave.replaces(node) && is_emptying(node, now))
        || (wave.drained.is_some_and(|at| since(at, now) < CROWDED_TIME)
            && fleet.iter().any(is_landing));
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
        && new.iter().all(|node| node.phase == Phase::Initialized)
        && fleet
            .iter()
            .filter(|node| node.takes_pods() && wave.gates(node))
            .all(StateNode::is_gated);
    let Some(rules) =
        rules.flatten().filter(|_| is_ready && resolved.is_some_and(ResolvedPolicy::provisions))
    else {
        return Step::Wait;
    };

    let may_drain = |at: &usize, left: &BTreeMap<&str, usize>| {
        fleet[*at].pool().and_then(|pool| left.get(pool)).is_some_and(|left| *left > 0)
            && pin(&fleet[*at], cluster, rules).is_none()
    };
    let (mut left, mut next) = (allowed.clone(), Vec::new());
    for at in &old {
        if may_drain(at, &left) {
            fleet[*at]
                .pool()
                .and_then(|pool| left.get_mut(pool))
                .into_iter()
                .for_each(|left| *left -= 1);
            next.push(*at);
        }
    }
    // An interrupted node's pods need the room, and Karpenter unheld.
    if next.is_empty() || is_interrupted(cluster, now) {
        return Step::Wait;
    }
    // The last check, by every rule: other pods may have come. Only nodes that are ready count, and none that a wave will take.
    let (mut spot, singles) = (spot_bins(fleet), cluster.single_replicas());
    // A steered pod may still land on any node that has no gate.
    let gated =
        fleet.iter().filter(|node| is_spot(node)).map(|node| wave.gates(node) && node.is_gated());
    spot.iter_mut().zip(gated).for_each(|(bin, is_gated)| bin.is_open &= !is_gated);
    next.retain(|at| exposed_single(&fleet[*at], &spot, &singles).is_none());
    let mut nodes = fleet.to_vec();
    for node in nodes.iter_mut().filter(|node| node.takes_pods()) {
        if node.phase == Phase::InFlight
            || node.is_reserved()
            || context.history.running_waves().any(|other| other.replaces(node))
        {
            node.phase = Phase::Unschedulable;
        }
    }
    let nodes = settled(&nodes, context);
    // It may count on room that another wave is launching.
    let awaits_room = fleet.iter().any(|node| {
        node.phase == Phase::InFlight
            && context.history.running_waves().any(|own| own.launches(node))
    });
    let outcome = wave.drained.is_none().then(|| landed(wave, &old, &nodes, context));
    if let Some(Some(after)) = &outcome
        && let Some(policy) = resolved.map(|resolved| &resolved.settings.plan)
        && let Some(why) = Breach::of(after, policy).objection(&Breach::of(&nodes, policy))
    {
        // It was planned on the outcome of the earlier waves, which may yet take pods out of that pool or node.
        let is_first = context.history.running_waves().next().is_none_or(|own| own.id == wave.id);
        return if is_first && !awaits_room { end(Some(why)) } else { Step::Wait };
    }
    let have_room = |next: &[usize]| match &outcome {
        Some(after) if next == old => after.is_some(),
        _ => landed(wave, next, &nodes, context).is_some(),
    };
    while next.len() > 1 && !have_room(&next) {
        next.truncate(next.len() / 2);
    }
    // A spread can keep one node's pods waiting for another's to move.
    if next.len() < 2 {
        let is_movable = |at: &usize| {
            may_drain(at, allowed) && exposed_single(&fleet[*at], &spot, &singles).is_none()
        };
        next = Vec::from_iter(old.iter().copied().filter(is_movable).find(|at| have_room(&[*at])));
    }
    if !next.is_empty() {
        Step::Drain(next.into_iter().map(|at| &fleet[at]).collect())
    } else if awaits_room {
        Step::Wait
    } else if wave.crowded.is_some_and(|at| since(at, now) >= CROWDED_TIME) {
        end(Some("its pods would no longer find room"))
    } else {
        Step::Crowded
    }
}

/// `fleet` once the wave has drained the nodes at `old`. `None` if a pod would find no place.
fn landed(
    wave: &Wave,
    old: &[usize],
    fleet: &[StateNode],
    ReconcileContext { cluster, history, .. }: &ReconcileContext,
) -> Option<Vec<StateNode>> {
    if !wave.is_steered() {
        return drained(fleet, old, cluster, 0);
    }
    let mut after = fleet.to_vec();
    old.iter().for_each(|at| after[*at].phase = Phase::Deleting);
    let pods = old.iter().flat_map(|at| successors(&fleet[*at], cluster)).collect();
    let have_landed = land(&pods, &mut after, history, cluster);
    old.iter().for_each(|at| after[*at].pods.clear());
    have_landed.then_some(after)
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
