//! Situations reduced from Karpenter users' public reports.

use spotwright_optimizer::*;

use crate::fixture::*;

fn on_spot(group: &NodeGroup) -> bool {
    group.capacity_type == CapacityType::Spot
}

#[test]
fn a_faster_type_wins_until_its_premium_exceeds_its_speed() {
    for (price, objective, winner) in [
        (1.1, Objective::WorkPerDollar, "m6i.xlarge"),
        (1.2, Objective::WorkPerDollar, "m5a.xlarge"),
        (1.1, Objective::Cost, "m5a.xlarge"),
        (1.2, Objective::Cost, "m5a.xlarge"),
    ] {
        let market = market([
            machine("m5a.xlarge", 4, 16, 100.0).spot("a", 1.0),
            machine("m6i.xlarge", 4, 16, 115.0).spot("a", price),
        ]);
        let request =
            request([pods("web", 12, 1000, 1024)]).tap(|r| r.policy.objective = objective);
        assert_eq!(types(&solve(&market, &request)), [winner], "{price} {objective:?}");
    }
}

#[test]
fn min_cpu_score_leaves_out_slower_and_unscored_families_and_says_so() {
    let market = market([
        machine("c5.xlarge", 4, 8, 90.0).spot("a", 0.01),
        machine("new.xlarge", 4, 8, 0.0).spot("a", 0.01).tap(|t| t.scores.cpu = None),
        machine("c6i.xlarge", 4, 8, 100.0).spot("a", 1.0).cap(Some(1)),
        machine("c7i.xlarge", 4, 8, 110.0).spot("a", 2.0),
    ]);
    let web = pods("web", 8, 1000, 1024).tap(|w| w.pod.hardware.min_cpu_score = Some("c6i".into()));
    let plan = solve(&market, &request([web]));
    assert_eq!(types(&plan), ["c6i.xlarge", "c7i.xlarge"]);
    assert_warns(&plan, "min-cpu-score");
}

#[test]
fn max_interruption_leaves_out_worse_and_unknown_bands() {
    let market = market([
        machine("worse.large", 4, 8, 100.0).spot("a", 0.1).risk(Some(0.125)),
        machine("unknown.large", 4, 8, 100.0).spot("a", 0.1).risk(None),
        machine("calm.large", 4, 8, 100.0).spot("a", 1.0).risk(Some(0.075)),
    ]);
    let web = pods("web", 8, 1000, 1024).tap(|w| w.pod.hardware.max_interruption = Some(0.1));
    let plan = solve(&market, &request([web]));
    assert_eq!(types(&plan), ["calm.large"]);
    let warned = plan.warnings.iter().any(|w| w.ends_with("no risk band, in the families unknown"));
    assert!(warned, "{:?}", plan.warnings);
}

#[test]
fn a_pool_share_of_a_quarter_takes_four_pools() {
    let sold = |i: u32| machine(&format!("m{i}.large"), 5, 20, 100.0).spot("a", 1.0 + f64::from(i));
    let request = request([pods("web", 100, 1000, 1024)]).tap(|r| r.policy.max_pool_share = 0.25);
    let plan = solve(&market((0..6).map(sold)), &request);
    assert_eq!(types(&plan), ["m0.large", "m1.large", "m2.large", "m3.large"]);
    assert_eq!(unplaced(&plan), 0);
}

#[test]
fn max_spot_share_sends_the_rest_on_demand() {
    let market = market([machine("m.large", 2, 8, 100.0).spot("a", 0.1).on_demand("a", 0.3)]);
    let web = pods("web", 10, 1000, 1024).tap(|w| w.pod.hardware.max_spot_share = Some(0.6));
    let plan = solve(&market, &request([web]));
    assert_eq!((pods_on(&plan, on_spot), pods_on(&plan, |g| !on_spot(g))), (6, 4));
}

#[test]
fn discounted_on_demand_beats_dearer_spot() {
    let market = market([machine("m.large", 4, 16, 100.0).spot("a", 1.56).on_demand("a", 2.0)]);
    let discount = with(|d: &mut Discount| {
        (d.capacity_type, d.rate) = (Some(CapacityType::OnDemand), Rate::Price(UsdPerHour(1.4)));
    });
    let plan = solve(
        &market,
        &request([pods("web", 4, 1000, 1024)]).tap(|r| r.policy.discounts.push(discount)),
    );
    assert_eq!(pods_on(&plan, on_spot), 0);
    assert_near(plan.totals.cost.0, 1.4);
}

#[test]
fn a_commitment_is_used_first_and_once() {
    let market = market([machine("m.large", 4, 16, 100.0).spot("a", 0.1).on_demand("a", 0.4)]);
    let request = request([pods("api", 80, 1000, 1024), pods("web", 80, 1000, 2048)]).tap(|r| {
        r.policy.commitments.push(commitment("savings", Coverage::Cpu(Millicores(100_000)), 0.5))
    });
    let plan = solve(&market, &request);
    assert_eq!((pods_on(&plan, |g| g.commitment.is_some()), pods_on(&plan, on_spot)), (100, 60));
    assert_near(plan.totals.cost.0, 25.0 * 0.2 + 15.0 * 0.1);
}

#[test]
fn pods_beyond_the_caps_are_solved_on_on_demand_prices() {
    let market = market([
        machine("m.large", 4, 16, 100.0).spot("a", 0.1).cap(Some(2)).on_demand("a", 0.9),
        machine("c.large", 4, 8, 100.0).on_demand("a", 0.5),
    ]);
    let plan = solve(&market, &request([pods("web", 20, 1000, 1024)]));
    assert_eq!(
        (pods_on(&plan, on_spot), pods_on(&plan, |g| g.instance_type == "c.large")),
        (8, 12)
    );
}

#[test]
fn daemon_sets_are_charged_only_where_they_run_and_favour_larger_nodes() {
    let market = market([
        machine("m.small", 2, 8, 100.0).spot("a", 0.2),
        machine("m.large", 8, 32, 100.0).spot("a", 0.84),
        machine("g.large", 4, 16, 100.0).gpus(2, 16).spot("a", 3.0),
    ]);
    let mut request = request([pods("web", 60, 500, 512)]);
    assert_eq!(types(&solve(&market, &request)), ["m.small"]);

    let plugin =
        pods("plugin", 0, 1000, 0).tap(|d| d.pod.node_selectors.push(select(is(FAMILY, "g"))));
    request.daemon_sets = vec![pods("logs", 0, 500, 0), plugin];
    assert_near(solve(&market, &request).totals.cost.0, 4.0 * 0.84);

    // Two would share a node, were it not for the plugin.
    request.workloads = vec![pods("train", 2, 1500, 512).tap(|w| ask_for_gpus(w, 1))];
    let plan = solve(&market, &request);
    assert_eq!((plan.totals.nodes, plan.nodes[0].daemon_sets.len()), (2, 2));
}

#[test]
fn nodes_are_bought_only_for_pods_that_running_nodes_cannot_take() {
    let m = machine("m.large", 4, 16, 100.0).spot("a", 0.1);
    let nodes = ["one", "two"].map(|name| running(name, &m, 0, vec![pods("old", 1, 1000, 1024)]));
    let request = request([pods("web", 10, 1000, 1024)]).tap(|r| r.running_nodes = nodes.into());
    let plan = solve(&market([m]), &request);
    assert_eq!((pods_on(&plan, |_| true), plan.totals.nodes, unplaced(&plan)), (4, 1, 0));
}

#[test]
fn observed_allocatable_memory_replaces_the_formula() {
    let m = machine("m.large", 4, 16, 100.0).spot("a", 0.1);
    let full = running("old", &m, 0, vec![pods("old", 4, 1000, 0)])
        .tap(|n| n.allocatable.memory = Bytes::from_gib(15));
    let plan = solve(
        &market([m]),
        &request([pods("web", 2, 100, 8192)]).tap(|r| r.running_nodes.push(full)),
    );
    assert_eq!((plan.totals.nodes, plan.nodes[0].allocatable.memory), (2, Bytes::from_gib(15)));
}

#[test]
fn a_pod_that_fits_two_types_is_planned_with_a_warning() {
    let gpu_types =
        ["g5.large", "g6.large"].map(|name| machine(name, 4, 16, 100.0).gpus(1, 24).spot("a", 1.0));
    let others = (0..20).map(|i| machine(&format!("m{i}.large"), 4, 16, 100.0).spot("a", 0.1));
    let plan = solve(
        &market(others.chain(gpu_types)),
        &request([pods("llm", 1, 1000, 1024).tap(|w| ask_for_gpus(w, 1))]),
    );
    assert_eq!(plan.totals.nodes, 1);
    assert_warns(&plan, "divers");
}

#[test]
fn a_resource_that_no_type_has_is_named_and_other_pods_are_planned() {
    let odd = pods("odd", 2, 100, 100)
        .tap(|w| w.pod.requests.extended.extend([("example.com/fpga".into(), 1)]));
    let market = market([machine("m.large", 4, 16, 100.0).spot("a", 0.1)]);
    let plan = solve(&market, &request([odd, pods("web", 3, 1000, 1024)]));
    assert_eq!((pods_on(&plan, |_| true), unplaced(&plan)), (3, 2));
    assert!(plan.unplaced[0].reason.contains("example.com/fpga"), "{:?}", plan.unplaced);
}

#[test]
fn the_order_of_workloads_does_not_break_ties() {
    let market = market(
        ["m.large", "n.large"].map(|name| machine(name, 4, 16, 100.0).spot("a", 0.1).cap(Some(2))),
    );
    let request = request(["api", "web", "jobs"].map(|id| pods(id, 5, 1000, 1024)));
    assert_eq!(
        solve(&market, &request),
        solve(&market, &request.clone().tap(|r| r.workloads.reverse()))
    );
}
