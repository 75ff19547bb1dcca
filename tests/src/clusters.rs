//! Made-up clusters with production's rules, drawn from a seed.

use fastrand::Rng;
use spotwright_optimizer::*;

/// Replica counts, each as likely as the others. One workload in fifty has 20 to 60 instead.
const REPLICAS: [u32; 12] = [1, 1, 2, 2, 2, 3, 3, 3, 4, 6, 9, 12];

/// What a cluster has beside its workloads' rules.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Setting {
    /// Nothing: every pod needs a new node.
    Empty,
    /// A quarter of the pods run already, on half-full nodes that stay.
    Running,
    /// A fifth of the workloads must be on-demand, and a Savings Plan covers about two thirds of that.
    Committed,
    /// Both.
    RunningCommitted,
    /// Every pod runs on a half-full node, and nine nodes in ten may be deleted.
    Movable,
}

impl Setting {
    pub const ALL: [Self; 5] =
        [Self::Empty, Self::Running, Self::Committed, Self::RunningCommitted, Self::Movable];

    pub fn name(self) -> &'static str {
        match self {
            Self::Empty => "empty",
            Self::Running => "running",
            Self::Committed => "committed",
            Self::RunningCommitted => "running+committed",
            Self::Movable => "movable",
        }
    }
}

/// Workloads of 100m to 4 vCPUs with 1 to 8 GiB per vCPU: 60% spread over zones, 25% anti-affine over hosts
/// and a third elastic. Even seeds have round requests, and odd ones requests that all differ.
pub fn draw(market: &Market, workloads: usize, setting: Setting, seed: u64) -> Request {
    let (mut rng, mut request) = (Rng::with_seed(seed), Request::default());
    let is_committed = matches!(setting, Setting::Committed | Setting::RunningCommitted);
    for number in 0..workloads {
        let (millicores, gib_per_vcpu) = match seed % 2 {
            0 => (
                rng.choice([100.0, 250.0, 500.0, 1000.0, 2000.0, 4000.0]).unwrap(),
                2f64.powi(rng.i32(0..4)),
            ),
            _ => (100.0 * 40f64.powf(rng.f64()), 8f64.powf(rng.f64())),
        };
        let memory = Bytes::from_mib((millicores * gib_per_vcpu * 1.024) as u64);
        let replicas =
            if rng.u32(..50) == 0 { rng.u32(20..=60) } else { rng.choice(REPLICAS).unwrap() };
        let mut workload =
            service(number, replicas, Resources::new(Millicores(millicores as u64), memory));
        add_rules(&mut rng, &mut workload);
        if rng.u32(..5) == 0 && is_committed {
            let on_demand = Requirement::new(label::CAPACITY_TYPE, Operator::In, ["on-demand"]);
            workload
                .pod
                .node_selectors
                .push(NodeSelector::new("nodeSelector", vec![vec![on_demand]]));
        }
        request.workloads.push(workload);
    }
    if is_committed {
        let on_demand =
            request.workloads.iter().filter(|workload| !workload.pod.node_selectors.is_empty());
        let vcpus: f64 =
            on_demand.map(|pods| pods.pod.requests.cpu.vcpus() * f64::from(pods.count)).sum();
        let mut plan = Commitment::default();
        (plan.name, plan.covers, plan.rate) =
            ("savings-plan".into(), Coverage::Spend(UsdPerHour(0.024 * vcpus)), Rate::Off(0.28));
        request.policy.commitments.push(plan);
    }
    match setting {
        Setting::Running | Setting::RunningCommitted => {
            start_pods(&mut rng, market, &mut request, 0.25)
        }
        Setting::Movable => {
            start_pods(&mut rng, market, &mut request, 1.0);
            request.running_nodes.iter_mut().for_each(|node| node.movable = rng.u32(..10) > 0);
        }
        Setting::Empty | Setting::Committed => {}
    }
    request
}

pub fn service(number: usize, replicas: u32, requests: Resources) -> Workload {
    let mut workload =
        Workload::new(format!("default/Deployment/service-{number}"), replicas, requests);
    workload.pod.labels.insert("app".into(), format!("service-{number}"));
    workload
}

pub fn add_rules(rng: &mut Rng, workload: &mut Workload) {
    let mut own = PodSelector::default();
    own.namespaces = Some(vec!["default".into()]);
    own.requirements.push(Requirement::new("app", Operator::In, [&workload.pod.labels["app"]]));
    if rng.f64() < 0.6 {
        let mut spread = Spread::default();
        (spread.selector, spread.topology_key, spread.max_skew) =
            (own.clone(), label::ZONE.into(), 1);
        workload.pod.spread.push(spread);
    }
    if rng.f64() < 0.25 {
        let mut term = PodAffinity::default();
        (term.selector, term.topology_key) = (own, label::HOSTNAME.into());
        workload.pod.anti_affinity.push(term);
    }
    workload.elastic = (rng.u32(..3) == 0).then_some(Elasticity::CpuAutoscaler);
}

/// An empty running node of the type's offering.
pub fn node(
    market: &Market,
    name: String,
    sold: &InstanceType,
    offering: &Offering,
) -> RunningNode {
    let zones = market.zones_named([]);
    let zone = zones.iter().find(|zone| zone.id == offering.zone).unwrap();
    let mut node = RunningNode::default();
    node.labels = sold.labels.clone();
    let labels = [
        (label::HOSTNAME, &*name),
        (label::INSTANCE_TYPE, &sold.name),
        (label::ARCH, &sold.arch),
        (label::ZONE, &zone.name),
        (label::CAPACITY_TYPE, offering.capacity_type.as_str()),
    ];
    node.labels.extend(labels.map(|(key, value)| (key.into(), value.into())));
    (node.capacity, node.allocatable) =
        (sold.kubelet.capacity.clone(), sold.allocatable(&NodeClass::default()));
    node.name = name;
    node
}

/// Moves about `share` of each workload's pods onto nodes of 8 to 32 vCPUs, each until it is half full.
fn start_pods(rng: &mut Rng, market: &Market, request: &mut Request, share: f64) {
    let is_usual = |sold: &&InstanceType| {
        (8.0..=32.0).contains(&sold.cpu.vcpus())
            && (4.0..=8.0).contains(&(sold.memory.gib() / sold.cpu.vcpus()))
            && sold.arch == "amd64"
            && sold.name.starts_with(['m', 'r'])
    };
    let types = market.instance_types.iter().filter(is_usual);
    let offers: Vec<_> = types
        .flat_map(|sold| sold.offerings.iter().map(move |offering| (sold, offering)))
        .collect();
    // By zone and by whether it is on-demand, the node that is being filled.
    let mut filling = vec![[None::<usize>; 2]; market.zones.len()];
    let mut waiting = Vec::new();
    for (at, workload) in request.workloads.iter_mut().enumerate() {
        let started = ((share * f64::from(workload.count) + rng.f64()) as u32).min(workload.count);
        let first_zone = rng.usize(..market.zones.len());
        waiting.extend(
            (0..started as usize).map(|turn| (at, (first_zone + turn) % market.zones.len())),
        );
        workload.count -= started;
    }
    rng.shuffle(&mut waiting);
    for (at, zone) in waiting {
        let mut pod = request.workloads[at].clone();
        pod.count = 1;
        let is_on_demand = !pod.pod.node_selectors.is_empty();
        let takes = |node: &RunningNode| {
            let used = |of: fn(&Resources) -> u64| {
                node.pods.iter().map(|pods| of(&pods.pod.requests)).sum::<u64>()
                    + of(&pod.pod.requests) / 2
            };
            2 * used(|r| r.cpu.0) <= node.allocatable.cpu.0
                && 2 * used(|r| r.memory.0) <= node.allocatable.memory.0
                && node.pods.iter().all(|other| other.id != pod.id)
        };
        let open = &mut filling[zone][usize::from(is_on_demand)];
        if !open.is_some_and(|open| takes(&request.running_nodes[open])) {
            let wanted = if is_on_demand { CapacityType::OnDemand } else { CapacityType::Spot };
            let holds = |sold: &InstanceType| {
                sold.memory.0 > 2 * pod.pod.requests.memory.0 || sold.cpu.vcpus() >= 32.0
            };
            let here = offers.iter().filter(|(sold, o)| {
                o.zone == market.zones[zone].id && o.capacity_type == wanted && holds(sold)
            });
            let (sold, offering) = rng.choice(here.collect::<Vec<_>>()).unwrap();
            *open = Some(request.running_nodes.len());
            request.running_nodes.push(node(
                market,
                format!("node-{:05}", request.running_nodes.len()),
                sold,
                offering,
            ));
        }
        request.running_nodes[open.unwrap()].pods.push(pod);
    }
}
