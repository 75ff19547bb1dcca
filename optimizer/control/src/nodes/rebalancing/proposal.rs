//! From a set of nodes to a wave that replaces them, if one pays and its pods will land.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use itertools::Itertools;
use spotwright_core::cluster::{Exposure, LivePod, Order, Phase, StateNode};
use spotwright_core::fit::may_run;
use spotwright_optimizer::{CapacityType, Error, Millicores, NodeGroup, Policy};

use super::movable::{exposed_single, is_spot, spot_bins};
use super::places::{self, Places};
use super::replay::{drained, is_dispensable, successors};
use super::wave::{Purpose, Wave, WaveNode};
use super::worth::{Appraiser, Worth};
use crate::nodes::planner::{Assignment, Pods};
use crate::nodes::provisioning::{Decision, Outcome};

/// What is added to each pod's requests, in turn, until the scheduler's way of spreading strands none.
const HEADROOM: [f64; 6] = [0.0, 0.02, 0.04, 0.07, 0.11, 0.18];
/// Orders of arrival that must all land. A large cluster has enough gaps to forgive the order, and each replay is slow.
const REPLAYS: [u64; 2] = [4, 1];
const LARGE_CLUSTER_PODS: usize = 3000;
/// The scheduler does not place pods as planned, so a pool may exceed its share by this part of it.
const SHARE_TOLERANCE: f64 = 0.15;
/// The most that mending a safety rule may add to the cost of the nodes that it replaces.
const SAFETY_PREMIUM: f64 = 0.3;
/// The default pool share, and the requests from which it applies.
const DEFAULT_SHARE: (f64, Millicores) = (1.0 / 3.0, Millicores(16_000));

/// A wave that restarts fewer pods is preferred down to this share of another's worth.
const NEARLY: f64 = 0.8;
/// The share of a wave's pods that may go to new nodes which Karpenter would delete, since that only saves more.
const MOVED_AGAIN: f64 = 0.2;
/// Those of five waves must fit in a ConfigMap.
const MOST_PLACES: usize = 1500;

/// The nodes of the fleet at `old`, and a plan for their pods.
struct Draft {
    old: Vec<usize>,
    new: Vec<StateNode>,
    assignment: Assignment,
    worth: Worth,
}

/// A wave that is ready to begin.
#[derive(Debug)]
pub struct Proposed {
    pub wave: Wave,
    pub decision: Decision,
}

/// How far a cluster is from the safety rules.
#[derive(Debug, Clone, PartialEq)]
pub struct Breach {
    pub exposure: Exposure,
    /// The pods that the largest pool holds beyond its share and the tolerance.
    pub excess: usize,
    /// Workloads with every replica on one spot node, if the policy minds.
    pub together: usize,
    pub share: f64,
}

impl Breach {
    pub fn of(fleet: &[StateNode], policy: &Policy) -> Self {
        let exposure =
            Exposure::of(fleet.iter().map(|node| (node.offering.as_ref(), &node.pods[..])));
        let cpu = fleet
            .iter()
            .flat_map(|node| &node.pods)
            .fold(0u64, |sum, pod| sum.saturating_add(pod.shape.requests.cpu.0));
        let share = match policy.max_pool_share {
            Policy::DEFAULT_POOL_SHARE if cpu > DEFAULT_SHARE.1.0 => DEFAULT_SHARE.0,
            share => share.min(1.0),
        };
        let limit = share * exposure.pods as f64;
        let allowed = limit.ceil().max(limit * (1.0 + SHARE_TOLERANCE)) as usize;
        let excess = exposure.pools.values().max().map_or(0, |most| most.saturating_sub(allowed));
        let together =
            if policy.spread_replicas == Some(false) { 0 } else { exposure.together.len() };
        Self { exposure, excess, together, share }
    }

    /// Whether a wave for this `purpose` may lead here from `before`. The pool share matters more.
    fn is_acceptable(&self, before: &Self, purpose: Purpose) -> bool {
        match purpose {
            Purpose::Saving => self.excess <= before.excess && self.together <= before.together,
            Purpose::Safety if before.excess > 0 => self.excess < before.excess,
            Purpose::Safety => self.excess == 0 && self.together < before.together,
        }
    }
}

/// Makes the waves of one look.
pub(super) struct Proposer<'a> {
    pub appraiser: Appraiser<'a>,
    /// As it will be after the waves so far.
    pub fleet: Vec<StateNode>,
    /// Nodes that the whole plan deletes, whose room is not to be counted on.
    pub doomed: Vec<usize>,
    pub is_out_of_time: &'a dyn Fn() -> bool,
}

impl Proposer<'_> {
    /// A wave for the nodes at `old`, or for most of them. Later waves then start from its outcome.
    pub fn propose(
        &mut self,
        mut old: Vec<usize>,
        purpose: Purpose,
        id: String,
    ) -> Result<Option<Proposed>, Error> {
        let planner = self.appraiser.planner;
        let (cluster, settings) = (planner.context.cluster, &planner.resolved.settings);
        // The largest pods go first, while there is the most room.
        let largest = |node: &StateNode| {
            node.pods.iter().map(|pod| (pod.shape.requests.cpu, pod.shape.requests.memory)).max()
        };
        old.sort_by_key(|at| Reverse(largest(&self.fleet[*at])));
        let before = Breach::of(&self.fleet, &settings.plan);
        let may_steer = settings.steering && settings.hold;
        let mut share = None;
        for headroom in HEADROOM {
            let Some(mut draft) = self.draft(&old, headroom, share, &id)? else { break };
            while purpose == Purpose::Saving
                && let Some(smaller) = self.without_rebought(&draft, headroom, share, &id)?
            {
                draft = smaller;
            }
            let Draft { old: taken, new, assignment, worth } = &draft;
            self.doomed.retain(|at| !old.contains(at) || taken.contains(at));
            old.clone_from(taken);
            let is_affordable = -worth.gain.saving <= SAFETY_PREMIUM * worth.old_cost;
            if !(worth.pays || (purpose == Purpose::Safety && is_affordable)) {
                break;
            }
            let with_new = [&self.fleet[..], new].concat();
            let is_safe = |after: &Vec<StateNode>| {
                Breach::of(after, &settings.plan).is_acceptable(&before, purpose)
            };
            let replays = REPLAYS[usize::from(cluster.pods.rows.len() > LARGE_CLUSTER_PODS)];
            let unsteered = (0..replays)
                .map(|seed| drained(&with_new, &old, cluster, seed))
                .collect::<Option<Vec<_>>>()
                .filter(|_| !self.exposes_a_single(&old, &with_new) && !needs_steering(assignment));
            let (after, places) = match unsteered {
                Some(mut outcomes) if outcomes.iter().all(is_safe) => {
                    (outcomes.swap_remove(0), Places::new())
                }
                unsteered => {
                    match self.steered(&draft).filter(|(after, _)| may_steer && is_safe(after)) {
                        Some(steered) => steered,
                        None => {
                            if unsteered.is_some() || may_steer {
                                share =
                                    Some(share.unwrap_or(before.share) * (1.0 - SHARE_TOLERANCE));
                            }
                            continue;
                        }
                    }
                }
            };
            let undone =
                (self.fleet.len()..after.len()).filter(|at| is_dispensable(&after, *at, cluster));
            let moved_again: usize = undone.map(|at| after[at].pods.len().max(1)).sum();
            let tolerated = if purpose == Purpose::Saving { MOVED_AGAIN } else { 0.0 };
            if moved_again as f64 > tolerated * assignment.placed().count() as f64 {
                continue;
            }
            return Ok(self.accept(draft, after, places, purpose, id));
        }
        Ok(None)
    }

    /// Dollars an hour that a new plan for all the pods of these nodes would save.
    pub fn saving_afresh(&mut self, old: &[usize]) -> Result<f64, Error> {
        Ok(self.draft(old, 0.0, None, "afresh")?.map_or(0.0, |draft| draft.worth.gain.saving))
    }

    /// Makes the draft a wave, and `after` the fleet. `None` if a node of its cannot be claimed.
    fn accept(
        &mut self,
        Draft { old, new, assignment, worth }: Draft,
        mut after: Vec<StateNode>,
        mut places: Places,
        purpose: Purpose,
        id: String,
    ) -> Option<Proposed> {
        let planner = self.appraiser.planner;
        let replaces = old.iter().map(|at| self.fleet[*at].name.clone()).collect();
        let order = Order { plan: id.clone(), replaces, nodes: new.len(), ..Order::default() };
        let decision = Decision::of(Outcome::Rebalanced, planner, assignment, &self.fleet, &order);
        if decision.claims.len() < new.len() {
            return None;
        }
        // Later waves find the new nodes by their claims' names.
        let new = &mut after[self.fleet.len()..];
        for (node, claim) in new.iter_mut().zip(&decision.claims) {
            let own = places.remove(&std::mem::replace(&mut node.name, claim.name.clone()));
            places.extend(own.map(|own| (claim.name.clone(), own)));
        }
        let wave = Wave {
            id,
            policy: planner.resolved.policy.name.clone(),
            purpose,
            began: planner.context.now,
            old: old.iter().filter_map(|at| self.record(&self.fleet[*at])).collect(),
            new: new.iter().filter_map(|node| self.record(node)).collect(),
            places,
            pods: decision.assignment.placed().count(),
            predicted_saving: worth.gain.saving,
            work_per_dollar: worth.gain.work_per_dollar,
            drained: None,
            crowded: None,
            end: None,
        };
        self.fleet = after;
        Some(Proposed { wave, decision })
    }

    fn draft(
        &mut self,
        old: &[usize],
        headroom: f64,
        share: Option<f64>,
        id: &str,
    ) -> Result<Option<Draft>, Error> {
        if old.is_empty() || (self.is_out_of_time)() {
            return Ok(None);
        }
        let Some(assignment) = self.assign(old, headroom, share)? else { return Ok(None) };
        let groups = assignment.nodes().enumerate();
        let new: Vec<_> =
            groups.map(|(n, (group, _))| self.new_node(group, format!("{id}-{n}"))).collect();
        let worth = self.appraiser.worth(&self.fleet, old, &new, &assignment);
        Ok(worth.map(|worth| Draft { old: old.into(), new, assignment, worth }))
    }

    /// The draft without the nodes that it would only buy again, if that is nearly as good. It may be worse,
    /// since those nodes then keep the pods that they have.
    fn without_rebought(
        &mut self,
        draft: &Draft,
        headroom: f64,
        share: Option<f64>,
        id: &str,
    ) -> Result<Option<Draft>, Error> {
        let (mut old, doomed) = (draft.old.clone(), self.doomed.clone());
        for new in &draft.new {
            if let Some(at) = old.iter().position(|at| self.fleet[*at].offering == new.offering) {
                let kept = old.remove(at);
                self.doomed.retain(|at| *at != kept);
            }
        }
        if old.len() == draft.old.len() {
            return Ok(None);
        }
        let is_as_good = |smaller: &Draft| {
            !draft.worth.pays
                || (smaller.worth.pays && smaller.worth.net >= NEARLY * draft.worth.net)
        };
        let smaller = self.draft(&old, headroom, share, id)?.filter(is_as_good);
        if smaller.is_none() {
            self.doomed = doomed;
        }
        Ok(smaller)
    }

    /// The fleet with each pod where the draft plans it, and those places. `None` if they are too many to store.
    fn steered(
        &self,
        Draft { old, new, assignment, .. }: &Draft,
    ) -> Option<(Vec<StateNode>, Places)> {
        let cluster = self.appraiser.planner.context.cluster;
        let mut after = [&self.fleet[..], new].concat();
        // The draft's pods have headroom added.
        let real = old.iter().flat_map(|at| successors(&self.fleet[*at], cluster));
        let real: HashMap<_, _> = real.map(|pod| (pod.uid.clone(), pod)).collect();
        old.iter()
            .for_each(|at| (after[*at].phase, after[*at].pods) = (Phase::Deleting, Vec::new()));
        let on_new = new.iter().zip(assignment.nodes()).map(|(node, (_, pods))| (&node.name, pods));
        let mut places = Places::new();
        for (name, pods) in
            on_new.chain(assignment.on_running.iter().map(|(name, pods)| (name, pods)))
        {
            let node = after.iter_mut().find(|node| node.name == *name)?;
            node.pods.extend(pods.iter().filter_map(|pod| real.get(&pod.uid).cloned()));
            places.insert(name.clone(), places::on(node, pods));
        }
        (places.values().map(BTreeMap::len).sum::<usize>() <= MOST_PLACES)
            .then_some((after, places))
    }

    /// A plan for the pods of the nodes at `old`. `None` if it could not be a wave, whatever it saves.
    fn assign(
        &self,
        old: &[usize],
        headroom: f64,
        share: Option<f64>,
    ) -> Result<Option<Assignment>, Error> {
        let planner = self.appraiser.planner;
        let mut rest = self.fleet.clone();
        for at in &self.doomed {
            if rest[*at].phase == Phase::Initialized {
                rest[*at].phase = Phase::Unschedulable;
            }
        }
        let mut pods = Pods::new();
        for at in old {
            rest[*at].phase = Phase::Deleting;
            let own = successors(&rest[*at], planner.context.cluster);
            pods.extend(
                own.iter().map(|pod| padded(pod, headroom, self.is_off_spot(&rest[*at], pod))),
            );
        }
        let timeout = (planner.context.timer)(planner.resolved.settings.timeout);
        let stop = || timeout() || (self.is_out_of_time)();
        let tighten =
            |policy: &mut Policy| policy.max_pool_share = share.unwrap_or(policy.max_pool_share);
        let assignment = planner.assign_with(&pods, &rest, &stop, tighten)?;

        let groups = &assignment.plan.nodes;
        // After a storm, a new on-demand node would only be replaced again as pods return to spot.
        let is_stopgap = planner.spot_share.is_some()
            && groups.iter().any(|group| group.capacity_type == CapacityType::OnDemand);
        let is_sound = !(assignment.plan.over_budget || is_stopgap)
            && assignment.placed().count() == pods.len()
            && !planner.planned_nodes(&assignment).any(|(_, node)| node.would_be_replaced());
        Ok(is_sound.then_some(assignment))
    }

    /// Whether the pod is a single replica on an on-demand node.
    fn is_off_spot(&self, node: &StateNode, pod: &LivePod) -> bool {
        !is_spot(node) && self.appraiser.singles.contains(&*pod.workload)
    }

    /// Whether such a pod could land on a spot node.
    fn exposes_a_single(&self, old: &[usize], fleet: &[StateNode]) -> bool {
        let spot = spot_bins(fleet);
        old.iter().any(|at| exposed_single(&fleet[*at], &spot, self.appraiser.singles).is_some())
    }

    fn new_node(&self, group: &NodeGroup, name: String) -> StateNode {
        let daemons = self.appraiser.planner.context.cluster.daemons();
        StateNode {
            name,
            phase: Phase::Initialized,
            labels: group.labels.clone(),
            taints: group.taints.clone(),
            capacity: group.allocatable.clone(),
            allocatable: group.allocatable.clone(),
            offering: Some(group.into()),
            daemons: daemons
                .filter(|own| may_run(&own.pod, &group.labels, &group.taints))
                .cloned()
                .collect(),
            ..StateNode::default()
        }
    }

    fn record(&self, node: &StateNode) -> Option<WaveNode> {
        let planner = self.appraiser.planner;
        let price =
            planner.context.catalog.price(&node.labels, &planner.resolved.settings.plan)?.hourly.0;
        Some(WaveNode { node_claim: node.name.clone(), offering: node.offering.clone()?, price })
    }
}

/// Whether it buys several types for pods with different preferences, which the scheduler does not read.
fn needs_steering(assignment: &Assignment) -> bool {
    !assignment.plan.nodes.iter().map(|group| &group.instance_type).all_equal()
        && !assignment.placed().map(|pod| &pod.shape.hardware).all_equal()
}

/// The pod as it is planned for: larger by `headroom`, and with a rule against spot if it `stays_on_demand`.
fn padded(pod: &Arc<LivePod>, headroom: f64, stays_on_demand: bool) -> Arc<LivePod> {
    let mut requests = pod.shape.requests.clone();
    for amount in [&mut requests.cpu.0, &mut requests.memory.0] {
        *amount = (*amount as f64 * (1.0 + headroom)) as u64;
    }
    let mut padded = pod.requesting(requests);
    if stays_on_demand {
        Arc::make_mut(&mut padded.shape).keep_off_spot("a single replica stays on-demand");
    }
    Arc::new(padded)
}
