//! Under the same rules, no plan of ours loses to the model of Karpenter's choice.

use spotwright_optimizer::{Market, Objective, Plan, Request, Strategy, plan, plan_with};
use spotwright_tests::paper;
use spotwright_tests::shapes::{self, Trace};

/// Karpenter keeps no safety rules, so ours are left out.
fn for_work(request: &Request) -> Request {
    let mut request = request.clone();
    request.policy.objective = Objective::WorkPerDollar;
    request.policy.drop_safety_rules();
    request
}

fn assert_no_worse(name: &str, market: &Market, request: &Request) {
    let request = &for_work(request);
    let of = |strategy| plan_with(market, request, strategy, &|| false).unwrap().plan;
    let [ours, cheapest, model] =
        &[Strategy::Spotwright, Strategy::Cheapest, Strategy::KarpenterModel].map(of);
    let unplaced = |plan: &Plan| plan.unplaced.iter().map(|pods| pods.count).sum::<u32>();
    let name = format!("{name} in {}", market.region);
    assert!(unplaced(ours) <= unplaced(model), "{name}: {:?}", ours.unplaced);
    if unplaced(ours) == unplaced(model) {
        assert!(cheapest.totals.cost.0 <= model.totals.cost.0 * (1.0 + 1e-9), "{name}");
        assert!(ours.objective_value >= model.objective_value * (1.0 - 1e-9), "{name}");
    }
    assert!(ours.gap <= 0.02, "{name}: gap {}", ours.gap);
}

fn assert_real_manifests_no_worse(market: &Market) {
    let manifests = shapes::real_manifests();
    assert!(manifests.len() >= 10);
    manifests.iter().for_each(|(name, request)| assert_no_worse(name, market, request));
}

fn assert_ten_thousand_pods_no_worse(trace: Trace, market: &Market) {
    let mut request = Request::default();
    // A seed that the benchmarks, and so the tuning, do not use.
    request.workloads = trace.read().draw(100, 10_000, 77);
    assert_no_worse(trace.name(), market, &request);
}

#[test]
fn real_manifests_never_do_worse_than_the_model() {
    assert_real_manifests_no_worse(&spotwright_benchmarks_data::market());
    assert_real_manifests_no_worse(&paper::made_up_ireland());
}

#[test]
fn ten_thousand_pods_come_within_two_percent_and_never_do_worse_than_the_model() {
    assert_ten_thousand_pods_no_worse(Trace::AlibabaWithoutGpus, &paper::made_up_ireland());
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_same_holds_on_the_papers_offers_and_for_borgs_pods() {
    assert_real_manifests_no_worse(&paper::ireland());
    assert_ten_thousand_pods_no_worse(Trace::AlibabaWithoutGpus, &paper::ireland());
    assert_ten_thousand_pods_no_worse(Trace::Borg, &spotwright_benchmarks_data::market());
}

#[test]
fn a_few_shapes_that_get_no_proof_still_come_within_two_percent() {
    let shapes = Trace::Alibaba.read();
    let mut request = Request::default();
    // Its pods without a GPU are solved apart, in under 20 shapes. Seeking a proof leaves them at 3.7%.
    request.workloads = shapes.draw(100, 10_000, 12);
    let plan = plan(&spotwright_benchmarks_data::market(), &for_work(&request), &|| false).unwrap();
    assert!(plan.gap <= 0.02, "gap {}", plan.gap);
}
