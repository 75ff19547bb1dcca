//! Joins NodeClaims, Nodes and pods into one record per machine.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use crate::cluster::{Claim, ClusterSnapshot, LivePod, Node, Order, Outfit, Owner};
use crate::fit::{Bin, Room, tolerates};
use crate::time::{Time, since};
use crate::{
    Catalog, Labels, LateLabels, OfferingKey, Resources, RunningNode, Taint, Workload, label, names,
};

/// How long after a node opens its pods may take to bind: three of the scheduler's longest back-offs.
pub const BINDING_TIME: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// Claimed, and not yet initialized.
    Coming,
    /// Takes pods.
    Open,
    /// Cordoned, not ready, or about to be disrupted.
    Closed,
    /// Being deleted.
    Leaving,
}

/// A NodeClaim with its Node, or either alone.
#[derive(Debug, Clone)]
pub struct Machine {
    /// The claim's name, if it has one.
    pub name: String,
    pub claim: Option<Arc<Claim>>,
    pub node: Option<Arc<Node>>,
    pub phase: Phase,
    pub labels: Labels,
    /// Taints that will stay: neither those of start-up nor our own.
    pub taints: Vec<Taint>,
    pub capacity: Resources,
    pub allocatable: Resources,
    pub offering: Option<OfferingKey>,
    /// Bound pods, other than those of DaemonSets.
    pub pods: Vec<Arc<LivePod>>,
    /// DaemonSet and static pods that it runs or will run.
    pub daemons: Vec<Workload>,
    /// One of those is marked `do-not-disrupt`.
    pub daemon_forbids_disruption: bool,
    /// Waiting pods that are meant for it.
    pub seated: Vec<Arc<LivePod>>,
}

impl Machine {
    pub fn pool(&self) -> Option<&str> {
        self.labels.get(label::NODE_POOL).map(String::as_str)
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
        self.phase == Phase::Coming && self.is_karpenters() && unlaunched
    }

    /// A node can appear just before its claim learns the provider id, and is then in the fleet twice.
    pub fn is_ahead_of_its_claim(&self) -> bool {
        let is_new = |node: &Node| node.labels.contains_key(label::NODE_POOL) && !node.registered;
        self.claim.is_none() && self.node.as_deref().is_some_and(is_new)
    }

    pub fn takes_pods(&self) -> bool {
        matches!(self.phase, Phase::Coming | Phase::Open)
    }

    /// Whether it is on its way, or opened so lately that its pods may not have bound yet.
    pub fn is_arriving(&self, now: Time) -> bool {
        let opened = self.claim.as_ref().and_then(|claim| claim.initialized);
        self.phase == Phase::Coming
            || (self.phase == Phase::Open && opened.is_some_and(|at| since(at, now) < BINDING_TIME))
    }

    /// Whether our taint keeps other pods off it, or will when it registers.
    pub fn is_reserved(&self) -> bool {
        match (&self.claim, &self.node) {
            (Some(claim), _) if !claim.registered => {
                claim.taints.iter().any(|taint| taint.key == names::RESERVED)
            }
            (_, node) => node.as_ref().is_some_and(|node| node.reservation().is_some()),
        }
    }

    /// False for a claim that was deleted before it launched.
    pub fn is_bought(&self) -> bool {
        self.phase != Phase::Leaving || self.claim.as_ref().is_none_or(|c| c.provider_id.is_some())
    }

    pub fn room(&self) -> Room {
        let mut room = Room::new(&self.allocatable);
        self.daemons.iter().for_each(|daemon| room.take(&daemon.pod.requests));
        self.pods.iter().chain(&self.seated).for_each(|pod| room.take(&pod.shape.requests));
        room
    }

    /// It is open if the node takes pods. A node that is leaving holds none.
    pub fn bin(&self) -> Bin<'_> {
        let daemons = self.daemons.iter().map(|daemon| &daemon.pod);
        let mut bin = Bin::new(&self.labels, &self.taints, &self.allocatable, daemons);
        let pods = self.pods.iter().chain(&self.seated).filter(|_| self.phase != Phase::Leaving);
        pods.for_each(|pod| bin.add(&pod.shape));
        bin.is_open = self.takes_pods();
        bin
    }

    /// As the optimizer sees it. A node that is leaving holds no pods, since they are planned anew.
    pub fn running_node(&self) -> RunningNode {
        let mut workloads = BTreeMap::new();
        for pod in self.pods.iter().chain(&self.seated).filter(|_| self.phase != Phase::Leaving) {
            let key = (&pod.workload, pod.shape_id);
            workloads.entry(key).or_insert_with(|| pod.as_workload(0)).count += 1;
        }
        let mut node = RunningNode::default();
        node.name = self.name.clone();
        node.labels = self.labels.clone();
        node.labels.entry(label::HOSTNAME.into()).or_insert_with(|| self.name.clone());
        node.taints = self.taints.clone();
        node.unschedulable = !self.takes_pods();
        node.capacity = self.capacity.clone();
        node.allocatable = self.allocatable.clone();
        node.pods = workloads.into_values().collect();
        node.daemons = self.daemons.clone();
        node
    }
}

/// Every machine, in order of name. `unseen` are claims as we left them, which the watch has yet to show.
pub fn assemble(cache: &ClusterSnapshot, unseen: &[Arc<Claim>], catalog: &Catalog) -> Vec<Machine> {
    let mut bound: HashMap<&str, Vec<&Arc<LivePod>>> = HashMap::new();
    for pod in cache.pods.iter() {
        if let Some(node) = &pod.node {
            bound.entry(node).or_default().push(pod);
        }
    }
    let mut nodes: HashMap<&str, &Arc<Node>> = cache
        .nodes
        .iter()
        .map(|node| (node.provider_id.as_deref().unwrap_or(&node.name), node))
        .collect();

    let (mut fleet, outfit) = (Vec::new(), Outfit::of(cache));
    let outdated: HashSet<_> = unseen.iter().map(|claim| &claim.name).collect();
    for claim in cache.claims.iter().filter(|claim| !outdated.contains(&claim.name)).chain(unseen) {
        let node = claim.provider_id.as_deref().and_then(|id| nodes.remove(id));
        fleet.push(claimed(claim, node, &outfit, catalog));
    }
    fleet.extend(nodes.into_values().map(|node| {
        let mut machine = unclaimed(node);
        if machine.is_ahead_of_its_claim() {
            machine.labels.remove(label::NODE_POOL);
            machine.phase = Phase::Closed;
        }
        machine
    }));
    for machine in &mut fleet {
        machine.offering = catalog.key_of(&machine.labels);
        let pods = machine.node.as_ref().and_then(|node| bound.remove(node.name.as_str()));
        machine.allocatable.volumes = outfit.volume_slots(machine, cache, catalog);
        load(machine, pods.unwrap_or_default(), cache, &outfit.late);
    }
    fleet.sort_by(|a, b| a.name.cmp(&b.name));
    fleet.dedup_by(|a, b| a.name == b.name);
    fleet
}

fn unclaimed(node: &Arc<Node>) -> Machine {
    let disrupted = node.taints.iter().any(|taint| taint.key == names::DISRUPTED);
    let phase = if node.deleting {
        Phase::Leaving
    } else if node.cordoned || !node.ready || disrupted {
        Phase::Closed
    } else {
        Phase::Open
    };
    Machine {
        name: node.name.clone(),
        claim: None,
        node: Some(node.clone()),
        phase,
        labels: node.labels.clone(),
        taints: without_reservation(&node.taints),
        capacity: node.capacity.clone(),
        allocatable: node.allocatable.clone(),
        offering: None,
        pods: Vec::new(),
        daemons: Vec::new(),
        daemon_forbids_disruption: false,
        seated: Vec::new(),
    }
}

fn claimed(
    claim: &Arc<Claim>,
    node: Option<&Arc<Node>>,
    outfit: &Outfit,
    catalog: &Catalog,
) -> Machine {
    // The claim's watch can run ahead of the node's, so both must say that start-up is over.
    let mut machine = match node.filter(|node| node.initialized && claim.initialized.is_some()) {
        Some(node) => unclaimed(node),
        None => coming(claim, node, outfit, catalog),
    };
    machine.name = claim.name.clone();
    machine.claim = Some(claim.clone());
    if claim.deleted.is_some() {
        machine.phase = Phase::Leaving;
    }
    machine
}

fn coming(claim: &Claim, node: Option<&Arc<Node>>, outfit: &Outfit, catalog: &Catalog) -> Machine {
    let mut labels = claim.labels.clone();
    let (mut capacity, mut allocatable) = (claim.capacity.clone(), claim.allocatable.clone());
    let pinned = labels.get(label::INSTANCE_TYPE).and_then(|name| catalog.instance_type(name));
    if let (None, Some(instance_type)) = (&claim.provider_id, pinned) {
        labels.extend(instance_type.labels.clone());
        allocatable = outfit.allocatable(instance_type, &labels);
        capacity = instance_type.kubelet.capacity.clone();
    }
    Machine {
        name: claim.name.clone(),
        claim: None,
        node: node.cloned(),
        phase: if node.is_some_and(|node| node.cordoned) { Phase::Closed } else { Phase::Coming },
        labels,
        taints: without_reservation(&claim.taints),
        capacity,
        allocatable,
        offering: None,
        pods: Vec::new(),
        daemons: Vec::new(),
        daemon_forbids_disruption: false,
        seated: Vec::new(),
    }
}

fn without_reservation(taints: &[Taint]) -> Vec<Taint> {
    taints.iter().filter(|taint| taint.key != names::RESERVED).cloned().collect()
}

fn load(
    machine: &mut Machine,
    bound: Vec<&Arc<LivePod>>,
    cache: &ClusterSnapshot,
    late: &LateLabels,
) {
    for pod in bound {
        if pod.owner == Owner::Node {
            machine.daemons.push(pod.as_workload(1));
            machine.daemon_forbids_disruption |= pod.do_not_disrupt;
        } else {
            machine.pods.push(pod.clone());
        }
    }
    // An open node has had the time to gain its labels.
    let late = (machine.phase == Phase::Coming).then_some(late);
    for daemon_set in cache.daemons() {
        let label = |key: &str| {
            let gained = || late?.get(machine.pool(), &machine.capacity, key);
            machine.labels.get(key).map(String::as_str).or_else(gained)
        };
        let expected = daemon_set.pod.node_selectors.iter().all(|selector| selector.selects(label))
            && machine.taints.iter().all(|taint| tolerates(&daemon_set.pod, taint));
        if expected && !machine.daemons.iter().any(|daemon| daemon.id == daemon_set.id) {
            machine.daemons.push(daemon_set.clone());
        }
    }
}
