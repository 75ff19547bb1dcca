//! Finds nodes worth replacing, and waits to see that the gain lasts.
//!
//! ```text
//! gain        = old_cost × new_work / old_work − new_cost
//! moving_cost = new_cost × OVERLAP + pod_move_cost × pods
//! ```
//!
//! A move needs `gain ≥ min_gain × old_cost` and `gain × PAYBACK ≥ moving_cost`. Pods that go to the
//! free room of other nodes are taken to do the same work there, at no cost.

use std::sync::Arc;
use std::time::Duration;

use spotwright_core::OfferingKey;
use spotwright_core::cluster::{LivePod, Machine, Order, Phase, Topology, allowances, is_movable};
use spotwright_core::fit::{Bin, may_run};
use spotwright_core::time::{Time, since};
use spotwright_optimizer::{CapacityType, Error, Objective};

use super::node_value::{Appraiser, Worth};
use super::termination::{is_moving, successors};
use crate::nodes::context::Scene;
use crate::nodes::gain::Gain;
use crate::nodes::planner::{Assignment, Planner, Pods};
use crate::nodes::policy::Rebalancing;
use crate::nodes::provisioning::{Decision, Outcome};
use crate::nodes::resolved_policy::Standing;
use crate::nodes::spend::kept;

/// Hours for which old and new nodes are both paid.
const OVERLAP: f64 = 5.0 / 60.0;
/// Hours within which a move must pay for itself. Neither prices nor pods can be counted on for longer.
const PAYBACK: f64 = 6.0;
/// Nodes appraised in one look. A larger fleet is gone through in turns.
const MOST_APPRAISED: usize = 100;

/// A move that is due.
#[derive(Debug)]
pub struct Move {
    pub decision: Decision,
    pub replaces: Vec<String>,
    pub gain: Gain,
}

/// One policy's search for a move.
#[derive(Debug, Default)]
pub struct Prospect {
    pub looked: Option<Time>,
    turn: usize,
    /// Nodes that have been worth replacing at every look since then.
    found: Option<(Vec<String>, Time)>,
}

impl Prospect {
    /// `interrupted` ends a solve early, when pods begin to wait.
    pub fn look(
        &mut self,
        scene: &Scene,
        standing: &Standing,
        fleet: &[Machine],
        order: &Order,
        allowance: usize,
        interrupted: &dyn Fn() -> bool,
    ) -> Result<Option<Move>, Error> {
        let now = scene.now;
        let Some(rules) = standing.settings.rebalancing.as_ref().filter(|_| standing.provisions())
        else {
            *self = Self::default();
            return Ok(None);
        };
        let interval = (rules.after / 5).clamp(Duration::from_secs(1), Duration::from_mins(1));
        let unsettled = |m: &Machine| m.phase == Phase::Coming || !m.seated.is_empty();
        if self.looked.is_some_and(|at| since(at, now) < interval)
            || kept(standing, fleet).any(unsettled)
            || is_moving(fleet, now)
        {
            return Ok(None);
        }
        self.looked = Some(now);

        // A budget is no target to spend up to by replacing nodes.
        let mut standing = standing.clone();
        if standing.settings.plan.objective == Objective::Work {
            Arc::make_mut(&mut standing.settings).plan.objective = Objective::WorkPerDollar;
        }
        let planner = Planner::new(scene, &standing, fleet);
        let earlier = self.found.take();
        for set in self.sets(&planner, rules, fleet, earlier.as_ref().map(|(names, _)| &names[..]))
        {
            let weigh = |set: &[_]| {
                let timeout = (scene.timer)(standing.settings.timeout);
                weigh(&planner, rules, fleet, set, &|| timeout() || interrupted())
            };
            let Some(whole) = weigh(&set)? else { continue };
            let fewer = without_their_likes(&set, &whole.0);
            let trimmed = if (1..set.len()).contains(&fewer.len()) { weigh(&fewer)? } else { None };
            let (set, (assignment, gain)) = trimmed.map_or((set, whole), |t| (fewer, t));
            let replaces: Vec<_> = set.iter().map(|(machine, _)| machine.name.clone()).collect();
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
        self.turn = self.turn.wrapping_add(1);
        Ok(None)
    }

    /// The sets of nodes to try, best first: the one found earlier, or else the least efficient nodes.
    fn sets<'a>(
        &self,
        planner: &Planner,
        rules: &Rebalancing,
        fleet: &'a [Machine],
        earlier: Option<&[String]>,
    ) -> Vec<Vec<(&'a Machine, Worth)>> {
        let Planner { scene, standing, .. } = planner;
        let mut left = allowances(standing.pools.iter().map(|pool| &**pool), fleet, scene.now);
        let mut movable: Vec<_> = fleet
            .iter()
            .filter(|m| m.pool().and_then(|pool| left.get(pool)) > Some(&0) && !m.pods.is_empty())
            .filter(|m| earlier.is_none_or(|names| names.contains(&m.name)))
            .filter(|m| is_movable(m, scene.cache) && !is_committed(m, standing))
            .collect();
        let pages = movable.len().div_ceil(MOST_APPRAISED).max(1);
        movable.drain(..self.turn % pages * MOST_APPRAISED);
        movable.truncate(MOST_APPRAISED);

        let mut appraiser = Appraiser::new(&planner.market, &standing.settings.plan);
        let mut ranked: Vec<_> = movable
            .into_iter()
            .filter_map(|m| Some((m, appraiser.worth(m, scene.cache)?)))
            .collect();
        ranked.sort_by(|(_, a), (_, b)| (a.work / a.cost).total_cmp(&(b.work / b.cost)));
        // The worst node may be one that nothing can better, so each fruitless look starts further on.
        let start = if earlier.is_some() { 0 } else { self.turn / pages % ranked.len().max(1) };
        ranked.rotate_left(start);

        let kind = ranked.first().map(|(machine, _)| uses_gpus(machine));
        ranked.retain(|(machine, _)| {
            let left = machine.pool().and_then(|pool| left.get_mut(pool));
            let left = left.filter(|left| **left > 0 && Some(uses_gpus(machine)) == kind);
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
            set.sort_by_key(|(machine, _)| &machine.name);
            Some(set)
        };
        sizes.into_iter().filter_map(set).collect()
    }
}

/// `set` less the nodes that the plan would only buy again, which ride on the others' gain.
fn without_their_likes<'a>(
    set: &[(&'a Machine, Worth)],
    plan: &Assignment,
) -> Vec<(&'a Machine, Worth)> {
    let mut rest = set.to_vec();
    for (new, _) in plan.nodes() {
        let like = Some(OfferingKey::from(new));
        if let Some(at) = rest.iter().position(|(old, _)| old.offering == like) {
            rest.remove(at);
        }
    }
    rest
}

fn uses_gpus(machine: &Machine) -> bool {
    machine.pods.iter().any(|pod| pod.shape.requests.gpus() > 0)
}

/// A node that a commitment may cover is paid for whether it runs or not.
fn is_committed(machine: &Machine, standing: &Standing) -> bool {
    let on_demand =
        machine.offering.as_ref().is_some_and(|o| o.capacity_type == CapacityType::OnDemand);
    let reserved = machine.labels.get(spotwright_optimizer::label::CAPACITY_TYPE);
    reserved.is_some_and(|value| value == "reserved")
        || (on_demand && !standing.settings.plan.commitments.is_empty())
}

/// The plan for the pods of `set`, with its gain, if the move is worth making.
fn weigh(
    planner: &Planner,
    rules: &Rebalancing,
    fleet: &[Machine],
    set: &[(&Machine, Worth)],
    stop: &dyn Fn() -> bool,
) -> Result<Option<(Assignment, Gain)>, Error> {
    let pods = successors(set.iter().map(|(machine, _)| *machine), planner.scene.cache);
    let mut rest = fleet.to_vec();
    for machine in rest.iter_mut().filter(|m| set.iter().any(|(old, _)| old.name == m.name)) {
        machine.phase = Phase::Leaving;
    }
    let assignment = planner.assign(&pods, &rest, stop)?;
    let plan = &assignment.plan;
    // After a storm, a new on-demand node would only be replaced again as pods return to spot.
    let stopgap = planner.spot_share.is_some()
        && plan.nodes.iter().any(|group| group.capacity_type == CapacityType::OnDemand);
    if plan.over_budget
        || stopgap
        || assignment.placed().count() < pods.len()
        || !will_land(&pods, &assignment, &rest, planner)
    {
        return Ok(None);
    }

    let old = set.iter().fold(Worth::default(), |sum, (_, worth)| Worth {
        cost: sum.cost + worth.cost,
        work: sum.work + worth.work,
    });
    let new = Worth::of(plan);
    let cpu = |pod: &Arc<LivePod>| pod.shape.requests.cpu.vcpus().max(0.001);
    let to_running = assignment.on_running.iter().flat_map(|(_, pods)| pods);
    let share_to_running = to_running.map(cpu).sum::<f64>() / pods.iter().map(cpu).sum::<f64>();
    let work_ratio = match plan.objective {
        Objective::Cost => 1.0,
        _ => new.work / old.work + share_to_running,
    };
    let gain = old.cost * work_ratio - new.cost;
    let moving_cost = new.cost * OVERLAP + rules.pod_move_cost * pods.len() as f64;
    let pays = gain >= rules.min_gain * old.cost && gain * PAYBACK >= moving_cost;
    let work_per_dollar = (new.cost > 0.0).then(|| work_ratio * old.cost / new.cost);
    Ok(pays.then_some((assignment, Gain { saving: old.cost - new.cost, work_per_dollar })))
}

/// Evicted pods are made anew and cannot be steered, so the plan must hold wherever they land.
fn will_land(pods: &Pods, assignment: &Assignment, rest: &[Machine], planner: &Planner) -> bool {
    let groups = &assignment.plan.nodes;
    let one_type = groups.windows(2).all(|pair| pair[0].instance_type == pair[1].instance_type);
    let one_taste = pods.windows(2).all(|pair| pair[0].shape.hardware == pair[1].shape.hardware);
    let cache = planner.scene.cache;
    let new = assignment.nodes().map(|(group, _)| {
        let daemons = cache.daemons().map(|daemon_set| &daemon_set.pod);
        let daemons = daemons.filter(|daemon| may_run(daemon, &group.labels, &group.taints));
        Bin::new(&group.labels, &group.taints, &group.allocatable, daemons)
    });
    let mut bins: Vec<_> = rest.iter().map(Machine::bin).chain(new).collect();
    (one_type || one_taste)
        && cache.first_fit(pods, &mut bins, Topology::Checked).iter().all(|(_, bin)| bin.is_some())
}
