use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use spotwright_control::nodes::anticipation::{ForecastPods, ShortfallQueue, purchase, to_release};
use spotwright_control::nodes::guard;
use spotwright_control::nodes::karpenter_check::contested;
use spotwright_control::nodes::node_claim::NewClaim;
use spotwright_control::nodes::rebalancing::Look;
use spotwright_control::{Expectation, Expectations};

use super::world::{World, ZONES, spot};

const MINUTE: Duration = Duration::from_mins(1);

/// One pod runs, and fills its node. Each node costs about $0.06 an hour.
fn world(spec: Value) -> World {
    let mut world = World::new(spec);
    consolidate_after(&mut world, Some(MINUTE));
    world.running(&spot(ZONES[0]));
    world.pass(MINUTE);
    world
}

fn with_launch_ahead(budget: f64) -> World {
    world(json!({"provisioning": {"launchAheadBudget": budget}}))
}

fn consolidate_after(world: &mut World, wait: Option<Duration>) {
    let pool = Arc::make_mut(&mut world.cache.node_pools.rows).get_mut("default").unwrap();
    Arc::make_mut(pool).pool.consolidate_after = wait;
}

fn expecting(world: &World, replicas: u32) -> Expectations {
    let workload = world.cache.cluster.pods.iter().next().unwrap().workload.clone();
    let (due, expires) = (world.now + 3 * MINUTE, world.now + 2 * MINUTE);
    [(workload, Expectation { replicas, due, expires, observing: false })].into()
}

fn claims(world: &mut World, expected: &Expectations) -> Vec<NewClaim> {
    let order = world.order();
    world.round(|context, resolved, fleet, _| {
        let forecast_pods = ForecastPods::nominate(context, fleet, expected);
        let Some(shortfall) = forecast_pods.shortfalls.first() else { return Vec::new() };
        let decision = purchase(context, resolved, fleet, (&forecast_pods, shortfall), &order, 100);
        decision.unwrap().map_or_else(Vec::new, |decision| decision.claims)
    })
}

/// Launches what a forecast of `replicas` calls for.
fn launch(world: &mut World, replicas: u32) -> Vec<Value> {
    let expected = expecting(world, replicas);
    let claims = claims(world, &expected);
    world.launch(&claims)
}

fn released(world: &mut World, expected: &Expectations) -> usize {
    world.round(|context, _, fleet, _| {
        let forecast_pods = ForecastPods::nominate(context, fleet, expected);
        to_release(fleet, &forecast_pods, context.now).values().map(Vec::len).sum()
    })
}

#[test]
fn a_node_launched_ahead_is_not_bought_again_for_the_forecast_or_for_the_pods() {
    let mut world = with_launch_ahead(1.0);
    let launched = launch(&mut world, 4);
    assert_eq!(launched.len(), 3);
    assert!(launched.iter().all(|claim| claim["spec"]["taints"].is_null()));
    assert_eq!(launch(&mut world, 4).len(), 0);

    world.waiting(4);
    assert_eq!(world.claims().len(), 1);
}

#[test]
fn unused_nodes_never_cost_more_than_either_budget() {
    let mut world = with_launch_ahead(0.2);
    let bought: usize = (0..5).map(|_| launch(&mut world, 50).len()).sum();
    assert_eq!(bought, 3);

    let spec = json!({"budget": 0.13, "provisioning": {"launchAheadBudget": 1}});
    assert_eq!(launch(&mut self::world(spec), 50).len(), 1);
    assert_eq!(launch(&mut self::world(json!({})), 50).len(), 0);
}

#[test]
fn a_node_that_its_pods_use_frees_the_budget_and_one_that_a_stranger_uses_does_not() {
    for (owner, more) in [("web", 1), ("other", 0)] {
        let mut world = with_launch_ahead(0.1);
        let claim = launch(&mut world, 5).remove(0);
        let node = world.open(claim);
        world.pod(|pod| {
            pod["spec"]["nodeName"] = json!(node);
            pod["metadata"]["ownerReferences"][0]["name"] = json!(owner);
        });
        assert_eq!(launch(&mut world, 5).len(), more, "{owner}");
    }
}

#[test]
fn nothing_is_launched_ahead_where_karpenter_would_never_remove_it() {
    let mut world = with_launch_ahead(1.0);
    consolidate_after(&mut world, None);
    assert_eq!(launch(&mut world, 4).len(), 0);
    let findings = world.round(|context, resolved, _, _| contested(resolved, context.cluster));
    assert!(findings.iter().any(|finding| finding.contains("launched ahead")), "{findings:?}");
}

#[test]
fn where_karpenter_would_remove_it_at_once_a_headroom_node_is_guarded_until_its_pods_are_due() {
    let mut world = with_launch_ahead(1.0);
    consolidate_after(&mut world, Some(Duration::ZERO));
    let claim = launch(&mut world, 4).remove(0);
    world.open(claim);
    let guards = |world: &mut World| {
        world.round(|context, _, fleet, _| {
            guard::decide(context, fleet, &Default::default(), &Default::default()).0.len()
        })
    };
    assert_eq!(guards(&mut world), 1);
    world.pass(60 * MINUTE);
    assert_eq!(guards(&mut world), 0);
}

#[test]
fn the_forecast_of_a_scaler_that_has_stopped_buys_nothing() {
    let mut world = with_launch_ahead(1.0);
    let expected = expecting(&world, 4);
    world.pass(2 * MINUTE);
    assert!(claims(&mut world, &expected).is_empty());
}

#[test]
fn a_node_is_released_once_its_pods_are_overdue_and_no_longer_forecast() {
    let mut world = with_launch_ahead(1.0);
    let mut launched = launch(&mut world, 4);
    launched[0]["status"]["lastPodEventTime"] = json!(world.now);
    launched.into_iter().for_each(|claim| drop(world.open(claim)));
    assert_eq!(released(&mut world, &Expectations::new()), 0);

    world.pass(3 * MINUTE);
    assert_eq!(
        released(&mut world, &Expectations::new()),
        2,
        "a used node is Karpenter's to remove"
    );
    let expected = expecting(&world, 3);
    assert_eq!(released(&mut world, &expected), 1);
}

#[test]
fn after_karpenter_removes_an_unused_node_none_is_launched_for_a_while() {
    let (mut world, mut queue) = (with_launch_ahead(1.0), ShortfallQueue::default());
    let mut has_turn = |world: &mut World| {
        let expected = expecting(world, 2);
        world.round(|context, _, fleet, _| {
            queue.note(fleet, 5 * MINUTE, context.now);
            queue
                .next(&ForecastPods::nominate(context, fleet, &expected).shortfalls, context.now)
                .is_some()
        })
    };
    assert!(has_turn(&mut world));
    let claim = launch(&mut world, 2).remove(0);
    let node = world.open(claim);
    assert!(!has_turn(&mut world));
    world.pass(MINUTE);
    world.remove(&node);
    assert!(!has_turn(&mut world));
    world.pass(5 * MINUTE);
    assert!(has_turn(&mut world));
}

#[test]
fn a_node_launched_ahead_by_an_earlier_release_is_understood() {
    let text = include_str!("../../../fixtures/order-ahead-v1.json").trim();
    let mut world = with_launch_ahead(1.0);
    let metadata = json!({"name": "headroom", "annotations": {"spotwright.io/order": text}});
    world.put_claim(&json!({"metadata": metadata}));
    let order = world.cache.cluster.claims.get("headroom").unwrap().order.clone().unwrap();
    assert_eq!(json!(order).to_string(), text);
    assert_eq!(order.ahead.unwrap().due, world.now + 2 * MINUTE);
}

#[test]
fn an_empty_node_is_kept_from_both_kinds_of_consolidation_while_forecast_pods_need_it() {
    let mut world = world(json!({}));
    let claim = world.karpenter_claims(&spot(ZONES[0]));
    let empty = world.open(claim);
    world.pass(2 * MINUTE);
    for (replicas, is_kept) in [(2, true), (1, false)] {
        let expected = expecting(&world, replicas);
        let (guards, waves) = world.round(|context, resolved, fleet, _| {
            let forecast_pods = ForecastPods::nominate(context, fleet, &expected);
            let kept = forecast_pods.kept(resolved, fleet).into_iter().collect();
            let look = Look::take(context, resolved, &forecast_pods.occupy(fleet), 0, "w").unwrap();
            (guard::decide(context, fleet, &kept, &Default::default()).0, look.waves)
        });
        assert_eq!(guards.iter().any(|guard| guard.claim == empty), is_kept);
        assert_eq!(waves.iter().any(|own| own.wave.old[0].node_claim == empty), !is_kept);
    }
}
