//! The automatic objective and the safety rules.

use std::collections::BTreeMap;

use spotwright_optimizer::*;

use crate::fixture::*;

fn in_every_zone(t: InstanceType, price: f64) -> InstanceType {
    ZONES.iter().zip([0.0, 0.001, 0.002]).fold(t, |t, (zone, more)| t.spot(zone, price + more))
}

fn elastic(workload: Workload) -> Workload {
    workload.tap(|w| w.elastic = Some(Elasticity::CpuAutoscaler))
}

fn pods_of(plan: &Plan, id: &str, instance_type: &str) -> u32 {
    let groups = plan.nodes.iter().filter(|group| group.instance_type == instance_type);
    groups.flat_map(|g| g.pods.iter().filter(|p| p.workload == id).map(|p| p.count * g.count)).sum()
}

fn largest_pool(plan: &Plan) -> u32 {
    let mut pools = BTreeMap::new();
    for group in plan.nodes.iter().filter(|group| group.capacity_type == CapacityType::Spot) {
        let pods: u32 = group.pods.iter().map(|pods| pods.count * group.count).sum();
        *pools.entry((&group.instance_type, &group.zone)).or_default() += pods;
    }
    pools.into_values().max().unwrap()
}

fn slow_and_fast() -> Market {
    market([
        machine("slow.large", 4, 16, 100.0).spot("a", 0.1),
        machine("fast.large", 4, 16, 150.0).spot("a", 0.13),
    ])
}

#[test]
fn a_measured_ratio_replaces_the_benchmarks_for_its_workload_alone() {
    let measured = |id, speeds: &str| {
        elastic(pods(id, 8, 1000, 1024)).tap(|w| w.pod.hardware.speed = speeds.parse().ok())
    };
    let workloads = [measured("doubted", "slow=1,fast=1.1,fsat=1"), measured("scored", "")];
    let request = by_default(workloads).tap(|r| r.policy.drop_safety_rules());
    let plan = plan(&slow_and_fast(), &request, &|| false).unwrap();
    assert_eq!(check(&slow_and_fast(), &request, &plan), Ok(()));
    let placed = [pods_of(&plan, "doubted", "slow.large"), pods_of(&plan, "scored", "fast.large")];
    assert_eq!(placed, [8, 8]);
    assert!(plan.warnings.iter().any(|warning| warning.contains("speed names fsat")));

    let mut on_fast = by_default([measured("doubted", "slow=1,fast=1.1")]);
    on_fast.policy.include = vec!["fast.*".into()];
    let work =
        spotwright_optimizer::plan(&slow_and_fast(), &on_fast, &|| false).unwrap().totals.work;
    assert!((work / 8.0 - 110.0).abs() < 2.0, "{work}");
}

#[test]
fn only_elastic_pods_pay_for_speed() {
    let workloads = [pods("fixed", 8, 1000, 1024), elastic(pods("scaled", 8, 1000, 1024))];
    let plan = solve(&slow_and_fast(), &by_default(workloads));
    assert_eq!(
        (pods_of(&plan, "fixed", "slow.large"), pods_of(&plan, "scaled", "fast.large")),
        (8, 8)
    );
    let reasons: Vec<_> = plan.workload_costs.iter().map(|costs| costs.elastic).collect();
    assert_eq!(reasons, [None, Some(Elasticity::CpuAutoscaler)]);
}

#[test]
fn a_preference_makes_a_workload_elastic() {
    let workload = pods("web", 8, 1000, 1024).tap(|w| w.pod.hardware.prefer = "cpu".parse().ok());
    assert_eq!(types(&solve(&slow_and_fast(), &by_default([workload]))), ["fast.large"]);
}

#[test]
fn fixed_pods_fill_the_room_that_elastic_ones_leave() {
    let workloads = [pods("fixed", 1, 1000, 1024), elastic(pods("scaled", 1, 3000, 1024))];
    let plan = solve(&slow_and_fast(), &by_default(workloads));
    assert_eq!((plan.totals.nodes, types(&plan)), (1, vec!["fast.large"]));
}

#[test]
fn dear_fixed_pods_do_not_make_speed_look_cheap() {
    // Speed costs more than it gives, but would still raise one ratio over all the pods.
    let market = market([
        machine("slow.large", 4, 16, 100.0).spot("a", 0.1),
        machine("fast.large", 4, 16, 120.0).spot("a", 0.14),
        machine("big.large", 4, 512, 100.0).on_demand("a", 3.0),
    ]);
    let workloads = [pods("db", 2, 4000, 400 * 1024), elastic(pods("scaled", 8, 1000, 1024))];
    assert_eq!(pods_of(&solve(&market, &by_default(workloads)), "scaled", "slow.large"), 8);
}

#[test]
fn fixed_pods_pay_a_little_for_calm_but_not_much() {
    for (calm_price, expected) in [(0.104, "calm.large"), (0.11, "risky.large")] {
        let risky = machine("risky.large", 4, 16, 100.0).spot("a", 0.1).risk(Some(0.25));
        let market = market([risky, machine("calm.large", 4, 16, 100.0).spot("a", calm_price)]);
        assert_eq!(types(&solve(&market, &by_default([pods("web", 8, 1000, 1024)]))), [expected]);
    }
}

#[test]
fn no_pool_holds_over_a_third_of_the_pods_once_they_request_over_16_vcpus() {
    let market = market([in_every_zone(machine("m.large", 4, 16, 100.0), 0.1)]);
    let few = solve(&market, &by_default([pods("web", 16, 1000, 1024)]));
    assert_eq!((largest_pool(&few), few.safety.max_pool_share), (16, None));
    let many = solve(&market, &by_default([pods("web", 36, 1000, 1024)]));
    assert_eq!(largest_pool(&many), 12);
    assert_near(many.safety.cost.unwrap().0, 3.0 * 0.001 + 3.0 * 0.002);
}

#[test]
fn the_default_share_gives_way_before_on_demand_is_bought_and_a_given_one_does_not() {
    let market = market([machine("m.large", 4, 16, 100.0)
        .spot("a", 0.1)
        .spot("b", 0.11)
        .on_demand("a", 0.3)]);
    let on_demand =
        |plan: &Plan| pods_on(plan, |group| group.capacity_type == CapacityType::OnDemand);
    let mut request = by_default([pods("web", 48, 1000, 1024)]);
    let plan = solve(&market, &request);
    assert_eq!(
        (on_demand(&plan), largest_pool(&plan), plan.safety.max_pool_share),
        (0, 24, Some(0.5))
    );
    assert_warns(&plan, "pool share of a third gave way to 50%");

    request.policy.max_pool_share = 1.0 / 3.0;
    assert_eq!(on_demand(&solve(&market, &request)), 16);
}

#[test]
fn the_default_share_stays_where_only_the_caps_send_pods_on_demand() {
    let capped = ZONES
        .iter()
        .fold(machine("m.large", 4, 16, 100.0), |t, zone| t.spot(zone, 0.1).cap(Some(2)));
    let plan =
        solve(&market([capped.on_demand("a", 0.3)]), &by_default([pods("web", 48, 1000, 1024)]));
    assert_eq!(plan.safety.max_pool_share, Some(1.0 / 3.0));
}

#[test]
fn no_spot_node_holds_every_replica() {
    let market = market([machine("m.large", 4, 16, 100.0).spot("a", 0.1)]);
    let mut request = by_default([pods("web", 3, 500, 512), pods("solo", 1, 500, 512)]);
    assert_eq!(solve(&market, &request).totals.nodes, 2);
    request.policy.spread_replicas = Some(false);
    assert_eq!(solve(&market, &request).totals.nodes, 1);
}

#[test]
fn replicas_count_together_across_numbered_ids_and_running_nodes() {
    let m = machine("m.large", 4, 16, 100.0).spot("a", 0.1);
    let split = by_default([pods("db#1", 1, 500, 512), pods("db#2", 1, 500, 1024)]);
    assert_eq!(solve(&market([m.clone()]), &split).totals.nodes, 2);

    let mut request = by_default([pods("web", 1, 500, 512)]);
    request.running_nodes.push(running("old", &m, 0, vec![pods("web", 1, 500, 512)]));
    let plan = solve(&market([m]), &request);
    assert_eq!((plan.totals.nodes, plan.on_running_nodes.len()), (1, 0));
}

#[test]
fn replicas_share_a_node_before_one_is_left_out_or_sent_on_demand_unless_the_rule_is_given() {
    let one_node = machine("m.large", 4, 16, 100.0).spot("a", 0.1).cap(Some(1));
    for (sold, hard) in [(one_node.clone(), (1, 0.1)), (one_node.on_demand("a", 0.3), (0, 0.3))] {
        let (market, mut request) = (market([sold]), by_default([pods("web", 2, 500, 512)]));
        let plan = solve(&market, &request);
        assert_eq!(
            (unplaced(&plan), plan.totals.cost.0, &plan.safety.together[..]),
            (0, 0.1, &["web".into()][..])
        );
        assert_warns(&plan, "every replica of web");

        request.policy.spread_replicas = Some(true);
        let plan = solve(&market, &request);
        assert_eq!((unplaced(&plan), plan.totals.cost.0), hard);
    }
}

#[test]
fn the_checker_refuses_a_plan_that_breaks_the_safety_rules_that_it_claims() {
    let market = market([machine("m.large", 32, 128, 100.0).spot("a", 0.1)]);
    let request = by_default([pods("web", 20, 1000, 512)]);
    let unsafe_plan = solve(&market, &request.clone().tap(|r| r.policy.drop_safety_rules()));
    let kinds = |edit: fn(&mut Safety)| {
        let found =
            check(&market, &request, &unsafe_plan.clone().tap(|plan| edit(&mut plan.safety)));
        found.unwrap_err().iter().map(|violation| violation.kind).collect::<Vec<_>>()
    };
    assert_eq!(kinds(|safety| safety.spread_replicas = true), [ViolationKind::Replicas]);
    assert_eq!(kinds(|safety| safety.max_pool_share = Some(0.5)), [ViolationKind::PoolShare]);
}

#[test]
fn replicas_gather_only_for_the_workload_that_would_need_an_on_demand_node() {
    let market = market([
        machine("big.x16", 16, 64, 100.0).spot("a", 0.4).cap(Some(1)).on_demand("a", 1.6),
        in_every_zone(machine("small.large", 2, 8, 100.0), 0.05),
    ]);
    let small = (0..60).map(|at| pods(&format!("small-{at}"), 2, 100 + at, 128));
    let plan = solve(&market, &by_default(small.chain([pods("big", 2, 6000, 1024)])));
    assert_eq!(pods_on(&plan, |group| group.capacity_type == CapacityType::OnDemand), 0);
    let whole = plan.nodes.iter().flat_map(|group| &group.pods).filter(|pods| pods.count == 2);
    assert_eq!(Vec::from_iter(whole.map(|pods| pods.workload.as_str())), ["big"]);
}
