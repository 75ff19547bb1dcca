//! What is bought and moved while the load keeps rising and falling.

use std::time::Duration;

use serde_json::{Value, json};
use spotwright_control::nodes::rebalancing::Keeper;
use spotwright_core::OfferingKey;

use super::keeping::guarded;
use super::rebalancing::{dearer, large, of_a_job, running, watch, world};
use super::world::{World, ZONES, spot};

const TYPE: &str = "node.kubernetes.io/instance-type";

/// One full large node, at half the price for its size, and `small` full ones. A pod waits, and `edit` changes it and theirs.
fn crowded(mut policy: Value, small: usize, edit: impl Fn(&mut Value)) -> (World, Vec<String>) {
    (policy["maxPoolShare"], policy["spreadReplicas"]) = (json!(1), json!(false));
    let mut world = World::new(policy);
    world.is_restless = true;
    world.sell("c7a.8xlarge", 8, 4.0);
    running(&mut world, large(ZONES[0]), 10, "3");
    let small = (0..small).map(|_| world.running_with(&spot(ZONES[0]), &edit)).collect();
    world.pass(Duration::from_mins(1));
    world.pod(edit);
    (world, small)
}

fn types(world: &mut World) -> Vec<String> {
    world.claims().iter().map(|claim| claim.pins[TYPE].clone()).collect()
}

#[test]
fn one_large_node_is_bought_once_the_small_ones_would_cost_more() {
    assert_eq!(types(&mut crowded(json!({}), 2, |_| {}).0), ["c7a.xlarge"]);

    let (mut world, small) = crowded(json!({}), 4, |_| {});
    let claims = world.claims();
    assert_eq!(Vec::from_iter(claims.iter().map(|claim| &claim.pins[TYPE])), ["c7a.8xlarge"]);
    assert_eq!((claims[0].pods.len(), &claims[0].order.room_for), (1, &small));
    assert_eq!(claims[0].pods[0].shape.requests.cpu.0, 3000, "it is the waiting pod itself");
}

#[test]
fn no_room_is_bought_for_the_pods_of_nodes_that_are_nearly_as_large_as_any_allowed() {
    let both = json!([{"key": TYPE, "operator": "In", "values": ["c7a.xlarge", "c7a.2xlarge"]}]);
    for (exclude, requirements, buys_room) in [
        (json!([]), json!([]), true),
        (json!(["c7a.8xlarge"]), json!([]), false),
        (json!([]), both, false),
    ] {
        let mut world =
            World::new(json!({"maxPoolShare": 1, "spreadReplicas": false, "exclude": exclude}));
        world.edit_pool(|pool| {
            pool["spec"]["template"]["spec"]["requirements"] = requirements.clone()
        });
        world.is_restless = true;
        world.sell("c7a.2xlarge", 2, 1.0);
        world.sell("c7a.8xlarge", 8, 8.0);
        let middle = OfferingKey { instance_type: "c7a.2xlarge".into(), ..spot(ZONES[0]) };
        for _ in 0..4 {
            running(&mut world, middle.clone(), 2, "3");
            world.running(&spot(ZONES[0]));
        }
        world.pass(Duration::from_mins(1));
        world.waiting(1);
        let claims = world.claims();
        assert_eq!(!claims[0].order.room_for.is_empty(), buys_room, "{exclude} {requirements}");
    }
}

#[test]
fn no_room_is_bought_for_jobs_that_would_lose_their_work() {
    for (hours, bought) in [(0, "c7a.8xlarge"), (20, "c7a.xlarge")] {
        let created = World::new(json!({})).now - Duration::from_hours(hours);
        assert_eq!(types(&mut crowded(json!({}), 4, of_a_job(created)).0), [bought]);
    }
}

#[test]
fn the_large_node_is_kept_until_the_small_ones_have_gone_and_no_longer_than_a_bound() {
    let ends: [fn(&mut World, &[String]); 2] = [
        |world, small| small.iter().for_each(|name| world.remove(name)),
        |world, _| world.pass(Duration::from_mins(6)),
    ];
    for end in ends {
        let (mut world, small) = crowded(json!({"provisioning": {"steering": false}}), 4, |_| {});
        let claims = world.claims();
        let claim = world.launch(&claims).remove(0);
        world.open(claim);
        assert_eq!(guarded(&mut world, &mut Keeper::default(), false), 1);
        end(&mut world, &small);
        assert_eq!(guarded(&mut world, &mut Keeper::default(), false), 0);
    }
}

#[test]
fn no_room_is_bought_for_pods_that_would_not_move() {
    let mut steady = crowded(json!({}), 4, |_| {}).0;
    steady.is_restless = false;
    let off = crowded(json!({"rebalancing": {"enabled": false}}), 4, |_| {}).0;
    let pinned = |pod: &mut Value| {
        pod["metadata"]["annotations"] = json!({"karpenter.sh/do-not-disrupt": "true"})
    };
    let mut worlds = vec![steady, off, crowded(json!({}), 4, pinned).0];
    for disruption in [
        json!({"consolidateAfter": "10m"}),
        json!({"consolidationPolicy": "WhenEmpty"}),
        json!({"budgets": [{"nodes": "0", "schedule": "0 9 * * sun", "duration": "4h"}]}),
    ] {
        let mut world = crowded(json!({}), 4, |_| {}).0;
        world.edit_pool(|pool| pool["spec"]["disruption"] = disruption);
        worlds.push(world);
    }
    for (number, world) in worlds.iter_mut().enumerate() {
        assert_eq!(types(world), ["c7a.xlarge"], "case {number}");
    }
}

#[test]
fn a_waiting_pod_is_not_planned_into_a_zone_that_only_the_move_would_open_to_it() {
    let spread = |pod: &mut Value| {
        pod["metadata"]["labels"] = json!({"app": "spread"});
        pod["spec"]["topologySpreadConstraints"] = json!([{"maxSkew": 1, "topologyKey": "topology.kubernetes.io/zone",
            "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {"matchLabels": {"app": "spread"}}}]);
    };
    let claims = crowded(json!({}), 8, spread).0.claims();
    let places = claims.iter().map(|claim| {
        (
            &*claim.pins[TYPE],
            claim.pins["topology.kubernetes.io/zone"] == ZONES[0],
            claim.pods.len(),
        )
    });
    let mut places = Vec::from_iter(places);
    places.sort_unstable();
    assert_eq!(places, [("c7a.8xlarge", true, 0), ("c7a.xlarge", false, 1)]);
}

#[test]
fn a_wave_waits_until_its_gain_would_have_paid_for_it() {
    let mut world = world(json!({}));
    world.is_restless = true;
    // $0.09 an hour, against three restarts and four minutes of $0.18.
    let minute = watch(&mut world, 60, dearer).unwrap().0;
    assert!((18..=19).contains(&minute), "{minute}");

    let spikes = |world: &mut World, minute: u32| {
        world.market.instance_types[0].offerings[0].price.0 =
            if minute % 20 < 8 { 0.09 } else { 0.06 };
    };
    let mut world = self::world(json!({}));
    world.is_restless = true;
    assert!(watch(&mut world, 120, spikes).is_none());
}

#[test]
fn a_gain_that_one_look_misses_keeps_its_credit() {
    let mut world = world(json!({}));
    world.is_restless = true;
    let dips = |world: &mut World, minute: u32| {
        dearer(world, minute);
        world.market.instance_types[0].offerings[0].price.0 =
            if minute == 10 { 0.06 } else { 0.09 };
    };
    assert!(watch(&mut world, 22, dips).is_some());
}

#[test]
fn a_breach_of_the_safety_rules_waits_ten_minutes_at_most() {
    let mut world = World::new(json!({}));
    world.is_restless = true;
    (0..9).for_each(|_| _ = world.running(&spot(ZONES[0])));
    assert_eq!(watch(&mut world, 60, |_, _| {}).unwrap().0, 10);
}

#[test]
fn room_is_not_bought_twice_for_the_same_pods() {
    let (mut world, _) = crowded(json!({}), 4, |_| {});
    let claims = world.claims();
    world.launch(&claims);
    world.waiting(10);
    assert!(world.claims().iter().all(|claim| claim.order.room_for.is_empty()));
}
