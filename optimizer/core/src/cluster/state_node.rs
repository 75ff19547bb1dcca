//! Joins NodeClaims, Nodes and pods into one record per node.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::bystanders::{Bystanders, Sum};
use crate::cluster::{Claim, ClusterSnapshot, LaunchDefaults, LivePod, Node, Order, Owner};
use crate::fit::{Bin, FreeResources, tolerates};
use crate::time::{Time, since};
use crate::{
    Catalog, Labels, LateLabels, OfferingKey, Pod, Resources, RunningNode, Taint, Workload, label,
    names,
};

/// How long after a node is initialized its pods may take to bind: three of the scheduler's longest back-offs.
pub const BINDING_TIME: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Phase {
    /// Claimed, and not yet initialized.
    #[default]
    InFlight,
    /// Takes pods.
    Initialized,
    /// Cordoned, not ready, or about to be disrupted.
    Unschedulable,
    /// Being deleted.
    Deleting,
}

/// A NodeClaim with its Node, or either alone.
#[derive(Debug, Clone, Default)]
pub struct StateNode {
    /// The claim's name, if it has one.
    pub name: String,
    pub claim: Option<Arc<Claim>>,
    pub node: Option<Arc<Node>>,
    pub phase: Phase,
    /// Shared, as the DaemonSets are, since decisions copy the whole fleet many times.
    pub labels: Arc<Labels>,
    /// Taints that will stay: neither those of start-up nor our own.
    pub taints: Vec<Taint>,
    pub capacity: Resources,
    pub allocatable: Resources,
    pub offering: Option<OfferingKey>,
    /// Bound pods, other than those of DaemonSets.
    pub pods: Vec<Arc<LivePod>>,
    /// DaemonSet and static pods that it runs or will run.
    pub daemons: Arc<Vec<Workload>>,
    /// One of those is marked `do-not-disrupt`.
    pub daemon_forbids_disruption: bool,
    /// Waiting pods that are meant for it.
    pub nominated: Vec<Arc<LivePod>>,
    /// Our own pause pods. One that requests anything may be preempted by any pod, so they take none of its room.
    pub guards: Vec<Arc<LivePod>>,
}

impl StateNode {
    pub fn pool(&self) -> Option<&str> {
        self.labels.get(label::NODE_POOL).map(String::as_str)
    }

    /// The Node's name, once it has registered.
    pub fn node_name(&self) -> Option<&str> {
        self.node.as_ref().map(|node| node.name.as_str())
    }

    /// When its NodeClaim was created.
    pub fn created(&self) -> Option<Time> {
        self.claim.as_ref().map(|claim| claim.created)
    }

    /// The bound pods, then the nominated ones.
    pub fn all_pods(&self) -> impl Iterator<Item = &Arc<LivePod>> {
        self.pods.iter().chain(&self.nominated)
    }

    /// Whether its NodeClaim, its Node or a DaemonSet's pod on it is marked `do-not-disrupt`.
    pub fn forbids_disruption(&self) -> bool {
        self.daemon_forbids_disruption
            || self.claim.as_ref().is_some_and(|claim| claim.do_not_disrupt)
            || self.node.as_ref().is_some_and(|node| node.do_not_disrupt)
    }

    /// Why we claimed it, if we did.
    pub fn order(&self) -> Option<&Order> {
        self.claim.as_ref()?.order.as_ref()
    }

    pub fn is_ours(&self) -> bool {
        self.order().is_some()
    }

    /// Whether Karpenter made the claim itself.
    pub fn is_karpenters(&self) -> bool {
        self.claim.as_ref().is_some_and(|claim| claim.order.is_none())
    }

    /// Until a claim of Karpenter's launches nobody knows its size, so Karpenter waits for it too.
    pub fn is_unsized(&self) -> bool {
        let unlaunched = self.claim.as_ref().is_some_and(|claim| claim.provider_id.is_none());
        self.phase == Phase::InFlight && self.is_karpenters() && unlaunched
    }

    /// A node can appear just before its claim learns the provider id, and is then in the fleet twice.
    pub fn is_ahead_of_its_claim(&self) -> bool {
        let is_new = |node: &Node| node.labels.contains_key(label::NODE_POOL) && !node.registered;
        self.claim.is_none() && self.node.as_deref().is_some_and(is_new)
    }

    pub fn takes_pods(&self) -> bool {
        matches!(self.phase, Phase::InFlight | Phase::Initialized)
    }

    /// Whether it is on its way, or was initialized so lately that its pods may not have bound yet.
    pub fn is_arriving(&self, now: Time) -> bool {
        let initialized = self.claim.as_ref().and_then(|claim| claim.initialized);
        self.phase == Phase::InFlight
            || (self.phase == Phase::Initialized
                && (self.is_reserved()
                    || initialized.is_some_and(|at| since(at, now) < BINDING_TIME)))
    }

    /// Whether a guard keeps off every pod that we have not admitted.
    pub fn is_gated(&self) -> bool {
        self.guards.iter().any(|guard| !guard.terminating && !guard.shape.anti_affinity.is_empty())
    }

    /// Whether our taint keeps other pods off it, or will when it registers.
    pub fn is_reserved(&self) -> bool {
        match (&self.claim, &self.node) {
            (Some(claim), _) if !claim.registered => self.was_reserved(),
            (_, node) => node.as_ref().is_some_and(|node| node.reservation().is_some()),
        }
    }

    /// Whether it was claimed with our taint, which stays on the claim when it is lifted from the node.
    pub fn was_reserved(&self) -> bool {
        self.claim.iter().flat_map(|claim| &claim.taints).any(|taint| taint.key == names::RESERVED)
    }

    /// Whether it is held for the pods that it was bought for, by our taint or by the gate that takes over from it.
    pub fn is_held(&self) -> bool {
        self.is_reserved() || (self.was_reserved() && self.is_gated())
    }

    /// False for a claim that was deleted before it launched.
    pub fn is_bought(&self) -> bool {
        self.phase != Phase::Deleting || self.claim.as_ref().is_none_or(|c| c.provider_id.is_some())
    }

    pub fn free_resources(&self) -> FreeResources {
        let mut free = FreeResources::new(&self.allocatable);
        self.daemons.iter().for_each(|daemon| free.take(&daemon.pod.requests));
        self.all_pods().for_each(|pod| free.take(&pod.shape.requests));
        free
    }

    /// The largest share of its CPU, memory or GPUs that is requested, from 0 to 1.
    pub fn fill(&self) -> f64 {
        let daemons = self.daemons.iter().map(|daemon| &daemon.pod.requests);
        self.allocatable.filled_by(self.all_pods().map(|pod| &pod.shape.requests).chain(daemons))
    }

    /// It is open if the node takes pods. A node that is being deleted holds none.
    pub fn bin(&self) -> Bin<'_> {
        let daemons = self.daemons.iter().map(|daemon| &daemon.pod);
        let pods = self.all_pods().filter(|_| self.phase != Phase::Deleting);
        let pods = pods.map(|pod| (&*pod.shape, pod.terminating));
        let mut bin = Bin::new(&self.labels, &self.taints, &self.allocatable, daemons, pods);
        bin.is_open = self.takes_pods();
        bin
    }

    /// As the optimizer sees it. A node that is being deleted holds no pods, since they are planned anew.
    pub fn running_node(&self) -> RunningNode {
        self.running_node_with(None)
    }

    /// The same, with any `bystanders` as sums.
    pub(super) fn running_node_with(&self, bystanders: Option<&Bystanders>) -> RunningNode {
        let stands_by =
            |owner: &str, pod: &Pod| bystanders.is_some_and(|all| all.include(owner, pod));
        let (mut workloads, mut other_pods) = (BTreeMap::new(), Sum::default());
        for pod in self.all_pods().filter(|_| self.phase != Phase::Deleting) {
            if stands_by(&pod.workload, &pod.shape) {
                other_pods.add(&pod.shape);
            } else {
                let key = (&pod.workload, pod.shape_id);
                workloads.entry(key).or_insert_with(|| pod.as_workload(0)).count += 1;
            }
        }
        let (mut daemons, mut other_daemons) = (Vec::new(), Sum::default());
        for daemon in self.daemons.iter() {
            if daemon.count == 1 && stands_by(&daemon.id, &daemon.pod) {
                other_daemons.add(&daemon.pod);
            } else {
                daemons.push(daemon.clone());
            }
        }
        daemons.extend(other_daemons.workloads());
        let mut labels = Labels::clone(&self.labels);
        labels.entry(label::HOSTNAME.into()).or_insert_with(|| self.name.clone());
        RunningNode {
            name: self.name.clone(),
            labels,
            taints: self.taints.clone(),
            unschedulable: !self.takes_pods(),
            movable: false,
            capacity: self.capacity.clone(),
            allocatable: self.allocatable.clone(),
            pods: workloads.into_values().chain(other_pods.workloads()).collect(),
            daemons,
        }
    }
}

/// Every node, in order of name. `written` are claims as we last wrote them, which the watch has yet to show.
pub fn assemble(
    cluster: &ClusterSnapshot,
    written: &[Arc<Claim>],
    catalog: &Catalog,
) -> Vec<StateNode> {
    let mut bound: HashMap<&str, Vec<&Arc<LivePod>>> = HashMap::new();
    for pod in cluster.pods.iter() {
        if let Some(node) = &pod.node {
            bound.entry(node).or_default().push(pod);
        }
    }
    let mut nodes: HashMap<&str, &Arc<Node>> = cluster
        .nodes
        .iter()
        .map(|node| (node.provider_id.as_deref().unwrap_or(&node.name), node))
        .collect();

    let (mut fleet, defaults) = (Vec::new(), LaunchDefaults::of(cluster));
    let outdated: HashSet<_> = written.iter().map(|claim| &claim.name).collect();
    for claim in
        cluster.claims.iter().filter(|claim| !outdated.contains(&claim.name)).chain(written)
    {
        let node = claim.provider_id.as_deref().and_then(|id| nodes.remove(id));
        fleet.push(claimed(claim, node, &defaults, catalog));
    }
    fleet.extend(nodes.into_values().map(|node| {
        let mut state = unclaimed(node);
        if state.is_ahead_of_its_claim() {
            Arc::make_mut(&mut state.labels).remove(label::NODE_POOL);
            state.phase = Phase::Unschedulable;
        }
        state
    }));
    for state in &mut fleet {
        state.offering = catalog.key_of(&state.labels);
        let pods = state.node_name().and_then(|name| bound.remove(name));
        state.allocatable.volumes = defaults.volume_slots(state, cluster, catalog);
        add_pods(state, pods.unwrap_or_default(), cluster, &defaults.late);
    }
    fleet.sort_by(|a, b| a.name.cmp(&b.name));
    fleet.dedup_by(|a, b| a.name == b.name);
    fleet
}

fn unclaimed(node: &Arc<Node>) -> StateNode {
    let disrupted = node.taints.iter().any(|taint| taint.key == names::DISRUPTED);
    let phase = if node.deleting {
        Phase::Deleting
    } else if node.cordoned || !node.ready || disrupted {
        Phase::Unschedulable
    } else {
        Phase::Initialized
    };
    StateNode {
        name: node.name.clone(),
        node: Some(node.clone()),
        phase,
        labels: node.labels.clone().into(),
        taints: without_reservation(&node.taints),
        capacity: node.capacity.clone(),
        allocatable: node.allocatable.clone(),
        ..StateNode::default()
    }
}

fn claimed(
    claim: &Arc<Claim>,
    node: Option<&Arc<Node>>,
    defaults: &LaunchDefaults,
    catalog: &Catalog,
) -> StateNode {
    // The claim's watch can run ahead of the node's, so both must say that start-up is over.
    let mut state = match node.filter(|node| node.initialized && claim.initialized.is_some()) {
        Some(node) => unclaimed(node),
        None => in_flight(claim, node, defaults, catalog),
    };
    state.name = claim.name.clone();
    state.claim = Some(claim.clone());
    if claim.deleted.is_some() {
        state.phase = Phase::Deleting;
    }
    state
}

fn in_flight(
    claim: &Claim,
    node: Option<&Arc<Node>>,
    defaults: &LaunchDefaults,
    catalog: &Catalog,
) -> StateNode {
    let mut labels = claim.labels.clone();
    let (mut capacity, mut allocatable) = (claim.capacity.clone(), claim.allocatable.clone());
    let pinned = labels.get(label::INSTANCE_TYPE).and_then(|name| catalog.instance_type(name));
    if let (None, Some(instance_type)) = (&claim.provider_id, pinned) {
        labels.extend(instance_type.labels.clone());
        allocatable = defaults.allocatable(instance_type, &labels);
        capacity = instance_type.kubelet.capacity.clone();
    }
    StateNode {
        name: claim.name.clone(),
        node: node.cloned(),
        phase: if node.is_some_and(|node| node.cordoned) {
            Phase::Unschedulable
        } else {
            Phase::InFlight
        },
        labels: labels.into(),
        taints: without_reservation(&claim.taints),
        capacity,
        allocatable,
        ..StateNode::default()
    }
}

fn without_reservation(taints: &[Taint]) -> Vec<Taint> {
    taints.iter().filter(|taint| taint.key != names::RESERVED).cloned().collect()
}

/// Adds the bound pods, and those of DaemonSets that are still to come.
fn add_pods(
    state: &mut StateNode,
    bound: Vec<&Arc<LivePod>>,
    cluster: &ClusterSnapshot,
    late: &LateLabels,
) {
    for pod in bound {
        if pod.owner == Owner::Node && pod.shape.labels.contains_key(names::GUARD) {
            state.guards.push(pod.clone());
        } else if pod.owner == Owner::Node {
            Arc::make_mut(&mut state.daemons).push(pod.as_workload(1));
            state.daemon_forbids_disruption |= pod.do_not_disrupt;
        } else {
            state.pods.push(pod.clone());
        }
    }
    // An initialized node has had the time to gain its labels.
    let late = (state.phase == Phase::InFlight).then_some(late);
    for daemon_set in cluster.daemons() {
        let label = |key: &str| {
            let gained = || late?.get(state.pool(), &state.capacity, key);
            state.labels.get(key).map(String::as_str).or_else(gained)
        };
        let expected = daemon_set.pod.node_selectors.iter().all(|selector| selector.selects(label))
            && state.taints.iter().all(|taint| tolerates(&daemon_set.pod, taint));
        if expected && !state.daemons.iter().any(|daemon| daemon.id == daemon_set.id) {
            Arc::make_mut(&mut state.daemons).push(daemon_set.clone());
        }
    }
}
