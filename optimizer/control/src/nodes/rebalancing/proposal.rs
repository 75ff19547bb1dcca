//! From a set of nodes to a wave that replaces them, if one pays and its pods will land.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use spotwright_core::OfferingKey;
use spotwright_core::cluster::{Exposure, LivePod, Order, Phase, StateNode};
use spotwright_core::fit::may_run;
use spotwright_optimizer::{CapacityType, Error, Millicores, NodeGroup, Policy};

use super::movable::is_spot;
use super::replay::{drained, is_dispensable, successors};
use super::wave::{Purpose, Wave, WaveNode};
use super::worth::Appraiser;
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

/// A wave that is ready to begin.
#[derive(Debug)]
pub struct Proposed {
    pub wave: Wave,
    pub decision: Decision,
}

/// How far a cluster is from the safety rules.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Breach {
    pub exposure: Exposure,
    /// The pods that the largest pool holds beyond its share and the tolerance.
    pub excess: usize,
    /// Workloads with every replica on one spot node, if the policy minds.
    pub together: usize,
    share: f64,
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
            Purpose::Saving => self.excess <= before.excess,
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
        let (mut levels, mut share) = (HEADROOM.into_iter().peekable(), None);
        while let Some(&headroom) =
            levels.peek().filter(|_| !old.is_empty() && !(self.is_out_of_time)())
        {
            let Some(assignment) = self.assign(&old, headroom, share, settings.timeout / 2)? else {
                break;
            };
            if purpose == Purpose::Saving && self.drop_rebought(&mut old, &assignment) {
                continue;
            }
            levels.next();
            let new: Vec<_> = assignment
                .nodes()
                .enumerate()
                .map(|(n, (group, _))| self.new_node(group, format!("{id}-{n}")))
                .collect();
            let Some(worth) = self.appraiser.worth(&self.fleet, &old, &new, &assignment) else {
                break;
            };
            let is_affordable = -worth.gain.saving <= SAFETY_PREMIUM * worth.old_cost;
            if !(worth.pays || (purpose == Purpose::Safety && is_affordable)) {
                break;
            }
            let with_new = [&self.fleet[..], &new].concat();
            let replays = REPLAYS[usize::from(cluster.pods.rows.len() > LARGE_CLUSTER_PODS)];
            let outcomes = (0..replays)
                .map(|seed| drained(&with_new, &old, cluster, seed))
                .collect::<Option<Vec<_>>>();
            let Some(mut outcomes) = outcomes.filter(|_| !self.exposes_a_single(&old, &with_new))
            else {
                continue;
            };
            if !outcomes
                .iter()
                .all(|after| Breach::of(after, &settings.plan).is_acceptable(&before, purpose))
            {
                share = Some(share.unwrap_or(before.share) * (1.0 - SHARE_TOLERANCE));
                continue;
            }
            let after = outcomes.swap_remove(0);
            if (self.fleet.len()..after.len()).any(|at| is_dispensable(&after, at, cluster)) {
                continue;
            }
            let replaces = old.iter().map(|at| self.fleet[*at].name.clone()).collect();
            let order = Order { plan: id.clone(), replaces, nodes: new.len(), ..Order::default() };
            let decision =
                Decision::of(Outcome::Rebalanced, planner, assignment, &self.fleet, &order);
            if decision.claims.len() < new.len() {
                break;
            }
            let names = decision.claims.iter().map(|claim| &claim.name);
            let wave = Wave {
                id,
                policy: planner.resolved.policy.name.clone(),
                purpose,
                began: planner.context.now,
                old: old
                    .iter()
                    .filter_map(|at| self.record(&self.fleet[*at], &self.fleet[*at].name))
                    .collect(),
                new: new
                    .iter()
                    .zip(names)
                    .filter_map(|(node, name)| self.record(node, name))
                    .collect(),
                pods: decision.assignment.placed().count(),
                predicted_saving: worth.gain.saving,
                work_per_dollar: worth.gain.work_per_dollar,
                drained: None,
                end: None,
            };
            self.fleet = after;
            return Ok(Some(Proposed { wave, decision }));
        }
        Ok(None)
    }

    /// A plan for the pods of the nodes at `old`. `None` if it could not be a wave, whatever it saves.
    fn assign(
        &self,
        old: &[usize],
        headroom: f64,
        share: Option<f64>,
        timeout: Duration,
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
        let timeout = (planner.context.timer)(timeout);
        let stop = || timeout() || (self.is_out_of_time)();
        let tighten =
            |policy: &mut Policy| policy.max_pool_share = share.unwrap_or(policy.max_pool_share);
        let assignment = planner.assign_with(&pods, &rest, &stop, tighten)?;

        let groups = &assignment.plan.nodes;
        // After a storm, a new on-demand node would only be replaced again as pods return to spot.
        let is_stopgap = planner.spot_share.is_some()
            && groups.iter().any(|group| group.capacity_type == CapacityType::OnDemand);
        // No evicted pod can be led to the type that was bought for its preference.
        let needs_steering =
            !groups.windows(2).all(|pair| pair[0].instance_type == pair[1].instance_type)
                && !pods.windows(2).all(|pair| pair[0].shape.hardware == pair[1].shape.hardware);
        let is_sound = !(assignment.plan.over_budget || is_stopgap || needs_steering)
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
        let singles = old
            .iter()
            .flat_map(|at| fleet[*at].pods.iter().filter(|pod| self.is_off_spot(&fleet[*at], pod)));
        singles
            .into_iter()
            .any(|pod| fleet.iter().any(|node| is_spot(node) && node.bin().admits(&pod.shape)))
    }

    /// Takes out of `old` the nodes that the plan would only buy again. Says whether there were any.
    fn drop_rebought(&mut self, old: &mut Vec<usize>, plan: &Assignment) -> bool {
        let count = old.len();
        for (new, _) in plan.nodes() {
            let like = Some(OfferingKey::from(new));
            if let Some(at) = old.iter().position(|at| self.fleet[*at].offering == like) {
                let kept = old.remove(at);
                self.doomed.retain(|at| *at != kept);
            }
        }
        old.len() < count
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

    fn record(&self, node: &StateNode, node_claim: &str) -> Option<WaveNode> {
        let planner = self.appraiser.planner;
        let price =
            planner.context.catalog.price(&node.labels, &planner.resolved.settings.plan)?.hourly.0;
        Some(WaveNode { node_claim: node_claim.into(), offering: node.offering.clone()?, price })
    }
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
