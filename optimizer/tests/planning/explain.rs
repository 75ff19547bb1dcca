use spotwright_optimizer::*;

use crate::by_hand::group;
use crate::fixture::*;

fn two_types() -> Market {
    market([
        machine("m5.large", 4, 16, 100.0).spot("a", 1.0).cap(Some(2)).spot("b", 1.5),
        machine("c7.large", 4, 4, 150.0).spot("a", 3.0),
    ])
}

fn ask(market: &Market, request: &Request, name: &str) -> Result<WhyNot, Error> {
    why_not(market, request, &solve(market, request), name, &|| false)
}

fn explained(market: &Market, request: &Request) -> Explanation {
    explain(market, request, &solve(market, request), &|| false).unwrap()
}

#[test]
fn why_not_prices_forcing_a_type_and_names_the_rule_for_pods_that_cannot_use_it() {
    let request = request([pods("big", 1, 4000, 8192), pods("web", 4, 1000, 512)]);
    let answer = ask(&two_types(), &request, "C7.large").unwrap();
    assert!(answer.workloads[0].excluded_by.as_ref().unwrap().contains("memory"), "{answer:?}");
    assert_eq!((answer.nodes_in_plan, &answer.workloads[1].excluded_by), (0, &None));
    let forced = answer.forced.unwrap();
    assert_near(forced.cost_change.0, 2.0);
    assert_near(forced.work_change, 0.25);
    assert!(forced.objective_gain < 0.0 && !forced.within_gaps);
}

#[test]
fn why_not_forces_nothing_when_the_policy_excludes_the_type() {
    let request = request([pods("web", 4, 1000, 512)]).tap(|r| r.policy.exclude.push("c7*".into()));
    let answer = ask(&two_types(), &request, "c7.large").unwrap();
    assert!(answer.workloads[0].excluded_by.as_ref().unwrap().contains("exclu"), "{answer:?}");
    assert_eq!(answer.forced, None);
}

#[test]
fn why_not_leaves_pods_on_running_nodes() {
    let market = two_types();
    let mut request = request([pods("web", 8, 1000, 512)]);
    request.running_nodes.push(running("old", &market.instance_types[0], 1, vec![]));
    assert_near(ask(&market, &request, "c7.large").unwrap().forced.unwrap().totals.cost.0, 3.0);
}

#[test]
fn why_not_suggests_the_nearest_name() {
    for asked in ["c7.lrage", "c7"] {
        let error = ask(&two_types(), &request([pods("web", 4, 1000, 512)]), asked).unwrap_err();
        assert!(error.to_string().ends_with("did you mean c7.large?"), "{error}");
    }
}

#[test]
fn binding_constraints_are_priced_dearest_first_and_slack_ones_are_not() {
    let apart = pods("apart", 3, 1000, 512).tap(|w| {
        w.pod.anti_affinity.push(term("apart", label::HOSTNAME));
        w.pod.hardware.max_interruption = Some(0.1);
    });
    for objective in [Objective::Cost, Objective::WorkPerDollar] {
        let market = two_types().tap(|m| m.instance_types.truncate(1));
        let explanation =
            explained(&market, &request([apart.clone()]).tap(|r| r.policy.objective = objective));
        let [first, second] = &explanation.binding[..] else { panic!("{explanation:?}") };
        assert_eq!([&first.name, &second.name], ["pod anti-affinity of apart", "caps"]);
        assert_near(first.lifted.worth.0, 2.5);
        assert_near(second.lifted.worth.0, 0.5);
        assert_eq!(explanation.slack, ["max-interruption of apart"]);
    }
}

#[test]
fn a_limit_that_leaves_pods_unplaced_is_binding() {
    let pool = node_pool("main").tap(|pool| pool.limits.nodes = Some(1));
    let explanation = explained(
        &two_types(),
        &request([pods("web", 6, 1000, 512)]).tap(|r| r.node_pools.push(pool)),
    );
    let first = &explanation.binding[0];
    assert_eq!((&*first.name, first.lifted.placed_change), ("limits of NodePool main", 2));
}

#[test]
fn a_gain_within_the_gap_is_not_claimed() {
    let (market, request) = (two_types(), request([pods("web", 12, 1000, 512)]));
    let plan = solve(&market, &request);
    let binding = |gap| {
        explain(&market, &request, &plan.clone().tap(|p| p.gap = gap), &|| false).unwrap().binding
    };
    assert_eq!((binding(0.16).len(), binding(0.17).len()), (1, 0));
}

#[test]
fn the_frontier_rises_in_cost_and_work_through_the_plan() {
    let market = market([
        machine("slow.large", 4, 16, 100.0).spot("a", 1.0),
        machine("fast.large", 4, 16, 150.0).spot("a", 2.0),
    ]);
    let frontier = explained(&market, &request([pods("web", 16, 1000, 512)])).frontier;
    let points: Vec<_> =
        frontier.iter().map(|p| (p.totals.cost.0, p.totals.work, p.chosen)).collect();
    assert_eq!(
        points,
        [(4.0, 1600.0, true), (5.0, 1800.0, false), (6.0, 2000.0, false), (8.0, 2400.0, false)]
    );
}

#[test]
fn a_premium_that_alone_bounds_the_most_work_is_lifted_like_a_budget() {
    let market = market([
        machine("slow.large", 4, 16, 100.0).spot("a", 1.0),
        machine("fast.large", 4, 16, 150.0).spot("a", 2.0),
    ]);
    let request = request([pods("web", 16, 1000, 512)])
        .tap(|r| (r.policy.objective, r.policy.max_premium) = (Objective::Work, Some(0.25)));
    let Explanation { binding, slack, .. } = explained(&market, &request);
    let mut names = binding.iter().map(|constraint| &constraint.name).chain(&slack);
    assert!(names.clone().any(|name| name == "max premium"), "{binding:?} {slack:?}");
    assert!(names.all(|name| name != "budget"), "{binding:?} {slack:?}");
}

#[test]
fn constraints_that_there_was_no_time_for_are_listed() {
    let (market, request) = (two_types(), request([pods("web", 12, 1000, 512)]));
    let explanation = explain(&market, &request, &solve(&market, &request), &|| true).unwrap();
    assert_eq!((explanation.binding.len(), explanation.slack.len()), (0, 0));
    assert_eq!(explanation.unexamined, ["caps"]);
}

#[test]
fn repricing_uses_todays_prices_and_names_offerings_that_are_gone() {
    let mut market = two_types();
    let earlier =
        [group(&market.instance_types[0], 0, 2, &[]), group(&market.instance_types[1], 0, 1, &[])];
    market.instance_types.pop();
    market.instance_types[0].offerings[0].price = UsdPerHour(1.25);
    let repriced =
        reprice(&market, &with(|p: &mut Policy| p.node_cost = UsdPerHour(0.25)), &earlier);
    assert_eq!((repriced.earlier_cost.0, repriced.cost.0), (5.0, 6.0));
    assert_eq!(
        repriced.gone.iter().map(|g| (&*g.instance_type, g.count)).collect::<Vec<_>>(),
        [("c7.large", 1)]
    );
}
