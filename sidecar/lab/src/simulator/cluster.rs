//! The simulated nodes and pods, kept in the forms that the controller's decisions read.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use spotwright_control::nodes::Pods;
use spotwright_control::nodes::learning::Loss;
use spotwright_core::cluster::{
    Claim, ClusterSnapshot, Exposure, LivePod, Node, Order, Phase, StateNode, assemble,
};
use spotwright_core::time::{Time, since};
use spotwright_core::{Catalog, names};
use spotwright_optimizer::{CapacityType, Error, Labels, NodeGroup, Taint, Workload, label};

use super::billing::{Machine, Machines};
use super::cloud::Cloud;
use super::models::scheduler::Scheduler;
use super::{DAY, Outcome, Sample, Scenario};

/// A Monday, for the schedules of disruption budgets.
pub(super) const START: Time = Time::from_timestamp_secs(4 * 86_400).expect("it is in range");
/// From a spot interruption's warning to the node's end.
const NOTICE: Duration = Duration::from_mins(2);

/// The pods of one workload.
pub(super) struct Group {
    /// What a further replica is made from.
    template: Arc<LivePod>,
    /// A PodDisruptionBudget covers it, and is taken to allow one unready pod.
    pub has_budget: bool,
    pub replicas: Vec<Replica>,
}

pub(super) struct Replica {
    pub pod: Arc<LivePod>,
    /// When it is ready, and its node's speed. `None` until it is bound.
    pub running: Option<(Time, f64)>,
}

pub(super) struct Cluster<'a> {
    pub scenario: &'a Scenario,
    pub cloud: Cloud<'a>,
    pub snapshot: ClusterSnapshot,
    /// In order of name. A node and its claim have one name.
    pub fleet: Vec<StateNode>,
    pub machines: Machines,
    pub groups: BTreeMap<Arc<str>, Group>,
    /// Pods with no node, by uid.
    pub waiting: BTreeMap<Arc<str>, Arc<LivePod>>,
    /// Counts the changes to nodes and pods, so that nothing is tried twice on one state.
    pub changes: u64,
    /// The state that the scheduler last saw.
    pub scheduled: u64,
    pub scheduler: Scheduler,
    pub now: Time,
    elapsed: Duration,
    pub random: fastrand::Rng,
    pub outcome: Outcome,
    /// Dollars an hour that commitments add to the nodes' prices, or take off them.
    pub committed: f64,
    serial: u64,
}

impl<'a> Cluster<'a> {
    pub fn new(scenario: &'a Scenario, cloud: Cloud<'a>) -> Self {
        let mut snapshot = scenario.cluster.clone();
        let fleet = assemble(&snapshot, &[], &Catalog::new(&cloud.market));
        // The dump is taken to be of the moment at which its newest pod was made.
        let dumped = snapshot.pods.iter().filter_map(|pod| pod.created).max().unwrap_or(START);
        snapshot.pods = Default::default();
        let mut this = Self {
            scenario,
            cloud,
            snapshot,
            fleet: Vec::new(),
            machines: Machines::new(),
            groups: BTreeMap::new(),
            waiting: BTreeMap::new(),
            changes: 1,
            scheduled: 0,
            scheduler: Scheduler::new(scenario.seed),
            now: START,
            elapsed: Duration::ZERO,
            random: fastrand::Rng::with_seed(scenario.seed),
            outcome: Outcome::default(),
            committed: 0.0,
            serial: 0,
        };
        fleet.into_iter().for_each(|node| this.adopt(node, dumped));
        scenario.pending.iter().for_each(|workload| this.create(workload));
        this
    }

    /// Takes in a node that has long been running.
    fn adopt(&mut self, mut node: StateNode, dumped: Time) {
        let long_ago = START - Duration::from_hours(24);
        if node.pool().is_some_and(|pool| self.snapshot.node_pools.get(pool).is_some()) {
            let claim =
                Claim { registered: true, initialized: Some(long_ago), ..claim(&node, long_ago) };
            node.claim = Some(claim.into());
        }
        node.guards.clear();
        node.pods.retain(|pod| !pod.terminating);
        for pod in &mut node.pods {
            let created = pod.created.and_then(|at| START.checked_add_signed(at - dumped));
            *pod = LivePod { uid: pod.key().into(), created, ..LivePod::clone(pod) }.into();
        }
        for pod in &node.pods {
            self.put_pod(pod.clone(), Some((long_ago, self.cloud.speed(&node, &pod.shape))));
        }
        self.insert(node);
    }

    fn insert(&mut self, node: StateNode) {
        let mut kind = NodeGroup::default();
        kind.instance_type = node.labels.get(label::INSTANCE_TYPE).cloned().unwrap_or_default();
        kind.zone = node.offering.as_ref().map(|key| key.zone.clone()).unwrap_or_default();
        (kind.capacity_type, kind.count) = (CapacityType::of_node(&node.labels), 1);
        (kind.node_pool, kind.labels) = (node.pool().map(Into::into), Labels::clone(&node.labels));
        let mut machine = self.cloud.machine(kind);
        // A node of no NodePool is never interrupted, since nothing here would replace it.
        machine.hazard.take_if(|_| node.claim.is_none() || node.offering.is_none());
        let days = -(1.0 - self.random.f64()).ln() / machine.interruptions_a_day();
        let life = Duration::try_from_secs_f64(days * DAY.as_secs_f64()).ok();
        machine.warned =
            life.filter(|life| *life < self.scenario.length).map(|life| self.now + life);
        self.machines.insert(node.name.clone(), machine);
        let at = self.fleet.partition_point(|other| other.name < node.name);
        self.fleet.insert(at, node);
        self.changes += 1;
    }

    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.fleet.binary_search_by(|node| node.name.as_str().cmp(name)).ok()
    }

    /// Both are in order of name, and under Karpenter each machine is one node.
    pub fn nodes(&self) -> impl Iterator<Item = (&StateNode, &Machine)> {
        self.fleet.iter().zip(self.machines.values())
    }

    pub fn next_id(&mut self) -> String {
        self.serial += 1;
        format!("{:07}", self.serial)
    }

    /// Launches a node of an offer. One of ours has a name and an order, and may be reserved for its pods.
    pub fn launch(&mut self, offer: usize, ours: Option<(String, Order, bool)>) -> String {
        let mut node = self.cloud.offers[offer].node.clone();
        let (name, order, is_reserved) = match ours {
            Some((name, order, is_reserved)) => (name, Some(order), is_reserved),
            // Karpenter fills nodes in order of name, and its names are random.
            None => (format!("{:08x}-{}", self.random.u32(..), self.next_id()), None, false),
        };
        Arc::make_mut(&mut node.labels).insert(label::HOSTNAME.into(), name.clone());
        node.name.clone_from(&name);
        let mut reservation = Taint::default();
        reservation.key = names::RESERVED.into();
        let taints = Vec::from_iter(is_reserved.then_some(reservation));
        node.claim = Some(Claim { order, taints, ..claim(&node, self.now) }.into());
        self.outcome.nodes_launched += 1;
        self.insert(node);
        name
    }

    pub fn edit_claim(&mut self, at: usize, edit: impl FnOnce(&mut Claim)) {
        self.fleet[at].claim.as_mut().map(Arc::make_mut).map(edit);
    }

    /// Begins to drain the node.
    pub fn delete(&mut self, name: &str) {
        let (Some(at), now) = (self.position(name), self.now) else { return };
        self.fleet[at].phase = Phase::Deleting;
        self.edit_claim(at, |claim| _ = claim.deleted.get_or_insert(now));
        self.changes += 1;
    }

    pub(super) fn remove(&mut self, at: usize) {
        let node = self.fleet.remove(at);
        self.machines.remove(&node.name);
        Arc::make_mut(&mut self.snapshot.nodes.rows).remove(&*node.name);
        self.changes += 1;
    }

    /// Takes up each day's prices, and each hour what the commitments cover.
    pub fn follow_prices(&mut self) -> Result<(), Error> {
        let (seconds, policy) = (self.elapsed().as_secs(), &self.scenario.policy);
        if self.cloud.open((seconds / DAY.as_secs()) as u32) {
            self.machines.values_mut().for_each(|own| own.price = self.cloud.bill(&own.nodes));
            self.changes += 1;
        }
        // With no NodePool, whoever buys the nodes says what is committed.
        let has_pools = !self.snapshot.node_pools.rows.is_empty();
        if has_pools && seconds.is_multiple_of(3600) && !policy.commitments.is_empty() {
            let mut request = self.snapshot.request(Vec::new(), &self.fleet);
            request.policy.clone_from(policy);
            let plan = spotwright_optimizer::plan(&self.cloud.market, &request, &|| true)?;
            self.committed = plan.running_cost.0 + plan.totals.bill().0 - self.prices();
        }
        Ok(())
    }

    /// Readies the nodes that have booted, and begins to drain those that are warned. Returns the latter.
    pub fn boot_and_interrupt(&mut self) -> Vec<Loss> {
        let (now, boot, mut lost) = (self.now, self.scenario.model.node_startup, Vec::new());
        for at in 0..self.fleet.len() {
            let state = &mut self.fleet[at];
            if state.phase == Phase::InFlight
                && state.created().is_some_and(|at| since(at, now) >= boot)
            {
                let (name, labels) = (state.name.clone(), Labels::clone(&state.labels));
                let node = Arc::new(Node { name, labels, ready: true, ..Node::default() });
                Arc::make_mut(&mut self.snapshot.nodes.rows)
                    .insert(node.name.as_str().into(), node.clone());
                (state.phase, state.node) = (Phase::Initialized, Some(node));
                self.edit_claim(at, |claim| claim.initialized = Some(now));
                self.changes += 1;
            }
        }
        let warned =
            self.machines.iter_mut().filter(|(_, own)| own.warned.is_some_and(|at| at <= now));
        let warned = warned.map(|(name, own)| {
            (own.warned, own.ends) = (None, Some(now + NOTICE));
            name.clone()
        });
        for node_claim in warned.collect_vec() {
            self.delete(&node_claim);
            let offering =
                self.position(&node_claim).and_then(|at| self.fleet[at].offering.clone());
            lost.extend(offering.map(|offering| Loss { offering, node_claim, at: now }));
        }
        lost
    }

    /// Makes the pods of a workload that has none yet.
    pub fn create(&mut self, workload: &Workload) {
        self.serial += 1;
        let template = LivePod {
            workload: workload.owner().into(),
            shape: workload.pod.clone().into(),
            shape_id: self.serial,
            understood: true,
            ..LivePod::default()
        };
        (0..workload.count).for_each(|_| self.add_like(&template));
    }

    /// Adds a waiting pod.
    pub(super) fn add_like(&mut self, like: &LivePod) {
        let (name, now) = (self.next_id(), Some(self.now));
        let uid = format!("{}/{name}", like.shape.namespace).into();
        let pod = Arc::new(LivePod {
            name,
            uid,
            node: None,
            created: now,
            unschedulable_since: now,
            ..like.clone()
        });
        self.waiting.insert(pod.uid.clone(), pod.clone());
        self.put_pod(pod, None);
    }

    /// Adds a pod, or replaces the one with its uid.
    pub(super) fn put_pod(&mut self, pod: Arc<LivePod>, running: Option<(Time, f64)>) {
        let budgets = &self.snapshot.disruption_budgets;
        let group = self.groups.entry(pod.workload.clone()).or_insert_with(|| Group {
            template: self.snapshot.successor(&pod),
            has_budget: budgets.iter().any(|budget| pod.shape.is_selected_by(&budget.selector)),
            replicas: Vec::new(),
        });
        group.replicas.retain(|replica| replica.pod.uid != pod.uid);
        group.replicas.push(Replica { pod: pod.clone(), running });
        Arc::make_mut(&mut self.snapshot.pods.rows).insert(pod.uid.clone(), pod);
        self.changes += 1;
    }

    pub(super) fn remove_pod(&mut self, pod: &LivePod) {
        let (uid, now) = (&pod.uid, self.now);
        self.waiting.remove(uid);
        Arc::make_mut(&mut self.snapshot.pods.rows).remove(uid);
        if let Some(group) = self.groups.get_mut(&pod.workload) {
            group.replicas.retain(|replica| replica.pod.uid != *uid);
        }
        if let Some(at) = pod.node.as_ref().and_then(|name| self.position(name)) {
            self.fleet[at].pods.retain(|own| own.uid != *uid);
            self.edit_claim(at, |claim| claim.last_pod_event = Some(now));
        }
        self.changes += 1;
    }

    /// As a ReplicaSet does: the pods that go are those that wait, then unready ones, then those with the most siblings on their node.
    pub fn scale(&mut self, workload: &str, replicas: u32) {
        let Some(group) = self.groups.get(workload) else { return };
        let (template, present, wanted) =
            (group.template.clone(), group.replicas.len(), replicas as usize);
        if wanted < present {
            let siblings = group.replicas.iter().counts_by(|own| &own.pod.node);
            let order = |own: &&Replica| {
                let is_ready = own.running.map(|(ready, _)| ready <= self.now);
                (is_ready, Reverse(siblings[&own.pod.node]), Reverse(own.pod.created))
            };
            let surplus = group.replicas.iter().sorted_by_key(order).take(present - wanted);
            Pods::from_iter(surplus.map(|own| own.pod.clone()))
                .iter()
                .for_each(|pod| self.remove_pod(pod));
        }
        (present..wanted).for_each(|_| self.add_like(&template));
    }

    /// The waiting pods, and the successors of those on nodes that are being deleted.
    pub fn needing_nodes(&self) -> Pods {
        let displaced = self
            .fleet
            .iter()
            .filter(|node| node.phase == Phase::Deleting)
            .flat_map(|node| &node.pods);
        self.waiting
            .values()
            .cloned()
            .chain(displaced.map(|pod| self.snapshot.successor(pod)))
            .collect()
    }

    fn prices(&self) -> f64 {
        self.machines.values().map(|machine| machine.price * machine.count()).sum()
    }

    pub fn hourly_cost(&self) -> f64 {
        (self.prices() + self.committed).max(0.0)
    }

    /// Counts what the time costs.
    pub fn pass(&mut self, time: Duration) {
        let (seconds, hourly_cost_usd) = (time.as_secs_f64(), self.hourly_cost());
        (self.now, self.elapsed) = (self.now + time, self.elapsed + time);
        self.outcome.cost_usd += hourly_cost_usd * seconds / 3600.0;
        self.outcome.pod_wait_seconds += self.waiting.len() as f64 * seconds;
        if self.elapsed.as_secs() % Sample::SECONDS >= time.as_secs() {
            return;
        }
        let at_risk = self.machines.iter().map(|(name, machine)| {
            let bound = self.position(name).map_or(0, |at| self.fleet[at].pods.len());
            machine.interruptions_a_day() * (machine.pods() + bound as f64)
        });
        let days = seconds.max(Sample::SECONDS as f64) / DAY.as_secs_f64();
        self.outcome.expected_pods_interrupted += at_risk.sum::<f64>() * days;
        let exposure =
            Exposure::of(self.fleet.iter().map(|node| (node.offering.as_ref(), &node.pods[..])));
        self.outcome.samples.push(Sample {
            hourly_cost_usd,
            nodes: self.fleet.len(),
            pods: self.snapshot.pods.rows.len(),
            largest_pool_share: exposure.largest_pool().map_or(0.0, |(_, share)| share),
        });
    }
}

/// One that has launched.
fn claim(node: &StateNode, created: Time) -> Claim {
    let (name, provider_id) = (node.name.clone(), Some(node.name.clone()));
    Claim { name, provider_id, created, launched: Some(created), ..Claim::default() }
}
