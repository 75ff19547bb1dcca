//! One search for a move that consolidates nodes.

use std::cell::{OnceCell, RefCell};
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::{iter, slice};

use itertools::Itertools;
use spotwright_control::nodes::Pods;
use spotwright_core::OfferingKey;
use spotwright_core::cluster::{LivePod, Phase, StateNode, Topology, allowances};
use spotwright_core::fit::{Bin, FreeResources, may_run};
use spotwright_core::time::{Time, since};
use spotwright_optimizer::CapacityType;

use crate::simulator::cloud::Offer;
use crate::simulator::cluster::Cluster;

/// Karpenter's limit for one move.
const MOST_TOGETHER: usize = 100;
/// About what its three minutes allow for single nodes.
const MOST_SINGLES: usize = 200;
/// One spot node is replaced by another only if this many types are cheaper.
const SPOT_TYPES: usize = 15;
/// Under `Balanced`, a move's share of the bill saved must be this much of its share of the pods.
const BALANCE: f64 = 0.5;

/// Nodes to delete, by name.
pub(super) struct Move {
    pub old: Vec<String>,
    /// The offer that takes the pods for which no other node has room.
    pub replacement: Option<usize>,
}

/// The nodes whose move was worked out in vain, by name, with their number of pods and the time.
pub(super) type Resting = HashMap<String, (usize, Time)>;

/// Why there is no move.
#[derive(PartialEq)]
enum NoMove {
    Plainly,
    /// After work that is not worth repeating at once.
    OnCloserLook,
}

pub(super) struct Pass<'a> {
    cluster: &'a Cluster<'a>,
    is_balanced: bool,
    allowed: BTreeMap<&'a str, usize>,
    free: OnceCell<Vec<FreeResources>>,
    /// The nodes of each offering.
    running: OnceCell<HashMap<&'a OfferingKey, usize>>,
    /// Each move is tried in these, and then undone. Empty until one is.
    bins: RefCell<Vec<Bin<'a>>>,
    /// No spot node that costs this or less has enough cheaper types to be replaced alone.
    least_replaced: OnceCell<f64>,
    /// Under `Balanced`, each NodePool's bill over the disruption of all its nodes.
    cost_per_pod: HashMap<Option<&'a str>, f64>,
}

/// As Karpenter counts it: one for the node, and one for each pod.
fn disruption(node: &StateNode) -> f64 {
    1.0 + node.pods.len() as f64
}

fn bin(node: &StateNode) -> Bin<'_> {
    let mut bin = node.bin();
    bin.is_open = node.phase == Phase::Initialized;
    bin
}

impl<'a> Pass<'a> {
    pub fn new(cluster: &'a Cluster<'a>, is_balanced: bool) -> Self {
        let Cluster { snapshot, fleet, now, .. } = cluster;
        let mut by_pool = BTreeMap::<_, (f64, f64)>::new();
        for (node, machine) in cluster.nodes().filter(|_| is_balanced) {
            let sums = by_pool.entry(node.pool()).or_default();
            *sums = (sums.0 + machine.price, sums.1 + disruption(node));
        }
        let (free, running, bins, least_replaced) = Default::default();
        Self {
            cluster,
            is_balanced,
            allowed: allowances(snapshot.node_pools.iter().map(|pool| &**pool), fleet, *now),
            free,
            running,
            bins,
            least_replaced,
            cost_per_pod: by_pool
                .into_iter()
                .map(|(pool, (bill, pods))| (pool, bill / pods))
                .collect(),
        }
    }

    /// Those of the `chosen` nodes that may be disrupted unless they are pinned, the best first.
    fn candidates(&self, chosen: impl Fn(usize) -> bool) -> Vec<usize> {
        let Cluster { snapshot, now, .. } = self.cluster;
        let is_candidate = |node: &StateNode| {
            let wait =
                node.pool().and_then(|name| snapshot.node_pools.get(name)?.consolidate_after);
            let last =
                node.claim.as_ref().and_then(|claim| claim.last_pod_event.or(claim.initialized));
            // A new node is nominated for the pods that wait, and so is kept for a moment.
            let is_new = node.pods.is_empty() && node.is_arriving(*now);
            last.zip(wait).is_some_and(|(last, wait)| since(last, *now) >= wait)
                && !is_new
                && !node.guards.iter().any(|guard| guard.do_not_disrupt)
                && node.phase == Phase::Initialized
        };
        let nodes = self.cluster.nodes().enumerate();
        let ratios = nodes
            .filter(|(at, (node, machine))| {
                chosen(*at) && machine.price > 0.0 && is_candidate(node)
            })
            .map(|(at, (node, machine))| {
                (Reverse((machine.price / disruption(node)).to_bits()), at)
            });
        ratios.sorted_unstable().map(|(_, at)| at).collect()
    }

    /// The move for the nodes of these names, if it still holds.
    pub fn validate(&self, names: &[String]) -> Option<Move> {
        let named = Vec::from_iter(names.iter().filter_map(|name| self.cluster.position(name)));
        let old = self.movable(self.candidates(|at| named.contains(&at)).into_iter()).collect_vec();
        (old.len() == names.len()).then(|| self.try_move(&old).ok()).flatten()
    }

    fn least_replaced(&self) -> f64 {
        *self.least_replaced.get_or_init(|| {
            let offers = self.cluster.cloud.offers.iter();
            let spot = offers.filter(|offer| offer.key.capacity_type == CapacityType::Spot);
            let mut types = spot.unique_by(|offer| &offer.key.instance_type);
            types.nth(SPOT_TYPES - 1).map_or(f64::INFINITY, |offer| offer.price)
        })
    }

    pub fn is_short_of_budget(&self) -> bool {
        let is_disrupted = |node: &StateNode| node.phase == Phase::Deleting;
        self.cluster.fleet.iter().any(is_disrupted) && self.allowed.values().any(|left| *left == 0)
    }

    /// Those of `nodes` that are not pinned, for as long as the budgets last.
    fn movable(&self, nodes: impl Iterator<Item = usize>) -> impl Iterator<Item = usize> {
        let (Cluster { snapshot, fleet, .. }, mut allowed) = (self.cluster, self.allowed.clone());
        let is_allowed = move |at: &usize| {
            let left = fleet[*at].pool().and_then(|pool| allowed.get_mut(pool));
            let left = left.filter(|left| **left > 0 && snapshot.pins(&fleet[*at]).is_empty());
            left.map(|left| *left -= 1).is_some()
        };
        nodes.filter(is_allowed)
    }

    pub fn find(&self, resting: &mut Resting) -> Option<Move> {
        let fleet = &self.cluster.fleet;
        let (empty, used): (Vec<_>, Vec<_>) =
            self.candidates(|_| true).into_iter().partition(|at| fleet[*at].pods.is_empty());
        let empty = self.movable(empty.into_iter()).collect_vec();
        if !empty.is_empty() {
            return self.try_move(&empty).ok();
        }
        // A binary search for the longest run of the first candidates.
        let first = self.movable(used.iter().copied()).take(MOST_TOGETHER).collect_vec();
        let (mut low, mut high, mut best) = (2, first.len(), None);
        while low <= high {
            let count = usize::midpoint(low, high);
            match self.try_move(&first[..count]) {
                Ok(found) => (low, best) = (count + 1, Some(found)),
                Err(_) => high = count - 1,
            }
        }
        best.or_else(|| self.find_single(used, resting))
    }

    fn find_single(&self, used: Vec<usize>, resting: &mut Resting) -> Option<Move> {
        let Cluster { fleet, now, .. } = self.cluster;
        let movable = used.into_iter().flat_map(|at| self.movable(iter::once(at)));
        movable.take(MOST_SINGLES).find_map(|at| {
            let (name, pods) = (&fleet[at].name, fleet[at].pods.len());
            if resting.get(name).is_some_and(|(had, _)| *had == pods) {
                return None;
            }
            let found = self.try_move(&[at]);
            if found.as_ref().err() == Some(&NoMove::OnCloserLook) {
                resting.insert(name.clone(), (pods, *now));
            }
            found.ok()
        })
    }

    fn try_move(&self, old: &[usize]) -> Result<Move, NoMove> {
        let Cluster { snapshot, fleet, machines, .. } = self.cluster;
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
            replaces && (!all_spot || old.len() > 1 || most_price > self.least_replaced());
        if replaces
            && !may_replace
            && !pods.iter().all(|pod| self.have_room(slice::from_ref(pod), old))
        {
            return Err(NoMove::OnCloserLook);
        }
        let mut bins = self.bins.borrow_mut();
        if bins.is_empty() {
            bins.extend(fleet.iter().map(bin));
        }
        old.iter().for_each(|at| bins[*at].drain());
        let (mut changed, mut left) = (old.to_vec(), Pods::new());
        for (pod, at) in snapshot.first_fit(&pods, &mut bins, Topology::Checked) {
            at.map_or_else(|| left.push(pod), |at| changed.push(at));
        }
        let replacement = (may_replace && !left.is_empty())
            .then(|| self.replacement(old, all_spot, most_price, &left, &bins))
            .flatten();
        changed.into_iter().for_each(|at| bins[at] = bin(&fleet[at]));
        if !left.is_empty() && replacement.is_none() {
            return Err(NoMove::OnCloserLook);
        }
        Ok(Move { old: nodes().map(|node| node.name.clone()).collect(), replacement })
    }

    /// The cheapest offer below `most_price` that takes the pods that are `left` of the `old` nodes.
    fn replacement(
        &self,
        old: &[usize],
        all_spot: bool,
        most_price: f64,
        left: &Pods,
        bins: &[Bin<'a>],
    ) -> Option<usize> {
        let Cluster { snapshot, fleet, cloud, .. } = self.cluster;
        let nodes = || old.iter().map(|at| &fleet[*at]);
        let holds = |offer: &Offer| {
            let mut room = offer.room.clone();
            let running = || {
                let all = self
                    .running
                    .get_or_init(|| fleet.iter().flat_map(|node| &node.offering).counts());
                all.get(&offer.key).copied().unwrap_or(0)
            };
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
                let mut bins = bins.to_vec();
                bins.push(offer.node.bin());
                snapshot.all_fit(left, &mut bins, Topology::Checked)
            });
            if obeys_rules {
                let first = *cheapest.get_or_insert(at);
                types.insert(&offer.key.instance_type);
                if !all_spot || old.len() > 1 || types.len() >= SPOT_TYPES {
                    return Some(first);
                }
            }
        }
        None
    }

    /// Whether the pods fit on other nodes, with no regard to rules between pods.
    fn have_room(&self, pods: &[Arc<LivePod>], old: &[usize]) -> bool {
        let (fleet, mut taken) = (&self.cluster.fleet, HashMap::<usize, FreeResources>::new());
        let free = self.free.get_or_init(|| fleet.iter().map(StateNode::free_resources).collect());
        let largest_first = pods
            .iter()
            .sorted_by_key(|pod| Reverse((pod.shape.requests.cpu, pod.shape.requests.memory)));
        largest_first.map(|pod| &pod.shape).all(|pod| {
            let has_room = |(at, node): &(usize, &StateNode)| {
                free[*at].holds(&pod.requests)
                    && taken.get(at).is_none_or(|free| free.holds(&pod.requests))
                    && node.phase == Phase::Initialized
                    && !old.contains(at)
                    && may_run(pod, &node.labels, &node.taints)
            };
            let found = fleet.iter().enumerate().find(has_room);
            found
                .map(|(at, _)| {
                    taken.entry(at).or_insert_with(|| free[at].clone()).take(&pod.requests)
                })
                .is_some()
        })
    }
}
