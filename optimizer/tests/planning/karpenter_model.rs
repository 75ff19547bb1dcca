//! The model of Karpenter, on cases whose answer follows from Karpenter's scheduler.

use spotwright_optimizer::*;

use crate::fixture::*;

fn everywhere(name: &str, vcpus: u64, price: f64) -> InstanceType {
    ZONES.iter().fold(machine(name, vcpus, 4 * vcpus, 100.0), |t, zone| t.spot(zone, price))
}

fn model(market: &Market, request: &Request) -> Comparison {
    let request = request.clone().tap(|r| r.node_pools = vec![node_pool("default")]);
    plan_with(market, &request, Strategy::KarpenterModel, &|| false).unwrap()
}

fn spread_out(id: &str, count: u32) -> Workload {
    pods(id, count, 1000, 1024).tap(|w| w.pod.spread = vec![spread(id, label::ZONE, 1)])
}

#[test]
fn workloads_that_spread_share_one_node_in_each_zone() {
    let market = market([everywhere("m.large", 2, 0.1), everywhere("m.2xlarge", 8, 0.3)]);
    let found = model(&market, &request(["a", "b", "c", "d"].map(|id| spread_out(id, 6))));
    assert_eq!(types(&found.plan), ["m.2xlarge"]);
    assert_near(found.plan.totals.cost.0, 0.9);
    assert!(found.is_reliable());
}

#[test]
fn a_claim_falls_back_to_a_dearer_offering_when_the_cheapest_runs_out() {
    let cheap = machine("c.large", 2, 8, 100.0).spot("a", 0.1).cap(Some(2));
    let market = market([cheap, everywhere("m.large", 2, 0.25)]);
    let found = model(&market, &request([pods("web", 3, 2000, 1024)]));
    assert_near(found.plan.totals.cost.0, 0.45);
}

#[test]
fn a_spread_counts_the_pods_that_run() {
    let node = everywhere("m.large", 2, 0.1);
    let mut request = request([spread_out("web", 4)]);
    request.running_nodes = vec![running("full", &node, 0, vec![spread_out("web", 2)])];
    let plan = model(&market([node]), &request).plan;
    assert_eq!(ZONES.map(|zone| pods_on(&plan, |g| g.labels[label::ZONE] == zone)), [0, 2, 2]);
}

/// Karpenter pairs each large pod with a small one. kube-scheduler may put two small ones together.
fn pairs(count: u32) -> Comparison {
    let workloads = [pods("large", count, 3000, 1024), pods("small", count, 1000, 1024)];
    model(&market([everywhere("m.xlarge", 4, 1.0)]), &request(workloads))
}

#[test]
fn nodes_are_added_for_the_pods_that_kube_scheduler_strands() {
    let plan = pairs(100).plan;
    assert_eq!(unplaced(&plan), 0);
    assert!((105.0..125.0).contains(&plan.totals.cost.0), "{:?}", plan.totals.cost);
}

#[test]
fn a_cost_that_hangs_on_the_order_of_the_pods_is_not_reliable() {
    let found = pairs(3);
    assert_eq!(found.cost_range, Some([UsdPerHour(3.0), UsdPerHour(4.0)]));
    assert!(!found.is_reliable());
}

#[test]
fn the_least_cost_is_that_of_small_batches_where_one_large_batch_outgrows_spot() {
    let huge = machine("m.48xlarge", 200, 800, 100.0).on_demand("a", 20.0);
    let market = market([everywhere("m.2xlarge", 10, 0.1), huge]);
    let request = request([pods("web", 100, 1000, 1024)]);
    assert_near(model(&market, &request).plan.totals.cost.0, 20.0);
    assert_near(least_karpenter_cost(&market, &request, &|| false).unwrap().unwrap().0, 1.0);
}

#[test]
fn no_saving_is_stated_at_an_overlays_price() {
    let market = market([everywhere("m.large", 2, 0.1).on_demand("a", 0.3)]);
    let mut request = request([pods("web", 2, 1000, 1024)]);
    assert!(solve(&market, &request).totals.on_demand_cost.is_some());
    request.policy.overlays =
        vec![with(|o: &mut NodeOverlay| o.price = Some(PriceChange::Scale(0.1)))];
    assert_eq!(solve(&market, &request).totals.on_demand_cost, None);
    assert!(!model(&market, &request).is_reliable());
    assert_eq!(least_karpenter_cost(&market, &request, &|| false).unwrap(), None);
}
