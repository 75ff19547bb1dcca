//! When Karpenter is held back, and what our claims offer the cloud.

use std::time::Duration;

use serde_json::{Value, json};
use spotwright_control::nodes::provisioning::hold::Turns;
use spotwright_control::nodes::provisioning::{Batch, withdrawal};
use spotwright_core::cluster::Interruption;
use spotwright_core::time::Time;

use super::world::{World, ZONES, put, spot, with_cpu};

const SECOND: Duration = Duration::from_secs(1);

/// Whether a pod that comes after a round, and after `edit`, is held for.
fn holds_for_a_new_pod(
    world: &mut World,
    turns: &mut Turns,
    edit: impl FnOnce(&mut World),
) -> bool {
    let intent = world.round(|context, resolved, fleet, _| {
        turns.intent(context, std::slice::from_ref(resolved), fleet, &Batch::default())
    });
    let is_held = |world: &World| !intent.pools(&world.cache.cluster, world.now).is_empty();
    assert!(!is_held(world), "the pods that a round has dealt with are no reason");
    world.waiting(1);
    edit(world);
    is_held(world)
}

#[test]
fn a_hold_is_only_for_pods_that_we_will_plan() {
    let holds = |mut world: World, edit: fn(&mut World)| {
        holds_for_a_new_pod(&mut world, &mut Turns::default(), edit)
    };
    let world = || World::new(json!({}));
    assert!(holds(world(), |_| {}));
    assert!(!holds(World::new(json!({"provisioning": {"hold": false}})), |_| {}));
    let mut paused = world();
    paused.paused = Some("by hand");
    assert!(!holds(paused, |_| {}));
    assert!(!holds(world(), |world| world.pass(60 * SECOND)), "the loop hangs");
    assert!(!holds(world(), |world| {
        let event = Interruption { object: world.running(&spot(ZONES[0])), at: Some(world.now) };
        put(&mut world.cache.cluster.interruptions, "event", event);
    }));
    let mut tainted = world();
    tainted.edit_pool(|pool| {
        pool["spec"]["template"]["spec"]["taints"] = json!([{"key": "gpu", "effect": "NoSchedule"}])
    });
    assert!(!holds(tainted, |_| {}));
}

#[test]
fn a_pod_that_is_left_to_karpenter_gives_it_one_turn() {
    let (mut world, mut turns) = (World::new(json!({})), Turns::default());
    world.pod(|pod| pod["spec"]["resourceClaims"] = json!([{"name": "gpu"}]));
    assert!(!holds_for_a_new_pod(&mut world, &mut turns, |_| {}));
    world.pass(20 * SECOND);
    assert!(holds_for_a_new_pod(&mut world, &mut turns, |_| {}));
}

fn offered(claim: &Value) -> &Value {
    let mut rules = claim["spec"]["requirements"].as_array().unwrap().iter();
    rules.find(|rule| rule["key"] == "node.kubernetes.io/instance-type").unwrap()
}

#[test]
fn a_claim_offers_near_equal_types_and_as_many_as_min_values_asks() {
    let mut world = World::new(json!({}));
    for (name, times, price) in
        [("near.xlarge", 1, 1.03), ("far.xlarge", 1, 1.5), ("far.2xlarge", 2, 2.5)]
    {
        world.sell(name, times, price);
    }
    world.waiting(1);
    let claim = |world: &mut World| world.claims().first().map(|claim| world.object(claim));
    assert_eq!(
        offered(&claim(&mut world).unwrap())["values"],
        json!(["c7a.xlarge", "near.xlarge"])
    );

    let rule =
        json!([{"key": "node.kubernetes.io/instance-type", "operator": "Exists", "minValues": 3}]);
    world.edit_pool(|pool| pool["spec"]["template"]["spec"]["requirements"] = rule);
    let wider = claim(&mut world).unwrap();
    assert_eq!(offered(&wider)["values"], json!(["c7a.xlarge", "near.xlarge", "far.xlarge"]));
    assert_eq!(offered(&wider)["minValues"], 3);
    world.put_claim(&wider);
    assert!(world.claims().is_empty(), "until it launches, it counts as the planned type");
}

#[test]
fn no_taint_or_label_is_unique_to_a_claim() {
    let mut world = World::new(json!({}));
    world.waiting(1);
    world.pod(with_cpu("2500m"));
    let claims = world.claims();
    let [a, b] = [0, 1].map(|at| world.object(&claims[at]));
    assert_eq!(
        a["spec"]["taints"],
        json!([{"effect": "NoSchedule", "key": "spotwright.io/reserved"}])
    );
    assert_eq!(
        (&a["spec"]["taints"], &a["metadata"]["labels"]),
        (&b["spec"]["taints"], &b["metadata"]["labels"])
    );
}

#[test]
fn a_claim_is_not_stuck_while_others_of_its_plan_keep_launching_or_the_api_server_stalls() {
    let mut world = World::new(json!({}));
    world.waiting(2);
    let claims = world.claims();
    world.put_claim(&world.object(&claims[0]));
    let stuck = |world: &mut World, stalled: Time| {
        world.round(|context, resolved, fleet, _| {
            withdrawal::stuck(fleet, std::slice::from_ref(resolved), stalled, context.now).len()
        })
    };
    world.pass(25 * SECOND);
    let mut launched = world.launch(&claims[1..]).remove(0);
    launched["status"]["conditions"] =
        json!([{"type": "Launched", "status": "True", "lastTransitionTime": world.now}]);
    world.put_claim(&launched);
    world.pass(25 * SECOND);
    assert_eq!(stuck(&mut world, Time::default()), 0);
    world.pass(10 * SECOND);
    assert_eq!(stuck(&mut world, Time::default()), 1);
    let lately = world.now - 10 * SECOND;
    assert_eq!(stuck(&mut world, lately), 0);
}
