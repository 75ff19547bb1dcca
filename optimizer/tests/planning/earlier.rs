//! Planning from an earlier plan.

use fastrand::Rng;
use spotwright_optimizer::*;

use crate::fixture::*;
use crate::property::{Case, ensure, for_all, soon, stop_after};
use crate::random::{self, with_every_rule};

fn large_cluster() -> Case {
    let rng = &mut Rng::with_seed(1);
    let mut workloads = random::workloads(rng, 80, 8);
    workloads.iter_mut().step_by(2).for_each(|w| w.pod.spread.push(spread(&w.id, label::ZONE, 1)));
    let mut types = random::types(rng, 12, 60);
    types
        .push(ZONES.iter().fold(machine("std.x8", 8, 32, 100.0), |t, zone| t.on_demand(zone, 0.4)));
    Case { market: market(types), request: by_default(workloads) }
}

/// The earlier plan and the one made from it. Their searches end at different points, as under a timeout.
fn before_and_after(change: impl FnOnce(&mut Request)) -> [Plan; 2] {
    let Case { market, request } = large_cluster();
    let earlier = plan(&market, &request, &stop_after(1_500)).unwrap();
    let later = plan_from(&market, &request.tap(change), &earlier, &stop_after(4_000)).unwrap();
    [earlier, later]
}

#[test]
fn the_same_request_gets_the_same_nodes() {
    let [earlier, later] = before_and_after(|_| ());
    assert_eq!((earlier.nodes, earlier.workload_costs), (later.nodes, later.workload_costs));
}

#[test]
fn one_more_replica_costs_at_most_one_more_node() {
    let [earlier, later] = before_and_after(|request| request.workloads[1].count += 1);
    assert!((0..=1).contains(&(later.totals.nodes - earlier.totals.nodes)));
    assert!((0.0..=0.4).contains(&(later.totals.cost.0 - earlier.totals.cost.0 + 1e-9)));
}

#[test]
fn half_the_workloads_cost_about_half() {
    let [earlier, later] = before_and_after(|request| request.workloads.truncate(40));
    assert!(later.totals.cost.0 < 0.6 * earlier.totals.cost.0);
}

#[test]
fn a_new_rule_is_kept_though_the_earlier_plan_broke_it() {
    let [_, later] =
        before_and_after(|request| request.policy.capacity_types = vec![CapacityType::OnDemand]);
    assert_eq!(
        (pods_on(&later, |group| group.capacity_type == CapacityType::Spot), unplaced(&later)),
        (0, 0)
    );
}

#[test]
fn any_earlier_plan_gives_a_valid_one_that_places_as_many_pods() {
    for_all(300, with_every_rule, |Case { market, request }| {
        let earlier = plan(market, request, &soon()).map_err(|error| error.to_string())?;
        let hostile = earlier.clone().tap(|plan| {
            plan.nodes.iter_mut().for_each(|group| group.count = u32::MAX);
            plan.nodes
                .iter_mut()
                .flat_map(|group| &mut group.pods)
                .step_by(2)
                .for_each(|pods| pods.count = u32::MAX);
        });
        let changed = request.clone().tap(|r| {
            r.workloads
                .iter_mut()
                .zip([1, 0, 3].iter().cycle())
                .for_each(|(w, more)| w.count = w.count + more - 1);
        });
        for (request, earlier) in [(request, &earlier), (&changed, &earlier), (request, &hostile)] {
            let fresh = plan(market, request, &|| true).map_err(|error| error.to_string())?;
            let later =
                plan_from(market, request, earlier, &|| true).map_err(|error| error.to_string())?;
            ensure(unplaced(&later) <= unplaced(&fresh), || {
                format!("unplaced: {:?}", later.unplaced)
            })?;
        }
        Ok(())
    });
}

/// The plan for four small pods, made from the one before `change`.
fn small_after(change: impl FnOnce(&mut Request)) -> Plan {
    let market = market([
        machine("cheap.large", 4, 16, 100.0).on_demand("a", 0.1),
        machine("dear.large", 4, 16, 100.0).on_demand("a", 0.2),
    ]);
    let request = by_default([pods("web", 4, 1000, 1024)]);
    let request = request.tap(|request| request.node_pools = vec![node_pool("general")]);
    let earlier = solve(&market, &request);
    plan_from(&market, &request.tap(change), &earlier, &|| false).unwrap()
}

#[test]
fn a_new_preference_is_met_though_the_earlier_plan_is_still_valid() {
    let apart = term("web", label::HOSTNAME).tap(|term| term.preferred = true);
    let later = small_after(|request| request.workloads[0].pod.anti_affinity.push(apart));
    assert_eq!(later.totals.nodes, 4);
}

#[test]
fn a_new_heavier_node_pool_is_used_though_it_is_dearer() {
    let heavy = node_pool("heavy").tap(|pool| {
        pool.weight = 10;
        pool.requirements.push(is(label::INSTANCE_TYPE, "dear.large"));
    });
    assert_eq!(types(&small_after(|request| request.node_pools.push(heavy))), ["dear.large"]);
}

#[test]
fn one_more_replica_keeps_the_nodes_of_a_plan_that_ran_out_of_its_heaviest_node_pool() {
    let Case { market, mut request } = large_cluster();
    let heavy = node_pool("heavy").tap(|pool| {
        pool.weight = 10;
        pool.limits.cpu = Some(Millicores(32_000));
    });
    request.node_pools = vec![heavy, node_pool("light")];
    let earlier = plan(&market, &request, &stop_after(3_000)).unwrap();
    request.workloads[1].count += 1;
    let later = plan_from(&market, &request, &earlier, &stop_after(3_000)).unwrap();
    let nodes_like = |plan: &Plan, like: &NodeGroup| -> u32 {
        let key = |g: &NodeGroup| (g.instance_type.clone(), g.zone.clone(), g.node_pool.clone());
        plan.nodes.iter().filter(|group| key(group) == key(like)).map(|group| group.count).sum()
    };
    assert!(earlier.nodes.iter().all(|g| nodes_like(&later, g) >= nodes_like(&earlier, g)));
    assert!((0..=1).contains(&(later.totals.nodes - earlier.totals.nodes)));
}
