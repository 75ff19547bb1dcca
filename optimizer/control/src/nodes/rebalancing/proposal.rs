//! From a set of nodes to a wave that replaces them, if one pays and its pods will land.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use itertools::Itertools;
use spotwright_core::cluster::{LivePod, Order, Phase, StateNode};
use spotwright_optimizer::{Error, Policy};

use super::movable::{exposed_single, is_spot, spot_bins};
use super::places::{self, Places};
use super::replay::{drained, is_dispensable, successors};
use super::safety::{Breach, SHARE_TOLERANCE};
use super::wave::{Purpose, Wave, WaveNode};
use super::worth::{Appraiser, Worth};
use crate::nodes::planner::{Assignment, Pods, planned_node};
use crate::nodes::provisioning::{Decision, Outcome};

/// What is added to each pod's requests, in turn, until the scheduler's way of spreading strands none.
const HEADROOM: [f64; 6] = [0.0, 0.02, 0.04, 0.07, 0.11, 0.18];
/// Orders of arrival that must all land. A large cluster has enough gaps to forgive the order, and each replay is slow.
const REPLAYS: [u64; 2] = [4, 1];
const LARGE_CLUSTER_PODS: usize = 3000;
/// The most that mending a safety rule, or leaving a pool at risk, may add to the cost of the nodes that it replaces.
const SAFETY_PREMIUM: f64 = 0.3;

/// A wave that restarts fewer pods is preferred down to this share of another's worth.
const NEARLY: f64 = 0.95;
const FEW_NODES: usize = 8;
/// A new node that Karpenter would delete only saves more. The wave must then be worth this many times those second restarts.
const MOVED_AGAIN: f64 = 3.0;
/// Those of five waves must fit in a ConfigMap.
const MOST_PLACES: usize = 1500;

/// The nodes of the fleet at `old`, and a plan for their pods.
struct Draft {
    old: Vec<usize>,
    new: Vec<StateNode>,
    assignment: Assignment,
    worth: Worth,
}

/// Why a draft cannot be a wave as it is.
#[derive(PartialEq)]
enum Miss {
    /// A pod would find no room.
    Stranded,
    /// The pods would land against the safety rules.
    Unsafe,
}

/// A wave that is ready to begin.
#[derive(Debug)]
pub struct Proposed {
    pub wave: Wave,
    pub decision: Decision,
    /// Dollars an hour, with speed at its worth.
    pub gain: f64,
    /// Dollars, for its overlap and restarts.
    pub moving_cost: f64,
}

/// Makes the waves of one look.
pub(super) struct Proposer<'a> {
    pub appraiser: Appraiser<'a>,
    /// As it will be after the waves so far.
    pub fleet: Vec<StateNode>,
    /// Nodes that the whole plan deletes, whose room is not to be counted on.
    pub doomed: Vec<usize>,
    is_out_of_time: &'a dyn Fn() -> bool,
    /// A draft with no headroom that is worth taking up again.
    spare: Option<Draft>,
}

impl<'a> Proposer<'a> {
    pub fn new(
        appraiser: Appraiser<'a>,
        fleet: Vec<StateNode>,
        doomed: Vec<usize>,
        is_out_of_time: &'a dyn Fn() -> bool,
    ) -> Self {
        Self { appraiser, fleet, doomed, is_out_of_time, spare: None }
    }

    /// A wave for the nodes at `old`, or for most of them. Later waves then start from its outcome.
    pub fn propose(
        &mut self,
        mut old: Vec<usize>,
        purpose: Purpose,
        id: String,
    ) -> Result<Option<Proposed>, Error> {
        let settings = &self.appraiser.planner.resolved.settings;
        self.order_for_draining(&mut old);
        let before = Breach::of(&self.fleet, &settings.plan);
        let mut share = None;
        for headroom in HEADROOM {
            let Some(mut draft) = self.draft(&old, headroom, share)? else { break };
            while purpose == Purpose::Saving
                && let Some(smaller) = self.smaller(&draft, headroom, share)?
            {
                draft = smaller;
            }
            let Draft { old: taken, worth, .. } = &draft;
            self.doomed.retain(|at| !old.contains(at) || taken.contains(at));
            old.clone_from(taken);
            let is_affordable = -worth.gain.saving <= SAFETY_PREMIUM * worth.old_cost;
            let is_worth_it = match purpose {
                Purpose::Saving => worth.pays,
                Purpose::Safety | Purpose::Risk => worth.pays || is_affordable,
            };
            if !is_worth_it {
                break;
            }
            let is_safe = |after: &[StateNode]| {
                Breach::of(after, &settings.plan).is_acceptable(&before, purpose)
            };
            let (after, places) = match self.landing(&draft, is_safe) {
                Ok(landed) => landed,
                Err(miss) => {
                    if miss == Miss::Unsafe {
                        share = Some(share.unwrap_or(before.share) * (1.0 - SHARE_TOLERANCE));
                    }
                    continue;
                }
            };
            let moved_again = self.moved_again(&after);
            let second_restarts = moved_again as f64 * self.appraiser.rules.pod_move_cost;
            if moved_again > 0
                && (purpose == Purpose::Safety || worth.net < MOVED_AGAIN * second_restarts)
            {
                continue;
            }
            return Ok(self.accept(draft, after, places, purpose, id));
        }
        Ok(None)
    }

    /// Dooms all of `more` if a new plan for their pods is worth more than the whole plan, which has this `saving`
    /// and `new_cost`. Returns the dollars an hour that the new plan would save.
    pub fn doom_more(
        &mut self,
        mut more: Vec<usize>,
        saving: f64,
        new_cost: f64,
    ) -> Result<f64, Error> {
        self.order_for_draining(&mut more);
        let Some(draft) = self.draft(&more, 0.0, None)? else { return Ok(0.0) };
        let net = saving * self.appraiser.horizon
            - self.appraiser.moving_cost(new_cost, &self.fleet, &self.doomed);
        let afresh = draft.worth.gain.saving;
        if draft.worth.pays && draft.worth.net > net {
            (self.doomed, self.spare) = (more, Some(draft));
        }
        Ok(afresh)
    }

    /// The largest pods go first, while there is the most room.
    fn order_for_draining(&self, old: &mut [usize]) {
        let largest = |node: &StateNode| {
            node.pods.iter().map(|pod| (pod.shape.requests.cpu, pod.shape.requests.memory)).max()
        };
        old.sort_by_cached_key(|at| (Reverse(largest(&self.fleet[*at])), *at));
    }

    /// Where the pods of a draft would land: as kube-scheduler puts them, or else steered.
    fn landing(
        &self,
        draft: &Draft,
        is_safe: impl Fn(&[StateNode]) -> bool,
    ) -> Result<(Vec<StateNode>, Places), Miss> {
        let (Draft { old, new, assignment, .. }, planner) = (draft, self.appraiser.planner);
        let (cluster, settings) = (planner.context.cluster, &planner.resolved.settings);
        let with_new = [&self.fleet[..], new].concat();
        let replays = REPLAYS[usize::from(cluster.pods.rows.len() > LARGE_CLUSTER_PODS)];
        let mut miss = Miss::Stranded;
        if !self.exposes_a_single(old, &with_new)
            && !needs_steering(assignment)
            && let Some(mut outcomes) = (0..replays)
                .map(|seed| drained(&with_new, old, cluster, seed))
                .collect::<Option<Vec<_>>>()
        {
            if outcomes.iter().all(|after| is_safe(after)) {
                return Ok((outcomes.swap_remove(0), Places::new()));
            }
            miss = Miss::Unsafe;
        }
        let steered = (settings.steering && settings.hold)
            .then(|| self.steered(draft))
            .flatten()
            .ok_or(miss)?;
        if is_safe(&steered.0) { Ok(steered) } else { Err(Miss::Unsafe) }
    }

    /// The pods on new nodes of `after` that Karpenter would delete. It comes to doomed nodes first, so their room does not count.
    fn moved_again(&self, after: &[StateNode]) -> usize {
        let planner = self.appraiser.planner;
        let (cluster, policy) = (planner.context.cluster, &planner.resolved.settings.plan);
        let (after, breach) = (self.without_doomed_room(after), Breach::of(after, policy));
        let is_undone = |at: &usize| {
            is_dispensable(&after, *at, cluster) && !breach.needs(&after, *at, cluster, policy)
        };
        (self.fleet.len()..after.len())
            .filter(is_undone)
            .map(|at| after[at].pods.len().max(1))
            .sum()
    }

    fn without_doomed_room(&self, fleet: &[StateNode]) -> Vec<StateNode> {
        let mut fleet = fleet.to_vec();
        for at in &self.doomed {
            if fleet[*at].phase == Phase::Initialized {
                fleet[*at].phase = Phase::Unschedulable;
            }
        }
        fleet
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
        let mut wave = Wave {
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
        // Steered pods find their room in any order, so the overlap can be as cheap as may be.
        if wave.is_steered() {
            wave.old.sort_by(|a, b| b.price.total_cmp(&a.price));
        }
        self.fleet = after;
        Some(Proposed { wave, decision, gain: worth.hourly, moving_cost: worth.moving_cost })
    }

    fn draft(
        &mut self,
        old: &[usize],
        headroom: f64,
        share: Option<f64>,
    ) -> Result<Option<Draft>, Error> {
        if let Some(draft) = self.spare.take().filter(|draft| draft.old == old) {
            return Ok(Some(draft));
        } else if old.is_empty() || (self.is_out_of_time)() {
            return Ok(None);
        }
        let Some(assignment) = self.assign(old, headroom, share)? else { return Ok(None) };
        let (groups, cluster) =
            (assignment.nodes().enumerate(), self.appraiser.planner.context.cluster);
        let new: Vec<_> = groups
            .map(|(n, (group, _))| StateNode {
                name: format!("new node {n}"),
                ..planned_node(group, cluster)
            })
            .collect();
        let worth = self.appraiser.worth(&self.fleet, old, &new, &assignment);
        Ok(worth.map(|worth| Draft { old: old.into(), new, assignment, worth }))
    }

    /// A draft that restarts fewer pods and is nearly as good: without the nodes that this one would only buy again,
    /// or else without the node that wastes the least for each of its pods.
    fn smaller(
        &mut self,
        draft: &Draft,
        headroom: f64,
        share: Option<f64>,
    ) -> Result<Option<Draft>, Error> {
        let mut not_rebought = draft.old.clone();
        for new in &draft.new {
            let like = not_rebought.iter().position(|at| self.fleet[*at].offering == new.offering);
            like.map(|at| not_rebought.remove(at));
        }
        let waste = |at: &usize| {
            let node = &self.fleet[*at];
            self.record(node).map_or(0.0, |own| own.price) * (1.0 - node.fill())
                / node.pods.len().max(1) as f64
        };
        let best = draft.old.iter().copied().min_by(|a, b| waste(a).total_cmp(&waste(b)));
        let but_best = Vec::from_iter(draft.old.iter().copied().filter(|at| Some(*at) != best));
        let is_as_good = |smaller: &Draft| {
            !draft.worth.pays
                || (smaller.worth.pays && smaller.worth.net >= NEARLY * draft.worth.net)
        };
        // In a wave of many nodes one more or less changes little, and each try is a solve.
        let tries = [
            Some(not_rebought),
            (draft.worth.pays && draft.old.len() <= FEW_NODES).then_some(but_best),
        ];
        for old in tries.into_iter().flatten().filter(|old| old.len() < draft.old.len()).dedup() {
            let doomed = self.doomed.clone();
            self.doomed.retain(|at| old.contains(at) || !draft.old.contains(at));
            match self.draft(&old, headroom, share)?.filter(is_as_good) {
                None => self.doomed = doomed,
                found => return Ok(found),
            }
        }
        Ok(None)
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
        let mut rest = self.without_doomed_room(&self.fleet);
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
        Ok(planner.is_sound(&assignment, pods.len()).then_some(assignment))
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
pub(super) fn padded(pod: &Arc<LivePod>, headroom: f64, stays_on_demand: bool) -> Arc<LivePod> {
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
