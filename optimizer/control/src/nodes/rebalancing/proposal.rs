//! Finds nodes worth replacing, and waits to see that the gain lasts.
//!
//! ```text
//! gain        = old_cost − new_cost + speed_cost × (new_work / old_work − 1)
//! moving_cost = new_cost × OVERLAP + pod_move_cost × pods
//! ```
//!
//! Work is that of the pods whose speed the objective pays for, and `speed_cost` is their share of `old_cost`.
//! Other pods are judged by the bill alone.
//!
//! A move needs `gain ≥ min_gain × old_cost` and `gain × PAYBACK ≥ moving_cost`. Pods that go to the
//! free resources of other nodes are taken to do the same work there, at no cost.

use std::sync::Arc;
use std::time::Duration;

use spotwright_core::OfferingKey;
use spotwright_core::cluster::{Order, Phase, StateNode, Topology, allowances};
use spotwright_core::fit::{Bin, may_run};
use spotwright_core::time::{Time, since};
use spotwright_optimizer::{CapacityType, Error, Objective};

use super::node_value::{NodeValue, Valuer, uses_gpus};
use super::termination::{is_moving, successors};
use crate::nodes::context::ReconcileContext;
use crate::nodes::gain::Gain;
use crate::nodes::planner::{Assignment, Planner, Pods};
use crate::nodes::policy::Rebalancing;
use crate::nodes::provisioning::{Decision, Outcome};
use crate::nodes::resolved_policy::ResolvedPolicy;
use crate::nodes::spend::kept;

/// Hours for which old and new nodes are both paid.
const OVERLAP: f64 = 5.0 / 60.0;
/// Hours within which a move must pay for itself. Neither prices nor pods can be counted on for longer.
const PAYBACK: f64 = 6.0;
/// Dollars an hour below this come from the order of a sum.
const ROUNDING: f64 = 1e-9;
/// Nodes valued in one search. A larger fleet is gone through page by page.
const MOST_VALUED: usize = 100;

/// A move that is due.
#[derive(Debug)]
pub struct Move {
    pub decision: Decision,
    pub replaces: Vec<String>,
    pub gain: Gain,
}

/// One policy's search for a move.
#[derive(Debug, Default)]
pub struct CandidateSearch {
    pub last_run: Option<Time>,
    failed_searches: usize,
    /// Nodes that have been worth replacing in every search since then.
    found: Option<(Vec<String>, Time)>,
}

impl CandidateSearch {
    /// `interrupted` ends a solve early, when pods begin to wait.
    pub fn run(
        &mut self,
        context: &ReconcileContext,
        resolved: &ResolvedPolicy,
        fleet: &[StateNode],
        order: &Order,
        allowance: usize,
        interrupted: &dyn Fn() -> bool,
    ) -> Result<Option<Move>, Error> {
        let now = context.now;
        let Some(rules) = resolved.settings.rebalancing.as_ref().filter(|_| resolved.provisions())
        else {
            *self = Self::default();
            return Ok(None);
        };
        let interval = (rules.after / 5).clamp(Duration::from_secs(1), Duration::from_mins(1));
        let unsettled =
            |node: &StateNode| node.phase == Phase::InFlight || !node.nominated.is_empty();
        if self.last_run.is_some_and(|at| since(at, now) < interval)
            || kept(resolved, fleet).any(unsettled)
            || is_moving(fleet, now)
        {
            return Ok(None);
        }
        self.last_run = Some(now);

        // A budget is no target to spend up to by replacing nodes.
        let mut resolved = resolved.clone();
        if resolved.settings.plan.objective == Objective::Work {
            Arc::make_mut(&mut resolved.settings).plan.objective = Objective::WorkPerDollar;
        }
        let planner = Planner::new(context, &resolved, fleet);
        let mut valuer = Valuer::new(&planner.market, context.cluster, &resolved.settings.plan);
        let earlier = self.found.take();
        for set in self.candidate_sets(
            &planner,
            &mut valuer,
            rules,
            fleet,
            earlier.as_ref().map(|(names, _)| &names[..]),
        ) {
            let mut evaluate = |set: &[_]| {
                let timeout = (context.timer)(resolved.settings.timeout);
                evaluate(&planner, &mut valuer, rules, fleet, set, &|| timeout() || interrupted())
            };
            let Some(whole) = evaluate(&set)? else { continue };
            let fewer = without_rebought(&set, &whole.0);
            let trimmed =
                if (1..set.len()).contains(&fewer.len()) { evaluate(&fewer)? } else { None };
            let (set, (assignment, gain)) = trimmed.map_or((set, whole), |t| (fewer, t));
            let replaces: Vec<_> = set.iter().map(|(node, _)| node.name.clone()).collect();
            let began = earlier.filter(|(names, _)| *names == replaces).map_or(now, |(_, at)| at);
            if since(began, now) < rules.after || assignment.new_nodes.len() > allowance {
                self.found = Some((replaces, began));
                return Ok(None);
            }
            let nodes = assignment.new_nodes.len();
            let order = Order { replaces: replaces.clone(), nodes, ..order.clone() };
            let decision = Decision::of(Outcome::Rebalanced, planner, assignment, &order);
            return Ok(Some(Move { decision, replaces, gain }));
        }
        self.failed_searches = self.failed_searches.wrapping_add(1);
        Ok(None)
    }

    /// The sets of nodes to try, best first: the one found earlier, or else the least efficient nodes.
    fn candidate_sets<'a>(
        &self,
        planner: &Planner,
        valuer: &mut Valuer,
        rules: &Rebalancing,
        fleet: &'a [StateNode],
        earlier: Option<&[String]>,
    ) -> Vec<Vec<(&'a StateNode, NodeValue)>> {
        let Planner { context, resolved, .. } = planner;
        let mut left = allowances(resolved.pools.iter().map(|pool| &**pool), fleet, context.now);
        let mut movable: Vec<_> = fleet
            .iter()
            .filter(|node| {
                node.pool().and_then(|pool| left.get(pool)) > Some(&0) && !node.pods.is_empty()
            })
            .filter(|node| earlier.is_none_or(|names| names.contains(&node.name)))
            .filter(|node| {
                context
                    .cluster
                    .pins(node)
                    .iter()
                    .all(|pin| *pin == spotwright_core::cluster::Pin::WHEN_EMPTY)
                    && !is_committed(node, resolved)
            })
            .collect();
        let pages = movable.len().div_ceil(MOST_VALUED).max(1);
        movable.drain(..self.failed_searches % pages * MOST_VALUED);
        movable.truncate(MOST_VALUED);

        let mut ranked: Vec<_> =
            movable.into_iter().filter_map(|node| Some((node, valuer.value(node)?))).collect();
        ranked.sort_by(|(_, a), (_, b)| a.efficiency().total_cmp(&b.efficiency()));
        // The worst node may be one that nothing can better, so each search that finds nothing starts further on.
        let start =
            if earlier.is_some() { 0 } else { self.failed_searches / pages % ranked.len().max(1) };
        ranked.rotate_left(start);

        let kind = ranked.first().map(|(node, _)| uses_gpus(node));
        ranked.retain(|(node, _)| {
            let left = node.pool().and_then(|pool| left.get_mut(pool));
            let left = left.filter(|left| **left > 0 && Some(uses_gpus(node)) == kind);
            left.map(|left| *left -= 1).is_some()
        });
        ranked.truncate(rules.max_nodes);
        let mut sizes = vec![ranked.len()];
        if earlier.is_none() {
            sizes.extend([ranked.len().div_ceil(2), 1]);
            sizes.dedup();
        }
        let set = |size| {
            let mut set = ranked.get(..size).filter(|set| !set.is_empty())?.to_vec();
            set.sort_by_key(|(node, _)| &node.name);
            Some(set)
        };
        sizes.into_iter().filter_map(set).collect()
    }
}

/// `set` less the nodes that the plan would only buy again, and that add nothing to the others' gain.
fn without_rebought<'a>(
    set: &[(&'a StateNode, NodeValue)],
    plan: &Assignment,
) -> Vec<(&'a StateNode, NodeValue)> {
    let mut rest = set.to_vec();
    for (new, _) in plan.nodes() {
        let like = Some(OfferingKey::from(new));
        if let Some(at) = rest.iter().position(|(old, _)| old.offering == like) {
            rest.remove(at);
        }
    }
    rest
}

/// A node that a commitment may cover is paid for whether it runs or not.
fn is_committed(node: &StateNode, resolved: &ResolvedPolicy) -> bool {
    let on_demand =
        node.offering.as_ref().is_some_and(|o| o.capacity_type == CapacityType::OnDemand);
    let reserved = node.labels.get(spotwright_optimizer::label::CAPACITY_TYPE);
    reserved.is_some_and(|value| value == "reserved")
        || (on_demand && !resolved.settings.plan.commitments.is_empty())
}

/// The plan for the pods of `set`, with its gain, if the move is worth making.
fn evaluate(
    planner: &Planner,
    valuer: &mut Valuer,
    rules: &Rebalancing,
    fleet: &[StateNode],
    set: &[(&StateNode, NodeValue)],
    stop: &dyn Fn() -> bool,
) -> Result<Option<(Assignment, Gain)>, Error> {
    let pods = successors(set.iter().map(|(node, _)| *node), planner.context.cluster);
    let mut rest = fleet.to_vec();
    for node in rest.iter_mut().filter(|node| set.iter().any(|(old, _)| old.name == node.name)) {
        node.phase = Phase::Deleting;
    }
    let assignment = planner.assign(&pods, &rest, stop)?;
    let plan = &assignment.plan;
    // After a storm, a new on-demand node would only be replaced again as pods return to spot.
    let stopgap = planner.spot_share.is_some()
        && plan.nodes.iter().any(|group| group.capacity_type == CapacityType::OnDemand);
    if plan.over_budget
        || stopgap
        || assignment.placed().count() < pods.len()
        || !will_schedule(&pods, &assignment, &rest, planner)
    {
        return Ok(None);
    }

    let Some(speed_gain) = speed_gain(valuer, set, &pods, &assignment) else { return Ok(None) };
    let old_cost: f64 = set.iter().map(|(_, value)| value.cost).sum();
    // What commitments cover is on the bill with or without the move.
    let committed: f64 = plan.commitments.iter().map(|commitment| commitment.new.0).sum();
    let new_cost = plan.totals.cost.0 - committed;
    let gain = old_cost - new_cost + speed_gain;
    let moving_cost = new_cost * OVERLAP + rules.pod_move_cost * pods.len() as f64;
    let pays = gain >= rules.min_gain * old_cost && gain * PAYBACK >= moving_cost;
    let work_per_dollar = (new_cost > ROUNDING).then(|| (old_cost + speed_gain) / new_cost);
    Ok(pays.then_some((assignment, Gain { saving: old_cost - new_cost, work_per_dollar })))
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
    let on_new = assignment
        .nodes()
        .map(|(group, pods)| valuer.work(&group.into(), &group.labels, pods, on_gpus));
    let new_work = on_new.sum::<Option<f64>>()?;
    let amount = |pods: &Pods| valuer.counted_amount(pods, on_gpus);
    let to_running: f64 = assignment.on_running.iter().map(|(_, pods)| amount(pods)).sum();
    let speed_cost: f64 = set.iter().map(|(_, value)| value.speed_cost).sum();
    Some(speed_cost * (new_work / old_work + to_running / amount(pods) - 1.0))
}

/// Evicted pods are made anew and cannot be steered, so the plan must hold wherever they land.
fn will_schedule(
    pods: &Pods,
    assignment: &Assignment,
    rest: &[StateNode],
    planner: &Planner,
) -> bool {
    let groups = &assignment.plan.nodes;
    let one_type = groups.windows(2).all(|pair| pair[0].instance_type == pair[1].instance_type);
    let one_preference =
        pods.windows(2).all(|pair| pair[0].shape.hardware == pair[1].shape.hardware);
    let cluster = planner.context.cluster;
    let new = assignment.nodes().map(|(group, _)| {
        let daemons = cluster.daemons().map(|daemon_set| &daemon_set.pod);
        let daemons = daemons.filter(|daemon| may_run(daemon, &group.labels, &group.taints));
        Bin::new(&group.labels, &group.taints, &group.allocatable, daemons)
    });
    let mut bins: Vec<_> = rest.iter().map(StateNode::bin).chain(new).collect();
    (one_type || one_preference) && cluster.all_fit(pods, &mut bins, Topology::Checked)
}
