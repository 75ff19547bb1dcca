//! Short ways to write markets and requests, and to read plans.

use std::collections::BTreeSet;

use spotwright_optimizer::*;

pub const ZONES: [&str; 3] = ["a", "b", "c"];
pub const FAMILY: &str = "karpenter.k8s.aws/instance-family";
const ZONE_ID: &str = "topology.k8s.aws/zone-id";

/// Stands in for a struct literal, which non-exhaustive types do not allow.
pub fn with<T: Default>(edit: impl FnOnce(&mut T)) -> T {
    T::default().tap(edit)
}

pub trait Tap: Sized {
    fn tap(mut self, edit: impl FnOnce(&mut Self)) -> Self {
        edit(&mut self);
        self
    }
}

impl<T> Tap for T {}

pub fn labels<const N: usize>(pairs: [(&str, &str); N]) -> Labels {
    pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

/// A type that reserves nothing, so that its allocatable is its size.
pub fn machine(name: &str, vcpus: u64, gib: u64, score: f64) -> InstanceType {
    with(|t: &mut InstanceType| {
        t.name = name.into();
        t.family = name.split('.').next().unwrap().into();
        t.arch = "amd64".into();
        (t.cpu, t.memory) = (Millicores::from_vcpus(vcpus), Bytes::from_gib(gib));
        t.kubelet.capacity = Resources::new(t.cpu, t.memory);
        t.kubelet.capacity.pods = Some(110);
        t.kubelet.capacity.ephemeral_storage = Bytes::from_gib(20);
        t.scores.cpu = Some(Score::measured(score));
        t.labels = labels([(FAMILY, &t.family)]);
    })
}

pub trait Sold: Sized {
    fn sold(self, zone: &str, capacity_type: CapacityType, price: f64) -> Self;
    /// Edits the offering that was added last.
    fn last(self, edit: impl FnOnce(&mut Offering)) -> Self;
    fn gpus(self, count: u64, gib: u64) -> Self;

    /// A pool in the best band, with room to spare.
    fn spot(self, zone: &str, price: f64) -> Self {
        self.sold(zone, CapacityType::Spot, price).cap(Some(1000)).risk(Some(0.025))
    }
    fn on_demand(self, zone: &str, price: f64) -> Self {
        self.sold(zone, CapacityType::OnDemand, price)
    }
    fn cap(self, cap: Option<u32>) -> Self {
        self.last(|o| o.cap = cap)
    }
    fn risk(self, risk: Option<f64>) -> Self {
        self.last(|o| o.risk = risk)
    }
}

impl Sold for InstanceType {
    fn sold(self, zone: &str, capacity_type: CapacityType, price: f64) -> Self {
        let offering =
            Offering::new(ZoneId(format!("id-{zone}")), capacity_type, UsdPerHour(price));
        self.tap(|t| t.offerings.push(offering))
    }

    fn last(self, edit: impl FnOnce(&mut Offering)) -> Self {
        self.tap(|t| edit(t.offerings.last_mut().unwrap()))
    }

    fn gpus(self, count: u64, gib: u64) -> Self {
        self.tap(|t| {
            t.kubelet.capacity.extended.insert(Resources::NVIDIA_GPU.into(), count);
            t.gpu = Some(with(|gpu: &mut Gpu| gpu.memory = Some(Bytes::from_gib(gib))));
            t.scores.gpu = Some(Score::measured(gib as f64));
        })
    }
}

/// Its zones are named `a`, `b` and `c`.
pub fn market(types: impl IntoIterator<Item = InstanceType>) -> Market {
    let zone = |name: &str| {
        with(|z: &mut Zone| (z.id, z.name) = (ZoneId(format!("id-{name}")), name.into()))
    };
    with(|m: &mut Market| {
        (m.cloud, m.region) = ("aws".into(), "test-1".into());
        m.zones = ZONES.map(zone).into();
        m.zone_id_label = Some(ZONE_ID.into());
        m.reference.cpu = Some(Score::measured(100.0));
        m.reference.network = Some(Score::measured(1.0));
        m.reference.gpu = Some(Score::measured(16.0));
        m.instance_types = types.into_iter().collect();
    })
}

/// Pods labelled `app=ID`.
pub fn pods(id: &str, count: u32, millicores: u64, mib: u64) -> Workload {
    Workload::new(id, count, Resources::new(Millicores(millicores), Bytes::from_mib(mib)))
        .tap(|w| w.pod.labels = labels([("app", id)]))
}

/// For the most work per dollar, with no safety rules.
pub fn request(workloads: impl IntoIterator<Item = Workload>) -> Request {
    by_default(workloads).tap(|r| {
        r.policy.objective = Objective::WorkPerDollar;
        r.policy.drop_safety_rules();
    })
}

pub fn by_default(workloads: impl IntoIterator<Item = Workload>) -> Request {
    with(|r: &mut Request| r.workloads = workloads.into_iter().collect())
}

pub fn ask_for_gpus(workload: &mut Workload, count: u64) {
    workload.pod.requests.extended.insert(Resources::NVIDIA_GPU.into(), count);
}

pub fn is(key: &str, value: &str) -> Requirement {
    Requirement::new(key, Operator::In, [value])
}

pub fn select(requirement: Requirement) -> NodeSelector {
    NodeSelector::new("nodeSelector", vec![vec![requirement]])
}

fn app(id: &str) -> PodSelector {
    with(|s: &mut PodSelector| {
        (s.namespaces, s.requirements) = (Some(vec!["default".into()]), vec![is("app", id)])
    })
}

pub fn term(id: &str, key: &str) -> PodAffinity {
    with(|t: &mut PodAffinity| (t.selector, t.topology_key) = (app(id), key.into()))
}

pub fn spread(id: &str, key: &str, max_skew: u32) -> Spread {
    with(|s: &mut Spread| {
        (s.selector, s.topology_key, s.max_skew) = (app(id), key.into(), max_skew)
    })
}

pub fn port(number: u16) -> HostPort {
    with(|p: &mut HostPort| (p.port, p.protocol) = (number, "TCP".into()))
}

pub fn taint(key: &str) -> Taint {
    with(|t: &mut Taint| t.key = key.into())
}

pub fn node_pool(name: &str) -> NodePool {
    with(|pool: &mut NodePool| pool.name = name.into())
}

pub fn commitment(name: &str, covers: Coverage, off: f64) -> Commitment {
    with(|c: &mut Commitment| (c.name, c.covers, c.rate) = (name.into(), covers, Rate::Off(off)))
}

pub fn node_labels(t: &InstanceType, offering: &Offering) -> Labels {
    labels([
        (label::INSTANCE_TYPE, &t.name),
        (label::ARCH, &t.arch),
        (label::OS, "linux"),
        (label::REGION, "test-1"),
        (label::ZONE, offering.zone.0.trim_start_matches("id-")),
        (ZONE_ID, &offering.zone.0),
        (label::CAPACITY_TYPE, offering.capacity_type.as_str()),
    ])
    .tap(|all| all.extend(t.labels.clone()))
}

/// A node of the type's offering at position `offering`.
pub fn running(name: &str, t: &InstanceType, offering: usize, pods: Vec<Workload>) -> RunningNode {
    with(|node: &mut RunningNode| {
        node.name = name.into();
        node.labels = node_labels(t, &t.offerings[offering]);
        node.labels.insert(label::HOSTNAME.into(), name.into());
        node.capacity = t.kubelet.capacity.clone();
        node.allocatable = t.allocatable(&NodeClass::default());
        node.pods = pods;
    })
}

/// A plan, checked here too in case `plan` ever stops doing so.
#[track_caller]
pub fn solve(market: &Market, request: &Request) -> Plan {
    let plan = plan(market, request, &|| false).unwrap();
    assert_eq!(check(market, request, &plan), Ok(()));
    plan
}

pub fn types(plan: &Plan) -> Vec<&str> {
    let names: BTreeSet<_> = plan.nodes.iter().map(|g| g.instance_type.as_str()).collect();
    names.into_iter().collect()
}

pub fn pods_on(plan: &Plan, wanted: impl Fn(&NodeGroup) -> bool) -> u32 {
    let groups = plan.nodes.iter().filter(|g| wanted(g));
    groups.map(|g| g.count * g.pods.iter().map(|p| p.count).sum::<u32>()).sum()
}

pub fn unplaced(plan: &Plan) -> u32 {
    plan.unplaced.iter().map(|pods| pods.count).sum()
}

#[track_caller]
pub fn assert_near(actual: f64, expected: f64) {
    assert!((actual - expected).abs() < 1e-6, "{actual} is not {expected}");
}

#[track_caller]
pub fn assert_warns(plan: &Plan, words: &str) {
    assert!(plan.warnings.iter().any(|w| w.contains(words)), "no {words:?} in {:?}", plan.warnings);
}
