//! A model of Karpenter's consolidation, after `pkg/controllers/disruption` of its v1.15.
//!
//! It makes one move at a time: it deletes the empty nodes, or else replaces as many nodes as it can by at most one,
//! or else tries each node alone. Nodes go in order of price over pods.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::slice;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use spotwright_control::nodes::Pods;
use spotwright_core::cluster::{LivePod, Phase, StateNode, Topology, allowances};
use spotwright_core::fit::{Bin, FreeResources, may_run};
use spotwright_core::time::{Time, since};
use spotwright_optimizer::CapacityType;

use super::cloud::Offer;
use super::cluster::Cluster;

/// A pass that found nothing is made again no sooner, which only saves the simulation's time.
const PAUSE: Duration = Duration::from_mins(1);
/// For the same reason, a node whose move was worked out in vain rests for this long while it has the same pods.
const REST: Duration = Duration::from_mins(5);
/// Karpenter's limit for one move.
const MOST_TOGETHER: usize = 100;
/// About what its three minutes allow for single nodes.
const MOST_SINGLES: usize = 200;
/// One spot node is replaced by another only if this many types are cheaper.
const SPOT_TYPES: usize = 15;
/// Under `Balanced`, a move's share of the bill saved must be this much of its share of the pods.
const BALANCE: f64 = 0.5;

/// Nodes to delete, by name.
struct Move {
    old: Vec<String>,
    /// The offer that takes the pods for which no other node has room.
    replacement: Option<usize>,
}

pub(super) struct Consolidation {
    is_balanced: bool,
    /// The nodes that each booting node replaces.
    replacing: BTreeMap<String, Vec<String>>,
    /// Found in the last tick. It is made if it still holds.
    validating: Option<Vec<String>>,
    /// The state in which the last pass found nothing, and when.
    idle: (u64, Time),
    resting: HashMap<String, (usize, Time)>,
}

impl Consolidation {
    pub fn new(is_balanced: bool) -> Self {
        Self {
            is_balanced,
            replacing: BTreeMap::new(),
            validating: None,
            idle: (0, Time::MIN_UTC),
            resting: HashMap::new(),
        }
    }

    pub fn run(&mut self, cluster: &mut Cluster) {
        self.finish_replacements(cluster);
        let is_due = cluster.changes != self.idle.0 && since(self.idle.1, cluster.now) >= PAUSE;
        let is_waiting = cluster
            .snapshot
            .node_pools
            .iter()
            .any(|pool| pool.consolidate_after.is_some_and(|wait| !wait.is_zero()));
        if !(self.validating.is_some()
            || is_due
            || (is_waiting && since(self.idle.1, cluster.now) >= REST))
        {
            return;
        }
        if let Some(names) = self.validating.take() {
            let pass = Pass::new(cluster, self.is_balanced);
            let old = pass
                .candidates
                .iter()
                .copied()
                .filter(|at| names.contains(&cluster.fleet[*at].name));
            let old = pass.movable(old);
            if let Some(found) = pass.try_move(&old).ok().filter(|_| old.len() == names.len()) {
                self.make(found, cluster);
            }
        }
        self.resting.retain(|_, (_, at)| since(*at, cluster.now) < REST);
        let pass = Pass::new(cluster, self.is_balanced);
        self.validating = pass.find(&mut self.resting).map(|found| found.old);
        if self.validating.is_none() && !pass.is_short_of_budget() {
            self.idle = (cluster.changes, cluster.now);
        }
    }

    fn make(&mut self, Move { old, replacement }: Move, cluster: &mut Cluster) {
        let Some(offer) = replacement else {
            return old.iter().for_each(|name| cluster.delete(name));
        };
        set_phase(cluster, &old, Phase::Unschedulable);
        self.replacing.insert(cluster.launch(offer, None), old);
    }

    fn finish_replacements(&mut self, cluster: &mut Cluster) {
        self.replacing.retain(|new, old| {
            let phase = cluster.position(new).map(|at| cluster.fleet[at].phase);
            match phase {
                Some(Phase::InFlight) => return true,
                Some(Phase::Initialized) => old.iter().for_each(|name| cluster.delete(name)),
                _ => set_phase(cluster, old, Phase::Initialized),
            }
            false
        });
    }
}

fn set_phase(cluster: &mut Cluster, names: &[String], phase: Phase) {
    let nodes = cluster.fleet.iter_mut().filter(|node| names.contains(&node.name));
    nodes.filter(|node| node.phase != Phase::Deleting).for_each(|node| node.phase = phase);
}

/// Why there is no move.
#[derive(PartialEq)]
enum NoMove {
    Plainly,
    /// After work that is not worth repeating at once.
    OnCloserLook,
}

/// One search for a move.
struct Pass<'a> {
    cluster: &'a Cluster<'a>,
    is_balanced: bool,
    /// The nodes that may be disrupted unless they are pinned, the best first.
    candidates: Vec<usize>,
    allowed: BTreeMap<&'a str, usize>,
    free: Vec<FreeResources>,
    /// No spot node that costs this or less has enough cheaper types to be replaced alone.
    least_replaced: f64,
    bins: OnceCell<Vec<Bin<'a>>>,
    /// Under `Balanced`, each NodePool's bill over the disruption of all its nodes.
    cost_per_pod: HashMap<Option<&'a str>, f64>,
}

/// As Karpenter counts it: one for the node, and one for each pod.
fn disruption(node: &StateNode) -> f64 {
    1.0 + node.pods.len() as f64
}

impl<'a> Pass<'a> {
    fn new(cluster: &'a Cluster<'a>, is_balanced: bool) -> Self {
        let Cluster { snapshot, fleet, machines, now, .. } = cluster;
        // Both are in order of name.
        let prices = Vec::from_iter(machines.values().map(|machine| machine.price));
        let is_candidate = |node: &StateNode| {
            let wait =
                node.pool().and_then(|name| snapshot.node_pools.get(name)?.consolidate_after);
            let last =
                node.claim.as_ref().and_then(|claim| claim.last_pod_event.or(claim.initialized));
            // A new node is nominated for the pods that wait, and so is kept for a moment.
            let is_new = node.is_arriving(*now) && node.pods.is_empty();
            last.zip(wait).is_some_and(|(last, wait)| since(last, *now) >= wait)
                && !is_new
                && !node.guards.iter().any(|guard| guard.do_not_disrupt)
                && node.phase == Phase::Initialized
        };
        let ratio = |at: &usize| prices[*at] / disruption(&fleet[*at]);
        let candidates = fleet
            .iter()
            .positions(is_candidate)
            .filter(|at| prices[*at] > 0.0)
            .sorted_by_cached_key(|at| Reverse(ratio(at).to_bits()));
        let spot = cluster
            .cloud
            .offers
            .iter()
            .filter(|offer| offer.key.capacity_type == CapacityType::Spot);
        let mut types = spot.unique_by(|offer| &offer.key.instance_type);
        let least_replaced = types.nth(SPOT_TYPES - 1).map_or(f64::INFINITY, |offer| offer.price);
        let mut by_pool = HashMap::<_, (f64, f64)>::new();
        for (node, price) in fleet.iter().zip(&prices).filter(|_| is_balanced) {
            let sums = by_pool.entry(node.pool()).or_default();
            *sums = (sums.0 + price, sums.1 + disruption(node));
        }
        Self {
            cluster,
            is_balanced,
            candidates: candidates.collect(),
            allowed: allowances(snapshot.node_pools.iter().map(|pool| &**pool), fleet, *now),
            free: fleet.iter().map(StateNode::free_resources).collect(),
            least_replaced,
            bins: OnceCell::new(),
            cost_per_pod: by_pool
                .into_iter()
                .map(|(pool, (bill, pods))| (pool, bill / pods))
                .collect(),
        }
    }

    fn is_short_of_budget(&self) -> bool {
        let is_disrupted = |node: &StateNode| node.phase == Phase::Deleting;
        self.cluster.fleet.iter().any(is_disrupted) && self.allowed.values().any(|left| *left == 0)
    }

    /// Those of `nodes` that are not pinned, for as long as the budgets last.
    fn movable(&self, nodes: impl Iterator<Item = usize>) -> Vec<usize> {
        let (Cluster { snapshot, fleet, .. }, mut allowed) = (self.cluster, self.allowed.clone());
        let is_allowed = |at: &usize| {
            let left = fleet[*at].pool().and_then(|pool| allowed.get_mut(pool));
            let left = left.filter(|left| **left > 0 && snapshot.pins(&fleet[*at]).is_empty());
            left.map(|left| *left -= 1).is_some()
        };
        nodes.filter(is_allowed).collect()
    }

    fn find(&self, resting: &mut HashMap<String, (usize, Time)>) -> Option<Move> {
        let Cluster { fleet, now, .. } = self.cluster;
        let (empty, used): (Vec<_>, Vec<_>) =
            self.candidates.iter().partition(|at| fleet[**at].pods.is_empty());
        let empty = self.movable(empty.into_iter());
        if !empty.is_empty() {
            return self.try_move(&empty).ok();
        }
        // A binary search for the longest run of the first candidates.
        let first = self.movable(used.iter().copied());
        let (mut low, mut high, mut best) = (2, first.len().min(MOST_TOGETHER), None);
        while low <= high {
            let count = usize::midpoint(low, high);
            match self.try_move(&first[..count]) {
                Ok(found) => (low, best) = (count + 1, Some(found)),
                Err(_) => high = count - 1,
            }
        }
        let has_budget =
            |at: &usize| fleet[*at].pool().and_then(|pool| self.allowed.get(pool)) > Some(&0);
        // A pinned node must not take the turn of another.
        let has_turn =
            |at: &usize| used.len() <= MOST_SINGLES || !self.movable([*at].into_iter()).is_empty();
        best.or_else(|| {
            used.iter().copied().filter(has_budget).filter(has_turn).take(MOST_SINGLES).find_map(
                |at| {
                    let (name, pods) = (&fleet[at].name, fleet[at].pods.len());
                    if resting.get(name).is_some_and(|(had, _)| *had == pods) {
                        return None;
                    }
                    // Few nodes have a move, and finding a node's pins takes longer than ruling one out.
                    let found = self.try_move(&[at]).and_then(|found| {
                        self.movable([at].into_iter()).first().map(|_| found).ok_or(NoMove::Plainly)
                    });
                    if found.as_ref().err() == Some(&NoMove::OnCloserLook) {
                        resting.insert(name.clone(), (pods, *now));
                    }
                    found.ok()
                },
            )
        })
    }

    fn try_move(&self, old: &[usize]) -> Result<Move, NoMove> {
        let Cluster { snapshot, fleet, machines, cloud, .. } = self.cluster;
        let nodes = || old.iter().map(|at| &fleet[*at]);
        let pods: Pods = nodes().flat_map(|node| &node.pods).cloned().collect();
        let least_saving = match self.is_balanced && !pods.is_empty() {
            true => nodes()
                .map(|node| BALANCE * disruption(node) * self.cost_per_pod[&node.pool()])
                .sum(),
            false => 0.0,
        };
        let most_price = nodes().map(|node| machines[&node.name].price).sum::<f64>() - least_saving;
        let all_spot =
            nodes().all(|node| CapacityType::of_node(&node.labels) == CapacityType::Spot);
        let replaces = self.is_balanced || !all_spot;
        if most_price < 0.0 || !(replaces || self.have_room(&pods, old)) {
            return Err(NoMove::Plainly);
        }
        // A lone spot node needs many cheaper types, which the offers' prices alone can rule out.
        let may_replace =
            replaces && (!all_spot || old.len() > 1 || most_price > self.least_replaced);
        if !may_replace && !pods.iter().all(|pod| self.have_room(slice::from_ref(pod), old)) {
            return Err(NoMove::OnCloserLook);
        }
        let found = |replacement| Move {
            old: nodes().map(|node| node.name.clone()).collect(),
            replacement,
        };

        let bin = |node: &'a StateNode| {
            let mut bin = node.bin();
            bin.is_open = node.phase == Phase::Initialized;
            bin
        };
        let mut bins = self.bins.get_or_init(|| fleet.iter().map(bin).collect()).clone();
        old.iter().for_each(|at| bins[*at].drain());
        let placed = snapshot.first_fit(&pods, &mut bins, Topology::Checked);
        let left: Pods =
            placed.into_iter().filter(|(_, bin)| bin.is_none()).map(|(pod, _)| pod).collect();
        if left.is_empty() {
            return Ok(found(None));
        } else if !may_replace {
            return Err(NoMove::OnCloserLook);
        }

        let holds = |offer: &Offer| {
            let mut room = offer.room.clone();
            let running =
                || fleet.iter().filter(|node| node.offering.as_ref() == Some(&offer.key)).count();
            left.iter().all(|pod| {
                room.holds(&pod.shape.requests).then(|| room.take(&pod.shape.requests)).is_some()
            }) && left.iter().all(|pod| may_run(&pod.shape, &offer.node.labels, &offer.node.taints))
                && offer.cap.is_none_or(|cap| running() < cap as usize)
        };
        // Several nodes are not replaced by one of their own types.
        let is_new_type = |offer: &Offer| {
            old.len() == 1
                || nodes()
                    .flat_map(|node| &node.offering)
                    .all(|key| key.instance_type != offer.key.instance_type)
        };
        let cheaper =
            cloud.offers.iter().enumerate().take_while(|(_, offer)| offer.price < most_price);
        let cheaper =
            cheaper.filter(|(_, offer)| holds(offer)).take_while(|(_, offer)| is_new_type(offer));
        let cheaper =
            cheaper.filter(|(_, offer)| !all_spot || offer.key.capacity_type == CapacityType::Spot);
        // Whether the rules between pods hold on a new node depends on its zone.
        let (mut by_zone, mut types, mut cheapest) = (HashMap::new(), HashSet::new(), None);
        for (at, offer) in cheaper {
            let obeys_rules = *by_zone.entry(&offer.key.zone).or_insert_with(|| {
                let mut bins = bins.clone();
                bins.push(offer.node.bin());
                snapshot.all_fit(&left, &mut bins, Topology::Checked)
            });
            if obeys_rules {
                let first = *cheapest.get_or_insert(at);
                types.insert(&offer.key.instance_type);
                if !all_spot || old.len() > 1 || types.len() >= SPOT_TYPES {
                    return Ok(found(Some(first)));
                }
            }
        }
        Err(NoMove::OnCloserLook)
    }

    /// Whether the pods fit on other nodes, with no regard to rules between pods.
    fn have_room(&self, pods: &[Arc<LivePod>], old: &[usize]) -> bool {
        let (fleet, mut taken) = (&self.cluster.fleet, HashMap::<usize, FreeResources>::new());
        let largest_first = pods
            .iter()
            .sorted_by_key(|pod| Reverse((pod.shape.requests.cpu, pod.shape.requests.memory)));
        largest_first.map(|pod| &pod.shape).all(|pod| {
            let has_room = |(at, node): &(usize, &StateNode)| {
                self.free[*at].holds(&pod.requests)
                    && taken.get(at).is_none_or(|free| free.holds(&pod.requests))
                    && node.phase == Phase::Initialized
                    && !old.contains(at)
                    && may_run(pod, &node.labels, &node.taints)
            };
            let found = fleet.iter().enumerate().find(has_room);
            found
                .map(|(at, _)| {
                    taken.entry(at).or_insert_with(|| self.free[at].clone()).take(&pod.requests)
                })
                .is_some()
        })
    }
}
