//! Random workloads under every rule.

use fastrand::Rng;
use spotwright_optimizer::*;

use crate::by_hand::{add_up, group, join};
use crate::fixture::*;
use crate::property::{Case, Verdict, ensure, for_all, soon, stop_after};
use crate::random::{self, with_every_rule, with_node_rules};

fn checked(case: &Case, stop: &dyn Fn() -> bool) -> Verdict {
    let plan = plan(&case.market, &case.request, stop).map_err(|error| error.to_string())?;
    check(&case.market, &case.request, &plan).map_err(|found| format!("{found:?}"))?;
    let figures = [
        plan.gap,
        plan.objective_value,
        plan.totals.work_per_dollar,
        plan.totals.gpu_work_per_dollar,
    ];
    ensure(figures.iter().all(|x| x.is_finite() && *x >= 0.0), || {
        format!("unsound figures {figures:?}")
    })
}

#[test]
fn no_plan_fails_the_checker() {
    for_all(2000, with_every_rule, |case| checked(case, &soon()));
}

#[test]
fn no_plan_fails_the_checker_after_a_full_search() {
    for_all(30, with_every_rule, |case| checked(case, &|| false));
}

#[test]
fn an_immediate_stop_still_gives_a_valid_plan() {
    for_all(3000, with_every_rule, |case| checked(case, &|| true));
}

#[test]
fn the_order_of_the_input_does_not_change_the_plan() {
    for_all(600, with_every_rule, |case| {
        let mut other = case.clone();
        other.market.zones.reverse();
        other.market.instance_types.reverse();
        other.market.instance_types.iter_mut().for_each(|t| t.offerings.reverse());
        other.request.workloads.reverse();
        other.request.daemon_sets.reverse();
        other.request.node_pools.reverse();
        other.request.running_nodes.reverse();
        let (first, second) = (case.plan_briefly()?, other.plan_briefly()?);
        ensure(first == second, || format!("differs: {:?} and {:?}", first.totals, second.totals))
    });
}

#[test]
fn a_complete_plan_of_the_karpenter_model_keeps_the_rules_and_is_never_cheaper() {
    for_all(600, with_every_rule, |case| {
        let mut request = case.request.clone();
        (request.policy.objective, request.policy.budget, request.policy.max_premium) =
            (Objective::Cost, None, None);
        // Commitments and heavier NodePools come before cost.
        request.policy.commitments.clear();
        request.policy.namespace_budgets.clear();
        request.node_pools.iter_mut().for_each(|pool| pool.weight = 0);
        lift_what_karpenter_does_not_read(&mut request);
        let all = compare(&case.market, &request, &soon()).map_err(|error| error.to_string())?;
        let of = |strategy| {
            all.iter()
                .find(|c| c.strategy == strategy)
                .map(|c| &c.plan)
                .ok_or("a strategy is missing")
        };
        let (ours, model) = (of(Strategy::Spotwright)?, of(Strategy::KarpenterModel)?);
        if unplaced(model) > 0 {
            return Ok(());
        }
        check(&case.market, &request, model).map_err(|found| format!("the model: {found:?}"))?;
        let (cost, theirs) = (ours.totals.cost.0, model.totals.cost.0);
        ensure(unplaced(ours) == 0 && cost <= theirs + 1e-9, || {
            format!("dearer: ${cost} with {} unplaced, against ${theirs}", unplaced(ours))
        })
    });
}

fn lift_what_karpenter_does_not_read(request: &mut Request) {
    request.workloads.iter_mut().for_each(|workload| workload.pod.hardware = Hardware::default());
    let policy = &mut request.policy;
    (policy.unknown_cap, policy.allow_burstable) = (u32::MAX, true);
    policy.drop_safety_rules();
    (policy.include, policy.exclude) = (Vec::new(), Vec::new());
    policy.architectures = vec!["amd64".into(), "arm64".into()];
    policy.capacity_types = vec![CapacityType::Spot, CapacityType::OnDemand];
}

/// Every node that could be bought for one pod of `id`, whether or not the rules allow it.
fn extra_nodes(Case { market, request }: &Case, id: &str) -> Vec<NodeGroup> {
    let pools: Vec<_> = request.node_pools.iter().map(Some).chain([None]).collect();
    let mut nodes = Vec::new();
    for t in &market.instance_types {
        for (offering, pool) in
            (0..t.offerings.len()).flat_map(|o| pools.iter().map(move |pool| (o, pool)))
        {
            let mut node = group(t, offering, 1, &[(id, 1)]);
            node.price.0 += request.policy.node_cost.0;
            if let Some(pool) = pool {
                join(&mut node, pool);
                node.allocatable = t.allocatable(&pool.node_class);
            }
            let runs = |d: &&Workload| {
                node.taints.is_empty()
                    && d.pod.node_selectors.iter().all(|s| s.matches(&node.labels))
            };
            node.daemon_sets =
                request.daemon_sets.iter().filter(runs).map(|d| d.id.clone()).collect();
            nodes.push(node);
        }
    }
    nodes
}

#[test]
fn no_unplaced_pod_could_have_had_a_node_of_its_own() {
    let without_min_values = |rng: &mut Rng| {
        // The checker only bounds `minValues` from one side, so it cannot prove a pod placeable.
        with_node_rules(rng).tap(|case| {
            case.request
                .node_pools
                .iter_mut()
                .for_each(|pool| pool.requirements.retain(|r| r.min_values.is_none()));
        })
    };
    for_all(1000, without_min_values, |case| {
        let plan = case.plan_briefly()?;
        for (i, left_out) in plan.unplaced.iter().enumerate() {
            for node in extra_nodes(case, &left_out.workload) {
                let mut fuller = plan.clone();
                fuller.unplaced[i].count -= 1;
                fuller.nodes.push(node.clone());
                add_up(&mut fuller, &case.request);
                ensure(check(&case.market, &case.request, &fuller).is_err(), || {
                    format!(
                        "placeable on {} {:?} in {}: {left_out:?}",
                        node.instance_type, node.capacity_type, node.zone
                    )
                })?;
            }
        }
        Ok(())
    });
}

#[test]
fn everyday_topology_rules_leave_no_pod_unplaced_when_nodes_are_plentiful() {
    let generate = |rng: &mut Rng| {
        let mut workloads = random::workloads(rng, 5, 20);
        for Workload { id, pod, .. } in &mut workloads {
            match rng.u32(..5) {
                0 => pod.anti_affinity.push(term(id, label::HOSTNAME)),
                1 => pod.anti_affinity.push(term("w0", label::HOSTNAME)),
                2 => pod.spread.push(spread(id, label::HOSTNAME, rng.u32(1..3))),
                _ => (),
            }
            match rng.u32(..5) {
                0 | 1 => pod.spread.push(spread(id, label::ZONE, rng.u32(1..3))),
                2 => pod.affinity.push(term("w0", label::ZONE)),
                _ => (),
            }
        }
        let types = random::types(rng, 6, 5);
        random::plain(rng, types, workloads)
    };
    for_all(600, generate, |case| {
        let plentiful =
            ZONES.iter().fold(machine("std.x8", 8, 32, 100.0), |t, zone| t.on_demand(zone, 0.4));
        let plan =
            case.clone().tap(|case| case.market.instance_types.push(plentiful)).plan_briefly()?;
        let has_company = case.request.workloads.iter().any(|w| w.id == "w0");
        ensure(plan.unplaced.is_empty() || !has_company, || {
            format!("unplaced: {:?}", plan.unplaced)
        })
    });
}

#[test]
fn explanations_succeed_wherever_a_plan_does() {
    for_all(100, with_every_rule, |case @ Case { market, request }| {
        let plan = case.plan_briefly()?;
        explain(market, request, &plan, &stop_after(60)).map_err(|error| error.to_string())?;
        let mut asked = market.instance_types.iter().take(2);
        asked.try_for_each(|t| {
            why_not(market, request, &plan, &t.name, &soon()).map(drop).map_err(|e| e.to_string())
        })
    });
}
