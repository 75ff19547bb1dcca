//! Whatever can only make a plan harder never makes its bill lower.

use fastrand::Rng;
use spotwright_optimizer::*;

use crate::fixture::*;
use crate::property::{Case, Verdict, ensure, for_all, stop_after};
use crate::random::{self, one_in};

/// Large enough for the whole-cluster search, on a market that never runs out.
fn cluster(rng: &mut Rng) -> Case {
    let mut types = random::types(rng, 10, 30);
    types
        .push(ZONES.iter().fold(machine("std.x8", 8, 32, 100.0), |t, zone| t.on_demand(zone, 0.4)));
    let mut workloads = random::workloads(rng, 40, 8);
    for Workload { id, pod, elastic, .. } in &mut workloads {
        pod.spread.extend((rng.f64() < 0.6).then(|| spread(id, label::ZONE, 1)));
        pod.anti_affinity.extend(one_in(rng, 4).then(|| term(id, label::HOSTNAME)));
        pod.node_selectors
            .extend(one_in(rng, 5).then(|| select(is(label::CAPACITY_TYPE, "on-demand"))));
        *elastic = one_in(rng, 3).then_some(Elasticity::Job);
    }
    let mut request = request(workloads);
    request.policy.objective = Objective::Cost;
    for at in 0..if rng.bool() { 6 } else { 0 } {
        let resident = pods("old", 4, 1000, 2048);
        request.running_nodes.push(running(
            &format!("node-{at}"),
            types.last().unwrap(),
            at % 3,
            vec![resident],
        ));
    }
    Case { market: market(types), request }
}

/// The search ends at its gap, or after a fixed effort.
fn plan_of(Case { market, request }: &Case, calls: u32) -> Result<Plan, String> {
    let plan = plan(market, request, &stop_after(calls)).map_err(|error| error.to_string())?;
    ensure(plan.unplaced.is_empty(), || format!("unplaced: {:?}", plan.unplaced)).map(|()| plan)
}

const CALLS: u32 = 12_000;

#[test]
fn nothing_gives_a_bill_over_two_percent_below_the_cheapest_plan_or_below_its_bound() {
    type Change = (&'static str, u32, fn(&mut Case));
    let changes: [Change; 6] = [
        ("fewer offers", CALLS, |case| {
            case.market.instance_types.iter_mut().step_by(3).for_each(|t| t.offerings.truncate(3))
        }),
        ("one more rule", CALLS, |case| case.request.workloads[0].pod.host_ports.push(port(80))),
        ("the safety rules", CALLS, |case| case.request.policy.spread_replicas = Some(true)),
        ("a shorter timeout", CALLS / 20, |_| ()),
        ("auto", CALLS, |case| case.request.policy.objective = Objective::Auto),
        ("work per dollar", CALLS, |case| case.request.policy.objective = Objective::WorkPerDollar),
    ];
    for_all(6, cluster, |case| {
        let cheapest = plan_of(case, CALLS)?;
        let (bill, bound) =
            (cheapest.totals.bill().0, cheapest.objective_value * (1.0 - cheapest.gap));
        changes.iter().try_for_each(|(name, calls, change)| -> Verdict {
            let other = plan_of(&case.clone().tap(change), *calls)?.totals.bill().0;
            ensure(other >= 0.98 * bill && other >= bound - 1e-9, || {
                format!("{name}: ${other}, against ${bill} and a bound of ${bound}")
            })
        })
    });
}

#[test]
fn a_commitment_that_can_be_used_up_never_raises_the_bill() {
    let generate = |rng: &mut Rng| cluster(rng).tap(|case| case.request.running_nodes.clear());
    for_all(6, generate, |case| {
        let without = plan_of(case, CALLS)?;
        let on_demand =
            without.nodes.iter().filter(|group| group.capacity_type == CapacityType::OnDemand);
        let listed: f64 = on_demand.map(|group| group.price.0 * f64::from(group.count)).sum();
        [0.2, 0.6, 1.0].into_iter().try_for_each(|share| {
            let plan = commitment("plan", Coverage::Spend(UsdPerHour(0.72 * listed * share)), 0.28);
            let with = plan_of(
                &case.clone().tap(|case| case.request.policy.commitments.push(plan)),
                CALLS,
            )?;
            let [before, after] = [&without, &with].map(|plan| plan.totals.bill().0);
            ensure(after <= before, || {
                format!("${after} with {share} covered, and ${before} with none")
            })
        })
    });
}

#[test]
fn fixed_replicas_cost_at_most_eight_percent_more_than_the_cheapest_safe_plan() {
    let generate = |rng: &mut Rng| {
        let (types, shapes) = (random::types(rng, 8, 30), rng.usize(1..4));
        Case { market: market(types), request: by_default(random::workloads(rng, shapes, 12)) }
    };
    for_all(100, generate, |case| {
        let cheapest =
            case.clone().tap(|case| case.request.policy.objective = Objective::Cost).plan()?;
        let [cost, least] = [&case.plan()?, &cheapest].map(|plan| plan.totals.cost.0);
        ensure(cost <= 1.08 * least, || format!("${cost} against ${least}"))
    });
}
