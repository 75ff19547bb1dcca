//! A cluster made of JSON objects, read as the watches read them.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use spotwright_control::nodes::learning::History;
use spotwright_control::nodes::node_claim::NewClaim;
use spotwright_control::nodes::provisioning::{Allowance, Batch, Decision, Nominations, decide};
use spotwright_control::nodes::{Pods, ReconcileContext, ResolvedPolicy, resolve_policies};
use spotwright_core::cluster::{self, ClusterSnapshot, Order, StateNode, Table};
use spotwright_core::time::{self, Time};
use spotwright_core::{Catalog, OfferingKey};
use spotwright_k8s::cache::Cache;
use spotwright_k8s::crds::manifest;
use spotwright_k8s::node_claim::node_claim;
use spotwright_k8s::objects::{self, Class, PodReader, References};
use spotwright_optimizer::{
    Bytes, CapacityType, InstanceType, Market, Millicores, Offering, Resources, Score, UsdPerHour,
    Zone, ZoneId,
};

use crate::nodes::reconcile::timer;

pub(super) const ZONES: [&str; 3] = ["euw1-az1", "euw1-az2", "euw1-az3"];

#[derive(Default)]
pub(super) struct World {
    pub cache: Cache,
    pub market: Market,
    pub history: History,
    pub nominations: Nominations,
    pub paused: Option<&'static str>,
    pub now: Time,
    pub is_restless: bool,
    reader: PodReader,
    serial: usize,
}

pub(super) fn put<T>(table: &mut Table<T>, key: &str, row: T) {
    Arc::make_mut(&mut table.rows).insert(key.into(), Arc::new(row));
}

pub(super) fn typed<K: serde::de::DeserializeOwned>(object: &Value) -> K {
    K::deserialize(object).unwrap()
}

pub(super) fn spot(zone: &str) -> OfferingKey {
    let (instance_type, zone) = ("c7a.xlarge".into(), ZoneId(zone.into()));
    OfferingKey { instance_type, zone, capacity_type: CapacityType::Spot }
}

/// A pod's `volumes`, with this one claim.
pub(super) fn mounting(claim: &str) -> Value {
    json!([{"name": "data", "persistentVolumeClaim": {"claimName": claim}}])
}

/// An edit for [`World::pod`].
pub(super) fn with_cpu(cpu: &str) -> impl Fn(&mut Value) {
    move |pod| pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] = json!(cpu)
}

/// One type of 4 vCPUs, a little dearer in each zone than in the one before.
fn market() -> Market {
    let mut market = Market::default();
    let mut node = InstanceType::default();
    (node.name, node.family, node.arch) = ("c7a.xlarge".into(), "c7a".into(), "amd64".into());
    (node.cpu, node.memory) = (Millicores(4000), Bytes::from_gib(8));
    node.kubelet.capacity = Resources::new(node.cpu, node.memory);
    node.scores.cpu = Some(Score::measured(30_000.0));
    market.reference = node.scores.clone();
    for (index, id) in ZONES.into_iter().enumerate() {
        let mut zone = Zone::default();
        (zone.id, zone.name) = (ZoneId(id.into()), id.into());
        let price = UsdPerHour(0.06 + 0.001 * index as f64);
        let mut offering = Offering::new(zone.id.clone(), CapacityType::Spot, price);
        (offering.risk, offering.cap) = (Some(0.025), Some(1000));
        let on_demand = Offering::new(zone.id.clone(), CapacityType::OnDemand, UsdPerHour(0.22));
        node.offerings.extend([offering, on_demand]);
        market.zones.push(zone);
    }
    market.instance_types.push(node);
    market
}

impl World {
    /// Adds a type that is `times` as large as the usual one, at `price` times its prices.
    pub fn sell(&mut self, name: &str, times: u64, price: f64) {
        let mut sold = self.market.instance_types[0].clone();
        (sold.name, sold.cpu.0, sold.memory.0) =
            (name.into(), sold.cpu.0 * times, sold.memory.0 * times);
        sold.kubelet.capacity = Resources::new(sold.cpu, sold.memory);
        sold.offerings.iter_mut().for_each(|offering| offering.price.0 *= price);
        self.market.instance_types.push(sold);
    }

    /// Changes the NodePool `default`.
    pub fn edit_pool(&mut self, edit: impl FnOnce(&mut Value)) {
        let mut pool = manifest(&self.cache.node_pools.get("default").unwrap().object);
        edit(&mut pool);
        put(&mut self.cache.node_pools, "default", objects::pool(&typed(&pool)).unwrap());
    }

    pub fn put_node_class(&mut self, class: &Value) {
        put(&mut self.cache.node_classes, "default", Class::of_ec2(&typed(class)).unwrap());
    }

    /// With the NodePool `default`, and a policy that provisions it and has these further settings.
    pub fn new(mut spec: Value) -> Self {
        (spec["nodePools"], spec["mode"]) = (json!(["default"]), json!("Provision"));
        if spec["provisioning"]["maxPriceAge"].is_null() {
            spec["provisioning"]["maxPriceAge"] = json!("Never");
        }
        let now = time::parse("2026-03-01T12:00:00Z").unwrap();
        let mut world = Self { market: market(), now, ..Self::default() };
        world.put_policy("default", spec);
        world.set_pool(1, json!([{"nodes": "100%"}]));
        world
    }

    /// The same, for the most work per dollar and with no safety rules.
    pub fn for_work(mut spec: Value) -> Self {
        spec["objective"] = json!("work-per-dollar");
        (spec["maxPoolShare"], spec["spreadReplicas"]) = (json!(1), json!(false));
        Self::new(spec)
    }

    pub fn put_policy(&mut self, name: &str, spec: Value) {
        let policy = json!({"metadata": {"name": name, "uid": name}, "spec": spec});
        put(&mut self.cache.policies, name, objects::policy(&typed(&policy)));
    }

    /// Binds the claim `default/data` to a volume in `zone`.
    pub fn put_volume(&mut self, zone: &str) {
        let zone =
            json!({"key": "topology.kubernetes.io/zone", "operator": "In", "values": [zone]});
        let affinity = json!({"required": {"nodeSelectorTerms": [{"matchExpressions": [zone]}]}});
        let volume = json!({"metadata": {"name": "data"}, "spec": {"nodeAffinity": affinity}});
        put(&mut self.cache.cluster.volumes, "data", objects::volume(&typed(&volume)).unwrap());
        self.put_volume_claim("data", json!({"volumeName": "data"}));
    }

    pub fn put_volume_claim(&mut self, name: &str, spec: Value) {
        let claim = objects::volume_claim(&typed(&json!({"metadata": {}, "spec": spec})));
        put(&mut self.cache.cluster.volume_claims, &format!("default/{name}"), claim);
    }

    pub fn set_pool(&mut self, generation: i64, budgets: Value) {
        self.put_pool("default", generation, budgets);
    }

    pub fn put_pool(&mut self, name: &str, generation: i64, budgets: Value) {
        let class =
            json!({"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": "default"});
        let hash =
            json!({"karpenter.sh/nodepool-hash": "1", "karpenter.sh/nodepool-hash-version": "v3"});
        let pool = json!({
            "metadata": {"name": name, "uid": name, "generation": generation, "annotations": hash},
            "spec": {"template": {"spec": {"nodeClassRef": class}}, "disruption": {"budgets": budgets}},
            "status": {"conditions": [{"type": "Ready", "status": "True"}]},
        });
        put(&mut self.cache.node_pools, name, objects::pool(&typed(&pool)).unwrap());
    }

    pub fn pass(&mut self, time: Duration) {
        self.now += time;
    }

    fn next(&mut self, prefix: &str) -> String {
        self.serial += 1;
        format!("{prefix}-{:04}", self.serial)
    }

    /// A 3-vCPU pod of the ReplicaSet `web` that the scheduler has refused, after `edit`.
    pub fn pod(&mut self, edit: impl FnOnce(&mut Value)) -> String {
        let name = self.next("web");
        let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "controller": true});
        let refusal = json!({"type": "PodScheduled", "reason": "Unschedulable", "lastTransitionTime": self.now});
        let mut pod = json!({
            "metadata": {"name": name, "namespace": "default", "uid": name, "ownerReferences": [owner]},
            "spec": {"containers": [{"name": "web", "resources": {"requests": {"cpu": "3", "memory": "1Gi"}}}]},
            "status": {"conditions": [refusal]},
        });
        edit(&mut pod);
        let pod = self.reader.read(&typed(&pod), &References::default()).unwrap().unwrap();
        put(&mut self.cache.cluster.pods, &name, pod);
        name
    }

    pub fn waiting(&mut self, count: usize) -> Vec<String> {
        (0..count).map(|_| self.pod(|_| {})).collect()
    }

    fn launched(&mut self, mut claim: Value) -> Value {
        let read = objects::claim(&typed(&claim), self.now).unwrap();
        let sold = self.market.instance_type(&read.labels["node.kubernetes.io/instance-type"]);
        let (cpu, memory) = sold.map_or((4000, 8 << 30), |own| (own.cpu.0, own.memory.0));
        let size = json!({"cpu": format!("{cpu}m"), "memory": memory.to_string(), "pods": "58"});
        claim["metadata"]["creationTimestamp"] = json!(self.now);
        claim["status"] =
            json!({"providerID": claim["metadata"]["name"], "capacity": size, "allocatable": size});
        self.put_claim(&claim);
        claim
    }

    pub fn put_claim(&mut self, claim: &Value) {
        let claim = objects::claim(&typed(claim), self.now).unwrap();
        put(&mut self.cache.cluster.claims, &claim.name.clone(), claim);
    }

    /// A claim of Karpenter's that has launched.
    pub fn karpenter_claims(&mut self, key: &OfferingKey) -> Value {
        let labels = json!({
            "karpenter.sh/nodepool": "default",
            "karpenter.sh/capacity-type": key.capacity_type,
            "node.kubernetes.io/instance-type": key.instance_type,
            "topology.kubernetes.io/zone": key.zone,
        });
        let name = self.next("default");
        self.launched(json!({"metadata": {"name": name, "labels": labels}}))
    }

    pub fn object(&self, claim: &NewClaim) -> Value {
        manifest(&node_claim(claim, self.cache.node_pools.get(&claim.pool.name).unwrap()))
    }

    /// Launches claims of ours, and nominates their pods.
    pub fn launch(&mut self, claims: &[NewClaim]) -> Vec<Value> {
        let launch = |claim: &NewClaim| {
            self.nominations.nominate(&claim.pods, &claim.name, true);
            self.launched(self.object(claim))
        };
        claims.iter().map(launch).collect()
    }

    /// Gives a launched claim its initialized node, and returns the name of both.
    pub fn open(&mut self, mut claim: Value) -> String {
        let read = objects::claim(&typed(&claim), self.now).unwrap();
        let done = |kind| json!({"type": kind, "status": "True", "lastTransitionTime": self.now});
        claim["status"]["conditions"] =
            json!([done("Registered"), done("Initialized"), done("Ready")]);
        let mut node = json!({
            "metadata": {"name": read.name, "labels": read.labels},
            "spec": {"providerID": read.name, "taints": claim["spec"]["taints"]},
            "status": claim["status"],
        });
        node["metadata"]["labels"]["karpenter.sh/initialized"] = json!("true");
        put(&mut self.cache.cluster.nodes, &read.name, objects::node(&typed(&node)).unwrap());
        self.put_claim(&claim);
        read.name
    }

    /// A node with one pod.
    pub fn running(&mut self, key: &OfferingKey) -> String {
        self.running_with(key, |_| {})
    }

    pub fn running_with(&mut self, key: &OfferingKey, edit: impl FnOnce(&mut Value)) -> String {
        let claim = self.karpenter_claims(key);
        let name = self.open(claim);
        self.pod(|pod| {
            edit(pod);
            pod["spec"]["nodeName"] = json!(name);
        });
        name
    }

    /// Puts a gate on a node.
    pub fn gate(&mut self, node: &str) {
        let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {}});
        let rule =
            json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
        self.pod(|pod| {
            pod["metadata"]["labels"] = json!({"spotwright.io/guard": "gate"});
            pod["metadata"]["ownerReferences"][0]["kind"] = json!("Node");
            pod["spec"] =
                json!({"nodeName": node, "containers": [{"name": "pause"}], "affinity": rule});
        });
    }

    /// Removes a node with its pods.
    pub fn remove(&mut self, name: &str) {
        Arc::make_mut(&mut self.cache.cluster.claims.rows).remove(name);
        Arc::make_mut(&mut self.cache.cluster.nodes.rows).remove(name);
        Arc::make_mut(&mut self.cache.cluster.pods.rows)
            .retain(|_, pod| pod.node.as_deref() != Some(name));
    }

    /// Calls `look` with what a round would see.
    pub fn round<T>(
        &mut self,
        look: impl FnOnce(&ReconcileContext, &ResolvedPolicy, &[StateNode], Pods) -> T,
    ) -> T {
        let catalog = Catalog::new(&self.market);
        // What a scenario has not put into the cache counts as listed and empty.
        let cache = ClusterSnapshot { unread: Vec::new(), ..self.cache.snapshot() };
        let policies = self.cache.policies();
        let mut fleet = cluster::assemble(&cache, &[], &catalog);
        let pending = self.nominations.fill(&cache, &mut fleet, &self.history, self.now);
        let context = ReconcileContext {
            cluster: &cache,
            policies: &policies,
            catalog: &catalog,
            history: &self.history,
            timer,
            now: self.now,
        };
        let (able, unable) = resolve_policies(&context, self.paused);
        assert!(unable.is_empty(), "{unable:?}");
        look(&context, &able[0], &fleet, pending)
    }

    pub fn fleet(&mut self) -> Vec<StateNode> {
        self.round(|_, _, fleet, _| fleet.to_vec())
    }

    /// Why the policy only observes.
    pub fn blocker(&mut self) -> Option<&'static str> {
        self.round(|_, resolved, _, _| resolved.blocker.as_ref().map(|blocker| blocker.reason))
    }

    pub fn order(&mut self) -> Order {
        Order { plan: self.next("p"), ..Order::default() }
    }

    pub fn decide(&mut self) -> Option<Decision> {
        let (order, is_restless) = (self.order(), self.is_restless);
        self.round(|context, resolved, fleet, mut pending| {
            decide(
                context,
                resolved,
                fleet,
                &mut pending,
                &Batch::default(),
                &order,
                Allowance { nodes: usize::MAX, may_steer: true, is_restless },
            )
            .unwrap()
        })
    }

    pub fn claims(&mut self) -> Vec<NewClaim> {
        self.decide().map_or_else(Vec::new, |decision| decision.claims)
    }

    /// The zone of each node that would be claimed now.
    pub fn zones(&mut self) -> Vec<String> {
        let claims = self.claims();
        claims.iter().map(|claim| claim.pins["topology.kubernetes.io/zone"].clone()).collect()
    }
}
