//! A commitment is paid in full, and covers what saves the most.

use spotwright_optimizer::*;

use crate::fixture::*;

fn on_demand(workload: Workload) -> Workload {
    workload.tap(|w| w.pod.node_selectors.push(select(is(label::CAPACITY_TYPE, "on-demand"))))
}

fn planned(workloads: Vec<Workload>, covers: Coverage, running_nodes: Vec<RunningNode>) -> Plan {
    let mut request = by_default(workloads);
    (request.policy.commitments, request.running_nodes) =
        (vec![commitment("plan", covers, 0.25)], running_nodes);
    solve(&market([sold()]), &request)
}

fn sold() -> InstanceType {
    machine("m.large", 4, 16, 100.0).spot("a", 0.1).on_demand("a", 0.4)
}

#[test]
fn it_covers_pods_that_must_be_on_demand_before_those_that_could_be_on_spot() {
    let workloads = vec![pods("batch", 4, 4000, 1024), on_demand(pods("db", 2, 4000, 2048))];
    let plan = planned(workloads, Coverage::Spend(UsdPerHour(0.6)), Vec::new());
    assert_near(plan.totals.bill().0, 0.6 + 4.0 * 0.1);
}

#[test]
fn its_unused_part_is_paid_and_takes_pods_off_spot_first() {
    let plan =
        planned(vec![pods("web", 2, 4000, 1024)], Coverage::Spend(UsdPerHour(1.0)), Vec::new());
    assert_near(plan.totals.cost.0, 0.6);
    assert_near(plan.totals.unused_commitment.0, 0.4);
    assert_near(plan.commitments[0].new.0, 0.6);
}

#[test]
fn spend_covers_part_of_a_node_and_a_reservation_does_not() {
    let db = || vec![on_demand(pods("db", 1, 4000, 1024))];
    let plan = planned(db(), Coverage::Spend(UsdPerHour(0.15)), Vec::new());
    assert_near(plan.nodes[0].uncovered_share, 0.5);
    assert_near(plan.totals.bill().0, 0.15 + 0.2);

    let plan = planned(db(), Coverage::Nodes(3), Vec::new());
    assert_near(plan.totals.unused_commitment.0, 2.0 * 0.3);
}

#[test]
fn running_nodes_use_it_up_first() {
    let full = running("old", &sold(), 1, vec![pods("old", 1, 4000, 1024)]);
    let plan = planned(
        vec![on_demand(pods("db", 1, 4000, 1024))],
        Coverage::Spend(UsdPerHour(0.45)),
        vec![full],
    );
    let CommitmentUse { running, new, unused, .. } = plan.commitments[0];
    assert_near(running.0, 0.3);
    assert_near(new.0, 0.15);
    assert_eq!(unused.0, 0.0);
    assert_near(plan.running_cost.0, 0.3);
}

#[test]
fn a_narrow_commitment_gets_the_node_that_only_it_and_a_broad_one_could_cover() {
    let market = market([
        machine("m.large", 4, 16, 100.0).on_demand("a", 0.4),
        machine("r.large", 4, 64, 100.0).on_demand("a", 0.4001),
    ]);
    let mut request = by_default([pods("web", 1, 4000, 1024), pods("db", 1, 4000, 60_000)]);
    let narrow = commitment("narrow", Coverage::Nodes(1), 0.2)
        .tap(|c| c.instance_types = vec!["m.*".into()]);
    request.policy.commitments = vec![commitment("broad", Coverage::Nodes(1), 0.3), narrow];
    assert_eq!(solve(&market, &request).totals.unused_commitment.0, 0.0);
}

#[test]
fn a_running_node_takes_a_reservation_before_a_savings_plan_in_any_order() {
    let mut request = by_default([]);
    request.running_nodes = vec![running("old", &sold(), 1, vec![pods("old", 1, 4000, 1024)])];
    request.workloads = vec![pods("web", 1, 100, 128)];
    request.policy.commitments = vec![
        commitment("plan", Coverage::Spend(UsdPerHour(0.15)), 0.25),
        commitment("reserved", Coverage::Nodes(1), 0.25),
    ];
    let plan = solve(&market([sold()]), &request);
    assert_eq!(plan.commitments[0].running.0, 0.0);
    assert_near(plan.commitments[1].running.0, 0.3);
}

#[test]
fn a_small_one_does_not_open_a_lighter_node_pool_to_all_pods() {
    let only = |name: &str, instance_type: &str| {
        node_pool(name).tap(|pool| pool.requirements.push(is(label::INSTANCE_TYPE, instance_type)))
    };
    let market = market([
        machine("dear.large", 4, 16, 100.0).on_demand("a", 0.8),
        machine("cheap.large", 4, 16, 100.0).on_demand("a", 0.4),
    ]);
    let mut request = by_default([pods("web", 5, 4000, 1024)]);
    request.node_pools = vec![
        only("heavy", "dear.large").tap(|pool| pool.weight = 10),
        only("light", "cheap.large"),
    ];
    request.policy.commitments = vec![commitment("plan", Coverage::Spend(UsdPerHour(0.01)), 0.25)];
    assert_eq!(types(&solve(&market, &request)), ["dear.large"]);
}

#[test]
fn a_small_one_does_not_keep_the_default_pool_share_from_giving_way() {
    let plan =
        planned(vec![pods("web", 40, 4000, 1024)], Coverage::Spend(UsdPerHour(0.3)), Vec::new());
    assert_eq!(pods_on(&plan, |group| group.capacity_type == CapacityType::OnDemand), 1);
}
