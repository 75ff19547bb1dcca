use std::time::Duration;

use serde_json::json;
use spotwright_control::nodes::learning::{
    History, Loss, OfferingHealth, Setback, SetbackKind, Unreadable,
};
use spotwright_control::nodes::offering_health;
use spotwright_core::OfferingKey;

use super::world::{World, ZONES, spot};

fn interrupt(world: &mut World, zone: &str, name: &str) {
    let (fleet, loss) =
        (world.fleet(), Loss { offering: spot(zone), node_claim: name.into(), at: world.now });
    assert!(world.history.interrupt(loss.clone(), &fleet));
    assert!(!world.history.interrupt(loss, &fleet), "a node counts once");
    world.remove(name);
}

fn learned(world: &mut World) -> OfferingHealth {
    world.round(|context, resolved, fleet, _| offering_health(context, resolved, fleet))
}

#[test]
fn a_pool_that_loses_29_of_240_nodes_is_avoided_until_that_fades() {
    let mut world = World::for_work(json!({}));
    let nodes: Vec<_> = (0..240).map(|_| world.running(&spot(ZONES[0]))).collect();
    for node in &nodes[..29] {
        world.pass(Duration::from_secs(10));
        interrupt(&mut world, ZONES[0], node);
    }
    world.waiting(1);

    let mut last = 1.0;
    for hours in 0..4 {
        let risk = learned(&mut world).risks[&spot(ZONES[0])];
        assert!(risk < last && (hours > 0 || risk > 0.7), "{risk}");
        assert_eq!(world.zones(), [ZONES[1]]);
        last = risk;
        world.pass(Duration::from_hours(3));
    }
    world.pass(Duration::from_hours(12));
    assert_eq!(learned(&mut world), OfferingHealth::default());
    assert_eq!(world.zones(), [ZONES[0]]);
}

#[test]
fn after_a_storm_new_pods_return_to_spot_by_degrees() {
    let mut world = World::new(json!({}));
    let nodes: Vec<_> =
        (0..9).map(|n| (ZONES[n % 3], world.running(&spot(ZONES[n % 3])))).collect();
    for (zone, node) in &nodes {
        interrupt(&mut world, zone, node);
    }
    world.waiting(12);

    let on_spot = [0; 5].map(|_| {
        let claims = world.claims();
        world.pass(Duration::from_mins(30));
        assert_eq!(claims.len(), 12);
        claims.iter().filter(|claim| claim.pins["karpenter.sh/capacity-type"] == "spot").count()
    });
    assert_eq!(on_spot, [0, 0, 4, 8, 12]);
}

#[test]
fn scattered_losses_in_a_large_fleet_are_no_storm() {
    let mut world = World::new(json!({}));
    let nodes: Vec<_> =
        (0..90).map(|n| (ZONES[n % 3], world.running(&spot(ZONES[n % 3])))).collect();
    for (zone, node) in &nodes[..4] {
        interrupt(&mut world, zone, node);
    }
    assert_eq!(learned(&mut world).spot_share, None);
}

#[test]
fn an_offering_that_keeps_failing_is_set_aside_for_longer() {
    let mut world = World::new(json!({}));
    world.waiting(1);
    for pause in [3, 6, 12] {
        for claim in ["a", "b"] {
            let (offering, at) = (spot(ZONES[0]), world.now);
            world.history.fail_launch(Loss { offering, node_claim: claim.into(), at });
        }
        world.pass(Duration::from_mins(pause) - Duration::from_secs(1));
        assert_eq!(world.zones(), [ZONES[1]]);
        world.pass(Duration::from_secs(1));
        assert_eq!(world.zones(), [ZONES[0]]);
    }
}

#[test]
fn failures_of_several_types_close_their_zone_or_all_of_spot_for_a_while() {
    for (zones, expected) in [([0, 0, 0], (ZONES[1], "spot")), ([0, 1, 0], (ZONES[0], "on-demand"))]
    {
        let mut world = World::new(json!({}));
        world.waiting(1);
        for (name, zone) in ["a", "b", "c"].into_iter().zip(zones) {
            assert_eq!(world.zones(), [ZONES[0]]);
            let offering = OfferingKey { instance_type: name.into(), ..spot(ZONES[zone]) };
            world.history.fail_launch(Loss { offering, node_claim: name.into(), at: world.now });
        }
        let pins = world.claims().remove(0).pins;
        assert_eq!(
            (&*pins["topology.kubernetes.io/zone"], &*pins["karpenter.sh/capacity-type"]),
            expected
        );
        world.pass(Duration::from_mins(3));
        assert_eq!(learned(&mut world).closed, []);
    }
}

#[test]
fn three_undone_plans_stop_claims_for_an_hour_or_until_the_node_pool_changes() {
    let mut world = World::new(json!({}));
    for plan in ["a", "a", "b", "c"] {
        assert_eq!(world.blocker(), None);
        let (kind, plan, node_pool, at) =
            (SetbackKind::Undone, plan.into(), "default".into(), world.now);
        world.history.set_back(Setback { kind, plan, node_pool, node_pool_generation: 1, at });
    }
    world.waiting(1);
    assert_eq!(world.blocker(), Some("UndoneByKarpenter"));
    assert!(world.claims().is_empty());

    world.set_pool(2, json!([]));
    assert_eq!(world.blocker(), None);
    world.set_pool(1, json!([]));
    world.pass(Duration::from_hours(1));
    assert_eq!(world.blocker(), None);
}

#[test]
fn a_history_of_version_1_opens_and_loses_nothing_when_written_back() {
    let text = include_str!("../../../fixtures/history-v1.json");
    let mut world = World::new(json!({}));
    world.history = History::from_json(text).unwrap();

    let health = learned(&mut world);
    assert!(health.risks.contains_key(&spot(ZONES[0])));
    assert!(health.set_aside.contains_key(&spot(ZONES[1])));
    assert_eq!((health.spot_share, health.memory["c7a.xlarge"].gib()), (Some(0.0), 5.0));
    assert_eq!(world.blocker(), Some("LaunchesStuck"));
    let parsed = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
    assert_eq!(
        parsed(&world.history.to_json().unwrap()),
        parsed(&text.replace(r#""version": 1"#, r#""version": 2"#))
    );
}

#[test]
fn a_later_or_broken_history_is_told_apart() {
    assert!(matches!(History::from_json(r#"{"version":3,"storm":[]}"#), Err(Unreadable::Newer(3))));
    for broken in ["", "[]", "{}", r#"{"version":1,"storm":[]}"#] {
        assert!(matches!(History::from_json(broken), Err(Unreadable::Malformed(_))), "{broken}");
    }
}
