//! Seeded markets and requests.

use fastrand::Rng;
use spotwright_optimizer::*;

use crate::fixture::*;
use crate::property::Case;

pub fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

pub fn one_in(rng: &mut Rng, n: u32) -> bool {
    rng.u32(..n) == 0
}

/// Types whose prices follow their size loosely, as real ones do. Every cap is measured.
pub fn types(rng: &mut Rng, count: usize, largest_cap: u32) -> Vec<InstanceType> {
    let one = |i| {
        let vcpus = pick(rng, &[2, 4, 4, 8, 16]);
        let gib = vcpus * pick(rng, &[2, 4, 8]);
        let mut t = machine(&format!("f{i}.x{vcpus}"), vcpus, gib, rng.u32(70..160).into());
        t.kubelet.reserved_cpu = Millicores(pick(rng, &[0, 70]));
        t.kubelet.capacity.pods = Some(pick(rng, &[4, 8, 110, 110]));
        let list = (vcpus * 30 + gib * 4) as u32;
        for zone in ZONES {
            if !one_in(rng, 3) {
                let risk = Offering::BAND_RISK.get(rng.usize(..6)).copied();
                let price = f64::from(list * rng.u32(25..70)) / 1e5;
                t = t.spot(zone, price).cap(Some(rng.u32(..=largest_cap))).risk(risk);
            }
            if one_in(rng, 3) {
                t = t.on_demand(zone, f64::from(list) / 1e3);
            }
        }
        t
    };
    (0..count).map(one).collect()
}

pub fn workloads(rng: &mut Rng, shapes: usize, most_pods: u32) -> Vec<Workload> {
    let one = |i| {
        let (cpu, mib) =
            (pick(rng, &[500, 700, 1000, 1500, 2000, 3500]), pick(rng, &[512, 2048, 3000, 7000]));
        pods(&format!("w{i}"), rng.u32(1..=most_pods), cpu, mib)
    };
    (0..shapes).map(one).collect()
}

/// Pods that ask only for room, under a random weight, pool share, node charge and DaemonSet.
pub fn plain(rng: &mut Rng, types: Vec<InstanceType>, workloads: Vec<Workload>) -> Case {
    let mut request = request(workloads);
    request.policy.objective =
        pick(rng, &[Objective::WorkPerDollar, Objective::WorkPerDollar, Objective::Cost]);
    request.policy.availability_weight = pick(rng, &[0.0, 1.0, 1.0, 5.0]);
    request.policy.max_pool_share = pick(rng, &[1.0, 1.0, 1.0, 0.5, 0.25]);
    request.policy.node_cost = UsdPerHour(pick(rng, &[0.0, 0.0, 0.01]));
    if one_in(rng, 3) {
        request.daemon_sets.push(pods("agent", 0, 200, 256));
    }
    Case { market: market(types), request }
}

/// Rules about a single node: selectors, taints, ports, annotations, NodePools and running nodes.
pub fn with_node_rules(rng: &mut Rng) -> Case {
    let (type_count, shapes) = (rng.usize(3..9), rng.usize(1..6));
    let mut types = types(rng, type_count, 6);
    for t in &mut types {
        match rng.u32(..10) {
            0 => t.arch = "arm64".into(),
            1 => t.burstable = true,
            2 | 3 => *t = t.clone().gpus(pick(rng, &[1, 4]), pick(rng, &[16, 24])),
            4 => t.scores.cpu = None,
            _ => (),
        }
    }
    types.push(machine("std.x8", 8, 32, 100.0).spot("a", 0.2).cap(None).on_demand("b", 0.4));
    let mut workloads = workloads(rng, shapes, 14);
    workloads.iter_mut().for_each(|workload| add_node_rule(rng, workload));
    let mut case = plain(rng, types, workloads);
    let request = &mut case.request;
    if one_in(rng, 4) {
        let mut daemon = pods("exporter", 0, 300, 100);
        daemon.pod.host_ports.push(port(81));
        daemon.pod.node_selectors.push(select(node_requirement(rng)));
        request.daemon_sets.push(daemon);
    }
    request.node_pools = (0..pick(rng, &[0, 0, 1, 2, 3])).map(|i| pool(rng, i)).collect();
    for i in 0..pick(rng, &[0, 0, 1, 4]) {
        let node = running_node(rng, &format!("node-{i}"), &case.market, request);
        request.running_nodes.extend(node);
    }
    case
}

fn node_requirement(rng: &mut Rng) -> Requirement {
    let (key, value) = pick(
        rng,
        &[
            (label::ZONE, "a"),
            (label::ZONE, "b"),
            ("topology.ebs.csi.aws.com/zone", "c"),
            (label::CAPACITY_TYPE, "spot"),
            (label::CAPACITY_TYPE, "on-demand"),
            (label::ARCH, "amd64"),
            (label::ARCH, "arm64"),
            (FAMILY, "f1"),
            ("team", "shop"),
        ],
    );
    Requirement::new(key, pick(rng, &[Operator::In, Operator::In, Operator::NotIn]), [value])
}

fn add_node_rule(rng: &mut Rng, workload: &mut Workload) {
    for _ in 0..rng.u32(..3) {
        let pod = &mut workload.pod;
        match rng.u32(..14) {
            0 | 1 => pod.node_selectors.push(select(node_requirement(rng))),
            2 => {
                let terms = vec![vec![node_requirement(rng)], vec![node_requirement(rng)]];
                pod.node_selectors.push(NodeSelector::new("node affinity", terms));
            }
            3 => pod
                .preferred_nodes
                .push(with(|p: &mut PreferredNodes| p.requirements.push(node_requirement(rng)))),
            4 => pod.tolerations.push(Toleration::default()),
            5 => pod.host_ports = vec![port(rng.u16(80..82))],
            6 => pod.requests.ephemeral_storage = Bytes::from_gib(rng.u64(1..12)),
            7 => pod.priority = rng.i32(-1..3),
            8 => pod.hardware.max_spot_share = Some(pick(rng, &[0.0, 0.3, 0.6])),
            9 => pod.hardware.max_interruption = Some(0.1),
            10 => pod.hardware.min_cpu_score = Some("std".into()),
            11 => pod.hardware.prefer = "memory".parse().ok(),
            12 => pod.requests = Resources::default(),
            _ => {
                pod.hardware.min_gpu_memory = rng.bool().then_some(Bytes::from_gib(20));
                ask_for_gpus(workload, 1);
            }
        }
    }
}

fn pool(rng: &mut Rng, i: u32) -> NodePool {
    let mut pool = node_pool(&format!("pool-{i}"));
    pool.weight = pick(rng, &[0, 0, 10]);
    for _ in 0..rng.u32(..3) {
        match rng.u32(..7) {
            0 => pool
                .requirements
                .push(node_requirement(rng).tap(|r| r.key = r.key.replace("team", FAMILY))),
            1 => pool.taints = vec![taint("dedicated")],
            2 => pool.labels = labels([("team", "shop")]),
            3 => pool.limits.cpu = Some(Millicores::from_vcpus(rng.u64(..40))),
            4 => pool.limits.nodes = Some(rng.u64(..6)),
            5 => pool.node_class.max_pods = Some(5),
            _ => pool.requirements.push(
                Requirement::new(FAMILY, Operator::Exists, [""; 0]).tap(|r| r.min_values = Some(2)),
            ),
        }
    }
    pool
}

fn running_node(
    rng: &mut Rng,
    name: &str,
    market: &Market,
    request: &Request,
) -> Option<RunningNode> {
    let t = rng.choice(&market.instance_types)?;
    let resident = pick(rng, &request.workloads).tap(|w| w.count = rng.u32(1..3));
    let mut node = running(name, t, rng.choice(0..t.offerings.len())?, vec![resident]);
    node.unschedulable = one_in(rng, 6);
    if let Some(pool) = rng.choice(&request.node_pools) {
        node.labels.insert(label::NODE_POOL.into(), pool.name.clone());
        node.labels.extend(pool.labels.clone());
        node.taints.clone_from(&pool.taints);
    }
    Some(node)
}

pub fn topology_key(rng: &mut Rng) -> &'static str {
    pick(rng, &[label::ZONE, label::ZONE, label::HOSTNAME, label::HOSTNAME, label::CAPACITY_TYPE])
}

/// Adds rules between pods, and rules about money.
pub fn with_every_rule(rng: &mut Rng) -> Case {
    let mut case = with_node_rules(rng);
    let Request { workloads, running_nodes, policy, .. } = &mut case.request;
    let ids: Vec<_> = workloads.iter().map(|w| w.id.clone()).collect();
    for workload in workloads.iter_mut() {
        add_topology_rules(rng, workload, &ids);
    }
    for resident in running_nodes.iter_mut().flat_map(|node| &mut node.pods) {
        resident.pod = workloads.iter().find(|w| w.id == resident.id).unwrap().pod.clone();
    }
    for name in ["first", "second"] {
        if one_in(rng, 4) {
            let sizes = [
                Coverage::Nodes(2),
                Coverage::Cpu(Millicores(20_000)),
                Coverage::Spend(UsdPerHour(0.5)),
            ];
            let zone = one_in(rng, 3).then(|| "b".into());
            policy
                .commitments
                .push(commitment(name, pick(rng, &sizes), 0.4).tap(|c| c.zone = zone));
        }
    }
    match rng.u32(..12) {
        0 => policy.budget = Some(UsdPerHour(rng.f64() * 4.0)),
        1 => {
            (policy.objective, policy.budget) = (Objective::Work, Some(UsdPerHour(rng.f64() * 6.0)))
        }
        2 => policy.max_premium = Some(0.03),
        3 => policy.namespace_budgets.extend([("default".into(), UsdPerHour(rng.f64() * 4.0))]),
        4 => policy.discounts.push(with(|d: &mut Discount| {
            (d.instance_types, d.rate) = (vec!["f1*".into()], Rate::Off(0.3))
        })),
        5 => policy.overhead = Overhead::None,
        6 => policy.exclude.push("f?.x4".into()),
        7 => case.market.assumed_daemon_sets.extend([("proxy".into(), Millicores(100))]),
        _ => (),
    }
    let Request { workloads, policy, .. } = &mut case.request;
    if rng.bool() {
        policy.spread_replicas = pick(rng, &[None, None, Some(true)]);
        policy.max_pool_share = pick(rng, &[policy.max_pool_share, Policy::DEFAULT_POOL_SHARE]);
    }
    if rng.bool() && policy.objective == Objective::WorkPerDollar {
        policy.objective = Objective::Auto;
        workloads.iter_mut().for_each(|w| w.elastic = rng.bool().then_some(Elasticity::Job));
    }
    case
}

fn add_topology_rules(rng: &mut Rng, workload: &mut Workload, ids: &[String]) {
    for _ in 0..pick(rng, &[0, 1, 1, 2]) {
        let other = if one_in(rng, 3) { pick(rng, ids) } else { workload.id.clone() };
        let (key, preferred, pod) = (topology_key(rng), one_in(rng, 5), &mut workload.pod);
        match rng.u32(..5) {
            0 => pod.affinity.push(term(&pick(rng, ids), key).tap(|t| t.preferred = preferred)),
            1 | 2 => pod.anti_affinity.push(term(&other, key).tap(|t| t.preferred = preferred)),
            _ => pod.spread.push(spread(&other, key, rng.u32(1..4)).tap(|s| {
                (s.preferred, s.ignore_node_affinity, s.honor_taints) =
                    (preferred, one_in(rng, 6), one_in(rng, 6));
                s.min_domains = one_in(rng, 6).then(|| rng.u32(2..5));
            })),
        }
    }
}
