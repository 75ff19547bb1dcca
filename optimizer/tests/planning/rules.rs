//! What the checker cannot judge: whether a rule was met at the right price, and in the right order.

use spotwright_optimizer::*;

use crate::fixture::*;

/// One type: spot is cheapest in zone a and dearest in c.
fn three_zones() -> Market {
    let m = machine("m.large", 4, 16, 100.0).spot("a", 0.1).spot("b", 0.2).spot("c", 0.3);
    market([m.on_demand("a", 1.0)])
}

fn web(count: u32, edit: impl FnOnce(&mut Pod)) -> Workload {
    pods("web", count, 1000, 1024).tap(|w| edit(&mut w.pod))
}

fn per_zone(plan: &Plan) -> [u32; 3] {
    ZONES.map(|zone| pods_on(plan, |g| g.labels[label::ZONE] == zone))
}

#[test]
fn zone_spread_uses_every_zone_that_sells_a_node() {
    let plan = solve(
        &three_zones(),
        &request([web(13, |p| p.spread.push(spread("web", label::ZONE, 1)))]),
    );
    assert_eq!(per_zone(&plan), [5, 4, 4]);
}

#[test]
fn zone_spread_fills_the_zones_that_running_pods_left_short() {
    let market = three_zones();
    let mut request = request([web(4, |p| p.spread.push(spread("web", label::ZONE, 1)))]);
    request.running_nodes.push(running(
        "old",
        &market.instance_types[0],
        0,
        vec![pods("web", 4, 1000, 1024)],
    ));
    let plan = solve(&market, &request);
    assert_eq!((per_zone(&plan)[0], unplaced(&plan)), (0, 0));
}

#[test]
fn spread_over_capacity_type_buys_both() {
    let plan = solve(
        &three_zones(),
        &request([web(8, |p| p.spread.push(spread("web", label::CAPACITY_TYPE, 1)))]),
    );
    assert_near(plan.totals.cost.0, 1.1);
}

#[test]
fn host_anti_affinity_and_host_ports_take_a_node_each_and_share_it_with_others() {
    let edits: [fn(&mut Pod); 2] =
        [|p| p.anti_affinity.push(term("web", label::HOSTNAME)), |p| p.host_ports.push(port(80))];
    for edit in edits {
        let plan = solve(&three_zones(), &request([web(3, edit), pods("jobs", 9, 1000, 1024)]));
        assert_near(plan.totals.cost.0, 0.3);
    }
}

#[test]
fn required_zone_anti_affinity_leaves_a_fourth_pod_out_and_preferred_does_not() {
    for (preferred, left_out) in [(false, 1), (true, 0)] {
        let apart = term("web", label::ZONE).tap(|t| t.preferred = preferred);
        assert_eq!(
            unplaced(&solve(&three_zones(), &request([web(4, |p| p.anti_affinity.push(apart))]))),
            left_out
        );
    }
}

#[test]
fn affinity_follows_a_pod_into_a_dearer_zone() {
    let db =
        pods("db", 1, 1000, 1024).tap(|w| w.pod.node_selectors.push(select(is(label::ZONE, "c"))));
    for (key, count) in [(label::ZONE, 7), (label::HOSTNAME, 3)] {
        let plan = solve(
            &three_zones(),
            &request([db.clone(), web(count, |p| p.affinity.push(term("db", key)))]),
        );
        assert_eq!(per_zone(&plan), [0, 0, count + 1], "{key}");
    }
}

#[test]
fn preferred_node_affinity_is_kept_when_it_can_be_and_given_up_when_not() {
    for (zone, expected) in [("b", [0, 4, 0]), ("nowhere", [4, 0, 0])] {
        let wish = with(|p: &mut PreferredNodes| {
            (p.weight, p.requirements) = (1, vec![is(label::ZONE, zone)])
        });
        assert_eq!(
            per_zone(&solve(&three_zones(), &request([web(4, |p| p.preferred_nodes.push(wish))]))),
            expected
        );
    }
}

#[test]
fn a_custom_label_with_no_node_pool_means_nodes_of_its_own() {
    let request = request([
        web(1, |p| p.node_selectors.push(select(is("team", "shop")))),
        pods("jobs", 1, 1000, 1024),
    ]);
    let plan = solve(&three_zones(), &request);
    assert_eq!((plan.totals.nodes, pods_on(&plan, |g| g.labels.contains_key("team"))), (2, 1));
    assert_warns(&plan, "team");
}

#[test]
fn running_nodes_correct_assumed_zone_names() {
    let market = three_zones().tap(|m| m.zones.iter_mut().for_each(|z| z.name_assumed = true));
    let mut node = running("old", &market.instance_types[0], 2, vec![pods("old", 4, 1000, 0)]);
    node.labels.insert(label::ZONE.into(), "a".into());
    let pinned = web(4, |p| p.node_selectors.push(select(is(label::ZONE, "a"))));
    let request = request([pinned, pods("jobs", 4, 1000, 0)]).tap(|r| r.running_nodes.push(node));
    assert_near(solve(&market, &request).totals.cost.0, 0.3 + 0.1);
}

#[test]
fn spread_over_a_label_that_nothing_defines_is_named() {
    let request = request([web(4, |p| p.spread.push(spread("web", "rack", 1)))]);
    assert_warns(&solve(&three_zones(), &request), "rack");
}

#[test]
fn a_heavier_node_pool_fills_to_its_limit_before_a_cheaper_lighter_one() {
    let heavy = node_pool("heavy").tap(|pool| {
        (pool.weight, pool.limits.cpu) = (10, Some(Millicores(8000)));
        pool.requirements.push(is(label::ZONE, "c"));
    });
    let request =
        request([web(12, |_| ())]).tap(|r| r.node_pools = vec![node_pool("light"), heavy]);
    assert_eq!(per_zone(&solve(&three_zones(), &request)), [4, 0, 8]);
}

#[test]
fn higher_priorities_are_placed_first() {
    let market = market([machine("m.large", 4, 16, 100.0).spot("a", 0.1).cap(Some(1))]);
    let urgent = pods("urgent", 1, 3000, 1024).tap(|w| w.pod.priority = 10);
    let plan = solve(&market, &request([web(4, |_| ()), urgent]));
    assert_eq!(
        plan.unplaced.iter().map(|u| (&*u.workload, u.count)).collect::<Vec<_>>(),
        [("web", 3)]
    );
}

#[test]
fn assumed_caps_are_relaxed_with_a_warning_before_on_demand_is_bought() {
    let market =
        market([machine("m.large", 4, 16, 100.0).spot("a", 0.1).cap(None).on_demand("a", 0.3)]);
    let plan = solve(&market, &request([web(60, |_| ())]));
    assert_near(plan.totals.cost.0, 1.5);
    assert_warns(&plan, "cap");
}

#[test]
fn conflicting_preferences_are_each_scored_by_their_own() {
    let networked =
        |t: InstanceType, gbps| t.tap(|t| t.scores.network = Some(Score::measured(gbps)));
    let market = market([
        networked(machine("c.large", 4, 8, 120.0).spot("a", 0.1), 1.0),
        networked(machine("cn.large", 4, 8, 100.0).spot("a", 0.1), 4.0),
    ]);
    let proxy =
        pods("proxy", 4, 1000, 1024).tap(|w| w.pod.hardware.prefer = "network".parse().ok());
    let plan = solve(&market, &request([proxy, web(4, |_| ())]));
    for group in &plan.nodes {
        let expected = if group.instance_type == "cn.large" { "proxy" } else { "web" };
        assert!(group.pods.iter().all(|p| p.workload == expected), "{group:?}");
    }
    assert_near(plan.objective_value, 4.0 * (120.0 + 200.0) * 0.975 / 0.2);
    assert_near(plan.totals.work_per_dollar, 4.0 * (120.0 + 100.0) / 0.2);
}

#[test]
fn a_dear_gpu_node_does_not_make_other_pods_overpay() {
    let market = market([
        machine("slow.large", 4, 16, 100.0).spot("a", 0.1),
        machine("fast.large", 4, 16, 110.0).spot("a", 0.16),
        machine("g.large", 4, 16, 100.0).gpus(1, 80).spot("a", 30.0),
    ]);
    let llm = pods("llm", 1, 4000, 1024).tap(|w| ask_for_gpus(w, 1));
    assert_eq!(
        types(&solve(&market, &request([llm, web(100, |_| ())]))),
        ["g.large", "slow.large"]
    );
}

#[test]
fn a_namespace_budget_holds_back_only_that_namespace() {
    let market = market([
        machine("slow.large", 4, 16, 100.0).spot("a", 1.0),
        machine("fast.large", 4, 16, 200.0).spot("a", 1.5),
    ]);
    let thrifty = pods("batch", 2, 4000, 1024).tap(|w| w.pod.namespace = "thrifty".into());
    let mut request = request([thrifty, pods("web", 2, 4000, 1024)]);
    request.policy.namespace_budgets.insert("thrifty".into(), UsdPerHour(2.1));
    let plan = solve(&market, &request);
    let cost = |id: &str| plan.workload_costs.iter().find(|w| w.workload == id).unwrap().cost.0;
    assert!(!plan.over_budget);
    assert_near(cost("batch"), 2.0);
    assert_near(cost("web"), 3.0);
}

#[test]
fn arm64_is_priced_but_bought_only_when_allowed_or_asked_for() {
    let graviton =
        machine("mg.large", 4, 16, 100.0).spot("a", 0.05).tap(|t| t.arch = "arm64".into());
    let market = three_zones().tap(|m| m.instance_types.push(graviton));
    let plan = solve(&market, &request([web(4, |_| ())]));
    assert_eq!(types(&plan), ["m.large"]);
    assert_near(plan.with_arm64.unwrap().cost.0, 0.05);
    let asks = web(4, |p| p.node_selectors.push(select(is(label::ARCH, "arm64"))));
    assert_eq!(types(&solve(&market, &request([asks]))), ["mg.large"]);
}

#[test]
fn pods_bundled_by_host_affinity_still_keep_to_one_domain() {
    let market = market([machine("m.large", 8, 32, 100.0).spot("a", 0.2).spot("b", 0.4)]);
    let db = pods("db", 2, 500, 512).tap(|w| w.pod.anti_affinity.push(term("db", label::ZONE)));
    let web = pods("web", 4, 500, 512).tap(|w| {
        w.pod.affinity = vec![term("web", label::ZONE), term("db", label::HOSTNAME)];
    });
    let plan = solve(&market, &request([db, web]));
    let with_web = plan.nodes.iter().filter(|g| g.pods.iter().any(|p| p.workload == "web"));
    assert!(with_web.map(|g| &g.zone).collect::<std::collections::BTreeSet<_>>().len() <= 1);
}

#[test]
fn two_spreads_share_nodes_where_the_skew_allows() {
    let both = |m: InstanceType, zone| m.spot(zone, 0.1).on_demand(zone, 0.1);
    let market = market([ZONES.into_iter().fold(machine("m.large", 4, 16, 100.0), both)]);
    let spreads = [label::ZONE, label::CAPACITY_TYPE].map(|key| spread("web", key, 1));
    let plan = solve(&market, &request([web(6, |p| p.spread.extend(spreads))]));
    assert_eq!((plan.totals.nodes, per_zone(&plan)), (4, [2, 2, 2]));
}

#[test]
fn naming_a_type_allows_its_architecture() {
    let graviton = machine("g.large", 4, 16, 100.0).spot("a", 0.1).tap(|t| t.arch = "arm64".into());
    let named = web(1, |p| p.node_selectors.push(select(is(FAMILY, "g"))));
    assert_eq!(types(&solve(&market([graviton]), &request([named]))), ["g.large"]);
}

#[test]
fn a_managed_node_groups_capacity_type_is_billed_as_such() {
    let rule = select(is("eks.amazonaws.com/capacityType", "ON_DEMAND"));
    let plan = solve(&three_zones(), &request([web(1, |p| p.node_selectors.push(rule))]));
    assert_eq!(plan.nodes[0].capacity_type, CapacityType::OnDemand);
}

#[test]
fn a_pattern_that_matches_nothing_is_named() {
    let request = request([web(1, |_| {})]).tap(|r| r.policy.exclude.push("m".into()));
    let warnings = solve(&three_zones(), &request).warnings;
    assert!(
        warnings.iter().any(|w| w.contains("--exclude") && w.contains("\"m.*\"")),
        "{warnings:?}"
    );
}

#[test]
fn max_pods_gives_no_more_slots_than_there_are_addresses_where_each_pod_needs_one() {
    let slots = |limited| {
        let class =
            with(|c: &mut NodeClass| (c.max_pods, c.limited_by_addresses) = (Some(250), limited));
        machine("m.large", 4, 16, 100.0).allocatable(&class).pods
    };
    assert_eq!([slots(false), slots(true)], [Some(250), Some(110)]);
}

#[test]
fn a_daemon_set_on_an_unknown_gpu_label_is_named_once_gpus_are_bought() {
    let market = market([machine("g.large", 4, 16, 100.0).gpus(1, 16).spot("a", 0.5)]);
    let mut request = request([web(1, |_| {}).tap(|w| ask_for_gpus(w, 1))]);
    let agent =
        |w: &mut Workload| w.pod.node_selectors = vec![select(is("nvidia.com/gpu.product", "T4"))];
    request.daemon_sets = vec![pods("agent", 1, 100, 64).tap(agent)];
    assert_warns(&solve(&market, &request), "nvidia.com/gpu.product");
}
