//! One solve of the whole cluster, and the waves that lead towards its plan.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use spotwright_core::cluster::{Phase, StateNode};
use spotwright_optimizer::{Error, Objective, Plan, UsdPerHour};

use super::keeper::MOST_NODES;
use super::movable::{obstacles, quiet_allowances};
use super::proposal::{Proposed, Proposer};
use super::replay::settled;
use super::safety::{Breach, pools_at_risk};
use super::wave::Purpose;
use super::worth::{Appraiser, OVERLAP, would_waste_jobs};
use crate::nodes::planner::Planner;
use crate::nodes::policy::Rebalancing;
use crate::nodes::{ReconcileContext, ResolvedPolicy, Spend};

/// The cluster drifts away from what a longer look saw.
const LONGEST_LOOK: Duration = Duration::from_secs(24);
/// The whole solve gets twice the policy's timeout for a cluster of this many pods, and more for a larger one, up to half a look.
const PODS_PER_TIMEOUT: f64 = 3000.0;
/// With a wider gap than this, the whole plan may be far from the best.
const OPEN_GAP: f64 = 0.05;
/// Waves that run at once.
const MOST_WAVES: usize = 5;
/// Where no larger wave pays, this many nodes are tried alone. Each look goes on to the next ones.
const SINGLES: usize = 4;
/// A node that is less full than this is worth a word.
const IDLE_FILL: f64 = 0.7;

#[derive(Debug, Default)]
pub struct Look {
    /// Dollars an hour for the policy's nodes under the whole plan.
    pub best_cost: f64,
    /// Independent of each other, the largest first.
    pub waves: Vec<Proposed>,
    /// The dearest first.
    pub idle: Vec<IdleNode>,
    /// The nodes that Karpenter would delete, and that the safety rules need, or that shelter pods from a pool at risk.
    pub needed: Vec<String>,
    /// Whether the cluster breaks a safety rule.
    pub is_unsafe: bool,
}

/// A node that wastes money and that no wave takes.
#[derive(Debug, Clone, PartialEq)]
pub struct IdleNode {
    pub name: String,
    /// Dollars an hour.
    pub idle_cost: f64,
    /// What the whole plan would do about it, or what keeps it.
    pub reason: String,
    /// Whether something keeps it from moving, whatever that would save.
    pub is_blocked: bool,
}

impl Look {
    /// `round` counts the looks so far, and `id` begins the ids of the waves. It may take 24 s.
    pub fn take(
        context: &ReconcileContext,
        resolved: &ResolvedPolicy,
        fleet: &[StateNode],
        round: usize,
        id: &str,
    ) -> Result<Self, Error> {
        let Some(rules) = &resolved.settings.rebalancing else { return Ok(Self::default()) };
        let (is_out_of_time, cluster) = ((context.timer)(LONGEST_LOOK), context.cluster);
        let mut resolved = resolved.clone();
        let policy = &mut Arc::make_mut(&mut resolved.settings).plan;
        policy.omits_what_ifs = true;
        // A budget is no target to spend up to by replacing nodes.
        if policy.objective == Objective::Work {
            policy.objective = Objective::WorkPerDollar;
        }
        let (fleet, singles) = (settled(fleet, context), cluster.single_replicas());
        let planner = Planner::new(context, &resolved, &fleet);
        let allowed = quiet_allowances(context, &resolved, &fleet);
        let at_once = allowed.values().copied().fold(0, usize::saturating_add);
        let appraiser = Appraiser::new(&planner, rules, &singles, &fleet, at_once);
        let mut obstacles = obstacles(context, &resolved, rules, &fleet, &singles);
        // Such a node may still move for safety, so that is no obstacle.
        let keeps_jobs = fleet
            .iter()
            .map(|node| would_waste_jobs(node, appraiser.horizon, context.now))
            .collect_vec();
        let free = (0..fleet.len()).filter(|at| obstacles[*at].is_none() && !keeps_jobs[*at]);
        let free = free.map(|at| &fleet[at].name).collect();
        let plan = solve_whole(&planner, rules, &fleet, &free, appraiser.horizon)?;

        let price = |node: &StateNode| context.price(node, &resolved.settings.plan);
        let idle_cost: Vec<_> =
            fleet.iter().map(|node| price(node) * (1.0 - node.fill())).collect();
        let by_waste: Vec<_> =
            (0..fleet.len()).sorted_by(|a, b| idle_cost[*b].total_cmp(&idle_cost[*a])).collect();
        let is_doomed = |at: &usize| plan.delete.binary_search(&fleet[*at].name).is_ok();
        let freed: f64 =
            by_waste.iter().filter(|at| is_doomed(at)).map(|at| price(&fleet[*at])).sum();
        let cost = Spend::of(&resolved, &fleet, context.catalog).total;
        let mut best_cost = (cost - freed + plan.totals.cost.0).min(cost);

        for (node, obstacle) in fleet.iter().zip(&mut obstacles) {
            if node.pool().and_then(|pool| allowed.get(pool)) == Some(&0) {
                obstacle.get_or_insert_with(|| {
                    "its NodePool's disruption budget allows nothing now".into()
                });
            }
        }
        let movable: Vec<_> =
            by_waste.iter().copied().filter(|at| obstacles[*at].is_none()).collect();
        let doomed = movable.iter().copied().filter(is_doomed).collect();
        let saving = movable.iter().copied().filter(|at| !keeps_jobs[*at]).collect_vec();
        let mut proposer = Proposer::new(appraiser, fleet.clone(), doomed, &is_out_of_time);
        // A search among running nodes can miss what a fresh start finds. One for many nodes would take too many waves.
        if plan.gap > OPEN_GAP
            && (proposer.doomed.len() + 1..=MOST_NODES.max(rules.max_nodes)).contains(&saving.len())
            && cluster.pods.rows.len() as f64 <= PODS_PER_TIMEOUT
        {
            let afresh =
                proposer.doom_more(saving.clone(), cost - best_cost, plan.totals.cost.0)?;
            best_cost = best_cost.min(cost - afresh);
        }
        let at_risk = pools_at_risk(&planner.market);
        let is_at_risk =
            |at: &usize| fleet[*at].offering.as_ref().is_some_and(|key| at_risk.contains(key));
        let threatened = movable.iter().copied().filter(is_at_risk).collect_vec();
        // Evicted pods would land on an empty node that Karpenter is about to remove, and so keep it.
        let is_about_to_go = |(node, obstacle): (&StateNode, &Option<String>)| {
            obstacle.is_some()
                && resolved.policy.covers(node)
                && node.all_pods().next().is_none()
                && cluster.pins(node).is_empty()
        };
        let awaits_removal = fleet.iter().zip(&obstacles).any(is_about_to_go);
        let waves = match leave(&mut proposer, &threatened, round, id)? {
            Some(wave) => vec![wave],
            None if awaits_removal => Vec::new(),
            None => cut(&mut proposer, &movable, &saving, round, id)?,
        };

        let is_idle = |at: &&usize| {
            let node = &fleet[**at];
            resolved.policy.covers(node)
                && node.phase != Phase::Deleting
                && (node.fill() < IDLE_FILL || is_doomed(at))
                && !waves.iter().any(|proposed| proposed.wave.replaces(node))
        };
        let idle = by_waste.iter().filter(is_idle).map(|at| {
            let unblocked = match is_doomed(at) {
                _ if keeps_jobs[*at] => {
                    "its Jobs would lose more work than a wave is likely to save"
                }
                true if awaits_removal => {
                    "its pods would land on an empty node that Karpenter is about to remove"
                }
                true => "no wave that takes it gains enough to pay for its overlap and restarts",
                false => "the best plan keeps it, for its pods' rules or the safety rules",
            };
            let (name, obstacle) = (fleet[*at].name.clone(), obstacles[*at].clone());
            IdleNode {
                name,
                idle_cost: idle_cost[*at],
                is_blocked: obstacle.is_some() || keeps_jobs[*at],
                reason: obstacle.unwrap_or(unblocked.into()),
            }
        });
        let breach = Breach::of(&fleet, &resolved.settings.plan);
        let needed = breach.needed(context, &resolved, &fleet, &at_risk);
        Ok(Self { best_cost, idle: idle.collect(), needed, is_unsafe: breach.is_any(), waves })
    }

    /// [`Self::needed`] alone, which takes no solve.
    pub fn needed(
        context: &ReconcileContext,
        resolved: &ResolvedPolicy,
        fleet: &[StateNode],
    ) -> Vec<String> {
        // Pools at risk matter only once a wave has left one.
        let has_left = context.history.waves.iter().any(|wave| wave.purpose == Purpose::Risk);
        if !has_left && fleet.len() > MOST_NODES {
            return Vec::new();
        }
        let at_risk =
            has_left.then(|| pools_at_risk(&Planner::new(context, resolved, fleet).market));
        let fleet = settled(fleet, context);
        let breach = Breach::of(&fleet, &resolved.settings.plan);
        breach.needed(context, resolved, &fleet, &at_risk.unwrap_or_default())
    }
}

/// The best plan that moves only the nodes whose names are in `free`.
fn solve_whole(
    planner: &Planner,
    rules: &Rebalancing,
    fleet: &[StateNode],
    free: &HashSet<&String>,
    horizon: f64,
) -> Result<Plan, Error> {
    let Planner { context, resolved, market, .. } = planner;
    let staying: Vec<_> =
        fleet.iter().filter(|node| node.phase != Phase::Deleting).cloned().collect();
    let mut request = context.cluster.whole(&staying, |node| free.contains(&node.name)).request;
    request.running_nodes.iter_mut().for_each(|node| node.movable = free.contains(&node.name));
    request.node_pools = resolved.pools.iter().map(|pool| pool.plan.clone()).collect();
    request.policy = resolved.settings.plan.clone();
    // Each wave is held to the budgets. The whole plan only ever lowers the bill.
    (request.policy.budget, request.policy.namespace_budgets) = Default::default();

    // With a share of the least gain on each move, the plan leaves alone the nodes that no wave would take.
    let own = staying.iter().filter(|node| resolved.policy.covers(node));
    let pods = own.map(|node| node.pods.len()).sum::<usize>().max(1) as f64;
    let pod_cost = Spend::of(resolved, fleet, context.catalog).total / pods;
    request.policy.move_cost = UsdPerHour(
        rules.pod_move_cost / horizon + (rules.min_gain / 2.0).max(OVERLAP.0 / horizon) * pod_cost,
    );
    let timeout = resolved.settings.timeout.mul_f64((pods / PODS_PER_TIMEOUT).max(1.0) * 2.0);
    spotwright_optimizer::plan(market, &request, &(context.timer)(timeout.min(LONGEST_LOOK / 2)))
}

/// A wave for the nodes in pools at risk, or for one of them.
fn leave(
    proposer: &mut Proposer,
    threatened: &[usize],
    round: usize,
    id: &str,
) -> Result<Option<Proposed>, Error> {
    let Some(first) = threatened.chunks(proposer.appraiser.rules.max_nodes.max(1)).next() else {
        return Ok(None);
    };
    match proposer.propose(first.into(), Purpose::Risk, format!("{id}0"))? {
        None if first.len() > 1 => proposer.propose(
            vec![threatened[round % threatened.len()]],
            Purpose::Risk,
            format!("{id}0"),
        ),
        found => Ok(found),
    }
}

/// Waves for the doomed nodes, for as long as the budgets let more drain at once. Failing that, one that mends
/// the safety rules, or one for a single node. `movable` has the most wasteful first, and `saving` is those of
/// them that a wave could pay for.
fn cut(
    proposer: &mut Proposer,
    movable: &[usize],
    saving: &[usize],
    round: usize,
    id: &str,
) -> Result<Vec<Proposed>, Error> {
    let (mut waves, most) = (Vec::<Proposed>::new(), proposer.appraiser.rules.max_nodes.max(1));
    let doomed = proposer.doomed.clone();
    for size in [most, doomed.len().min(most).div_ceil(2)]
        .into_iter()
        .filter(|size| *size > 1 || most == 1)
        .unique()
    {
        for set in doomed.chunks(size) {
            let draining: usize = waves.iter().map(|proposed| proposed.wave.old.len()).sum();
            if waves.len() < MOST_WAVES && draining < proposer.appraiser.at_once {
                waves.extend(proposer.propose(
                    set.into(),
                    Purpose::Saving,
                    format!("{id}{}", waves.len()),
                )?);
            }
        }
        if !waves.is_empty() {
            return Ok(waves);
        }
    }
    proposer.doomed.clear();
    let unsafe_nodes =
        Breach::of(&proposer.fleet, &proposer.appraiser.planner.resolved.settings.plan)
            .nodes(&proposer.fleet, movable)
            .into_iter()
            .map(|at| (at, Purpose::Safety));
    // The whole plan buys speed only out of savings, so a node with elastic pods may be worth a wave though it is kept.
    let has_work = |at: &usize| proposer.appraiser.valuer.counts_speed(&proposer.fleet[*at]);
    let slow = saving.iter().copied().filter(|at| !doomed.contains(at)).filter(has_work);
    let wasteful: Vec<_> =
        doomed.iter().copied().chain(slow).map(|at| (at, Purpose::Saving)).collect();
    for candidates in [Vec::from_iter(unsafe_nodes), wasteful] {
        let count = candidates.len();
        for (at, purpose) in candidates
            .into_iter()
            .cycle()
            .skip(round % count.div_ceil(SINGLES).max(1) * SINGLES)
            .take(SINGLES.min(count))
        {
            if let Some(wave) = proposer.propose(vec![at], purpose, format!("{id}0"))? {
                return Ok(vec![wave]);
            }
        }
    }
    Ok(waves)
}
