use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use spotwright_control::nodes::rebalancing::{
    CandidateSearch, Move, abandoned, dispensable, to_terminate,
};
use spotwright_core::label::{HOSTNAME, ZONE};

use super::world::{World, ZONES, mounting, spot};

/// Three nodes in the first zone.
fn world(mut rebalancing: Value) -> World {
    if rebalancing["enabled"].is_null() {
        rebalancing["enabled"] = json!(true);
    }
    let mut world = World::new(json!({"rebalancing": rebalancing}));
    for _ in 0..3 {
        world.running(&spot(ZONES[0]));
    }
    world
}

fn set_prices(world: &mut World, prices: [f64; 3]) {
    let offerings = world.market.instance_types[0].offerings.iter_mut().step_by(2);
    offerings.zip(prices).for_each(|(offering, price)| offering.price.0 = price);
}

/// The first move within `minutes`, and the minute that it came in.
pub(super) fn watch(
    world: &mut World,
    minutes: u32,
    mut each_minute: impl FnMut(&mut World, u32),
) -> Option<(u32, Move)> {
    let mut search = CandidateSearch::default();
    (0..minutes).find_map(|minute| {
        world.pass(Duration::from_mins(1));
        each_minute(world, minute);
        let order = world.order();
        let found = world.round(|context, resolved, fleet, _| {
            search.run(context, resolved, fleet, &order, usize::MAX, &|| false).unwrap()
        });
        found.map(|found| (minute, found))
    })
}

fn dearer(world: &mut World, _: u32) {
    set_prices(world, [0.09, 0.06, 0.062]);
}

#[test]
fn prices_that_wobble_by_two_percent_for_hours_replace_no_node() {
    let wobble = |world: &mut World, minute: u32| {
        let swing = 0.02 * (f64::from(minute) / 40.0).sin().signum();
        set_prices(world, [0.06 * (1.0 + swing), 0.06 * (1.0 - swing), 0.06]);
    };
    assert!(watch(&mut world(json!({})), 8 * 60, wobble).is_none());
}

#[test]
fn a_good_node_is_not_replaced_by_its_like_along_with_bad_ones() {
    let mut world = world(json!({}));
    let good = world.running(&spot(ZONES[1]));
    let (_, found) = watch(&mut world, 60, dearer).unwrap();
    assert_eq!((found.replaces.len(), found.decision.claims.len()), (3, 3));
    assert!(!found.replaces.contains(&good));
}

#[test]
fn short_spikes_replace_no_node() {
    let spikes = |world: &mut World, minute: u32| {
        set_prices(world, [if minute % 20 < 12 { 0.12 } else { 0.06 }, 0.061, 0.062]);
    };
    assert!(watch(&mut world(json!({})), 120, spikes).is_none());
}

#[test]
fn a_lasting_move_launches_first_and_terminates_once_all_are_ready() {
    let mut world = world(json!({}));
    let (minute, found) = watch(&mut world, 60, dearer).unwrap();
    assert_eq!((minute, found.replaces.len()), (15, 3));
    assert_eq!(found.gain.to_string(), "saves $0.0900 an hour, with +50% work per dollar");

    let terminated = |world: &mut World| {
        world.round(|context, resolved, fleet, _| to_terminate(context, resolved, fleet).len())
    };
    for claim in world.launch(&found.decision.claims) {
        assert_eq!(terminated(&mut world), 0);
        world.open(claim);
    }
    assert_eq!(terminated(&mut world), 3);
    world.pod(|pod| {
        pod["metadata"]["annotations"] = json!({"karpenter.sh/do-not-disrupt": "true"});
        pod["spec"]["nodeName"] = json!(found.replaces[0]);
    });
    assert_eq!(terminated(&mut world), 0);
}

#[test]
fn nothing_moves_while_rebalancing_is_off_or_moving_costs_more_than_it_saves() {
    for settings in [json!({"enabled": false}), json!({"podMoveCost": 0.2})] {
        assert!(watch(&mut world(settings), 60, dearer).is_none());
    }
}

#[test]
fn a_node_with_a_pod_that_nobody_would_replace_stays() {
    let mut world = world(json!({}));
    let node = world.fleet().remove(0).name;
    world.pod(|pod| {
        pod["metadata"]["ownerReferences"] = json!([]);
        pod["spec"] = json!({"nodeName": node, "containers": [{"name": "shell"}]});
    });
    let replaces = watch(&mut world, 60, dearer).unwrap().1.replaces;
    assert!(replaces.len() == 2 && !replaces.contains(&node));
}

#[test]
fn disruption_budgets_limit_a_move_while_their_schedule_is_on() {
    let mut world = world(json!({}));
    world.set_pool(
        1,
        json!([
            {"nodes": "10%"},
            {"nodes": "0", "reasons": ["Drifted"]},
            {"nodes": "0", "schedule": "0 9 * * sun", "duration": "4h"},
        ]),
    );
    // It is noon on a Sunday, so the window has an hour to run.
    let (minute, found) = watch(&mut world, 120, dearer).unwrap();
    assert_eq!((minute, found.replaces.len()), (59 + 15, 1));
}

#[test]
fn a_move_begun_by_the_first_release_is_understood() {
    let text = include_str!("../../../fixtures/order-v1.json").trim();
    let mut world = World::new(json!({}));
    world.put_claim(
        &json!({"metadata": {"name": "new", "annotations": {"spotwright.io/order": text}}}),
    );
    let order = world.cache.cluster.claims.get("new").unwrap().order.clone().unwrap();
    assert_eq!(order.replaces, ["default-x7k2p"]);
    assert_eq!(json!(order).to_string(), text);
}

#[test]
fn the_new_nodes_of_a_move_that_cannot_finish_are_given_up() {
    for (launched, minutes, lost_one) in [(2, 1, true), (3, 10, false)] {
        let mut world = world(json!({}));
        let found = watch(&mut world, 60, dearer).unwrap().1;
        world.launch(&found.decision.claims[..launched]);
        assert!(abandoned(&world.fleet(), world.now).is_empty());

        world.pass(Duration::from_mins(minutes));
        let fleet = world.fleet();
        let broken: Vec<_> =
            abandoned(&fleet, world.now).into_iter().map(|(_, broken)| broken).collect();
        assert_eq!(broken, vec![lost_one; launched]);
    }
}

/// Whether a node in the first zone may be deleted with no new node, when another in `zone` has room for its pod.
///
/// Both pods get the label `app: web` and the same `rules`. A third node, which is full, has the last zone to itself.
fn may_delete(zone: &str, rules: Value) -> bool {
    let mut world = World::new(json!({}));
    let nodes = [ZONES[0], zone].map(|zone| {
        world.running_with(&spot(zone), |pod| {
            pod["metadata"]["labels"] = json!({"app": "web"});
            pod["spec"] = json!({"containers": [{"name": "web"}]});
            pod["spec"].as_object_mut().unwrap().extend(rules.as_object().unwrap().clone());
        })
    });
    let full = world.running(&spot(ZONES[2]));
    let full = Arc::make_mut(&mut world.cache.cluster.nodes.rows).get_mut(&*full).unwrap();
    Arc::make_mut(full).allocatable.pods = Some(1);
    world.put_volume(ZONES[0]);
    world.round(|context, _, fleet, _| !dispensable(&nodes[..1], fleet, context.cluster).is_empty())
}

#[test]
fn a_node_is_not_deleted_when_anti_affinity_would_strand_its_pod() {
    let apart = |key: &str, app: &str| {
        let terms = json!([{"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}]);
        json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}})
    };
    assert!(may_delete(ZONES[1], apart(HOSTNAME, "other")));
    assert!(!may_delete(ZONES[1], apart(HOSTNAME, "web")));
    assert!(!may_delete(ZONES[1], apart(ZONE, "web")));
}

#[test]
fn a_node_is_not_deleted_when_spread_would_strand_its_pod() {
    let spread = |skew: u32, when: &str| {
        let selector = json!({"matchLabels": {"app": "web"}});
        json!({"topologySpreadConstraints": [{"topologyKey": ZONE, "maxSkew": skew, "whenUnsatisfiable": when, "labelSelector": selector}]})
    };
    assert!(may_delete(ZONES[1], spread(2, "DoNotSchedule")));
    assert!(may_delete(ZONES[1], spread(1, "ScheduleAnyway")));
    assert!(!may_delete(ZONES[1], spread(1, "DoNotSchedule")));
}

#[test]
fn a_node_is_not_deleted_when_a_host_port_would_strand_its_pod() {
    let port = |port: Value| json!({"containers": [{"name": "web", "ports": [port]}]});
    assert!(may_delete(ZONES[1], port(json!({"containerPort": 80}))));
    assert!(!may_delete(ZONES[1], port(json!({"containerPort": 80, "hostPort": 80}))));
}

#[test]
fn a_node_is_not_deleted_when_a_volumes_zone_would_strand_its_pod() {
    let mounts = || json!({"volumes": mounting("data")});
    assert!(may_delete(ZONES[0], mounts()));
    assert!(!may_delete(ZONES[1], mounts()));
}
