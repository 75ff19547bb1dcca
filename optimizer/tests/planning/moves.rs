//! Keeping, deleting and launching nodes in one plan.

use fastrand::Rng;
use spotwright_optimizer::*;

use crate::fixture::*;
use crate::property::{ensure, for_all, stop_after};
use crate::random::with_every_rule;

fn sizes() -> [InstanceType; 2] {
    [
        machine("m.large", 16, 64, 100.0).spot("a", 0.4),
        machine("m.small", 4, 16, 100.0).spot("a", 0.11),
    ]
}

/// Large movable nodes, each with this many pods of 1 vCPU.
fn cluster(loads: &[u32]) -> Request {
    let node = |(at, pods_on): (usize, &u32)| {
        let held = Vec::from_iter((*pods_on > 0).then(|| pods("web", *pods_on, 1000, 1024)));
        running(&format!("node-{at}"), &sizes()[0], 0, held).tap(|node| node.movable = true)
    };
    request([]).tap(|r| {
        r.running_nodes = loads.iter().enumerate().map(node).collect();
        r.policy.objective = Objective::Auto;
    })
}

#[test]
fn a_mostly_empty_node_is_replaced_by_a_smaller_one() {
    let plan = solve(&market(sizes()), &cluster(&[3]));
    assert_eq!((&plan.delete[..], types(&plan)), (&["node-0".into()][..], vec!["m.small"]));
    let Move { from, workload, count, .. } = &plan.moves[0];
    assert_eq!((&**from, &**workload, *count, plan.running_cost.0), ("node-0", "web", 3, 0.0));
}

#[test]
fn of_two_nodes_that_would_do_the_one_with_fewer_pods_goes() {
    let plan = solve(&market(sizes()), &cluster(&[10, 5, 0]));
    assert_eq!((plan.delete, plan.totals.nodes), (vec!["node-1".into(), "node-2".into()], 0));
    assert_eq!(plan.on_running_nodes[0].node, "node-0");
}

#[test]
fn pinned_and_unpriced_nodes_stay_and_take_pods() {
    for pin in [
        |node: &mut RunningNode| node.movable = false,
        |node: &mut RunningNode| {
            _ = node.labels.insert(label::INSTANCE_TYPE.into(), "x.odd".into())
        },
    ] {
        let plan =
            solve(&market(sizes()), &cluster(&[1, 12]).tap(|r| pin(&mut r.running_nodes[0])));
        assert_eq!((plan.delete, plan.totals.nodes), (vec!["node-1".into()], 0));
    }
}

#[test]
fn a_move_that_saves_less_than_its_evictions_cost_is_not_made() {
    // Three small nodes save seven cents.
    for (move_cost, deleted) in [(0.005, 1), (0.006, 0)] {
        let request = cluster(&[12]).tap(|r| r.policy.move_cost = UsdPerHour(move_cost));
        assert_eq!(solve(&market(sizes()), &request).delete.len(), deleted);
    }
}

#[test]
fn a_node_stays_when_its_pods_have_nowhere_else_to_go() {
    let mut request = cluster(&[2, 2]);
    let stuck = &mut request.running_nodes[0];
    stuck.labels.insert("disk".into(), "local".into());
    stuck.pods[0].pod.node_selectors.push(select(is(label::HOSTNAME, "node-0")));
    assert_eq!(solve(&market(sizes()), &request).delete, ["node-1"]);
}

#[test]
fn the_checker_refuses_to_delete_a_pinned_node_or_to_lose_a_pod() {
    let (market, request) = (market(sizes()), cluster(&[3]));
    let plan = solve(&market, &request);
    let pinned = request.clone().tap(|r| r.running_nodes[0].movable = false);
    assert_eq!(check(&market, &pinned, &plan).unwrap_err()[0].kind, ViolationKind::RunningNode);
    let fuller = request.tap(|r| r.running_nodes[0].pods[0].count = 4);
    assert_eq!(check(&market, &fuller, &plan).unwrap_err()[0].kind, ViolationKind::PodCount);
}

#[test]
fn under_every_rule_a_plan_with_moves_is_valid_and_never_dearer_than_today() {
    let generate = |rng: &mut Rng| {
        with_every_rule(rng).tap(|case| {
            case.request.workloads.clear();
            case.request.running_nodes.iter_mut().for_each(|node| node.movable = rng.u32(..4) > 0);
        })
    };
    for_all(400, generate, |case| {
        let paid = |request: &Request| {
            let plan =
                plan(&case.market, request, &stop_after(3_000)).map_err(|e| e.to_string())?;
            Ok::<_, String>(plan.running_cost.0 + plan.totals.bill().0)
        };
        let today = case
            .request
            .clone()
            .tap(|r| r.running_nodes.iter_mut().for_each(|node| node.movable = false));
        let (before, after) = (paid(&today)?, paid(&case.request)?);
        ensure(after <= before + 1e-9, || format!("dearer: ${after} against ${before}"))
    });
}

#[test]
fn moves_beside_new_pods_keep_every_rule() {
    let generate = |rng: &mut Rng| {
        with_every_rule(rng)
            .tap(|case| case.request.running_nodes.iter_mut().for_each(|node| node.movable = true))
    };
    for_all(200, generate, |case| {
        plan(&case.market, &case.request, &stop_after(2_000)).map(drop).map_err(|e| e.to_string())
    });
}
