//! When Karpenter's own consolidation is kept off a node.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use spotwright_control::nodes::guard;
use spotwright_control::nodes::rebalancing::{Keeper, Look};

use super::rebalancing::running;
use super::world::{World, ZONES, spot};

/// The nodes that would get a guard now. `look` says whether a look ends first.
pub(super) fn guarded(world: &mut World, keeper: &mut Keeper, look: bool) -> usize {
    world.round(|context, resolved, fleet, _| {
        keeper.note(context, resolved);
        if look {
            keeper.looked(&Look::take(context, resolved, fleet, 0, "w").unwrap(), context.now);
        }
        let kept = keeper.kept(resolved, fleet, context.now).into_iter().collect();
        guard::decide(context, fleet, &kept, &Default::default()).0.len()
    })
}

/// Four full nodes, of which one has just lost its pod.
fn after_a_fall(observes: bool) -> (World, Keeper) {
    let (mut world, mut keeper) = (World::new(json!({})), Keeper::default());
    if observes {
        world.put_policy("default", json!({"nodePools": ["default"]}));
    }
    let nodes = [0; 4].map(|_| world.running(&spot(ZONES[0])));
    assert_eq!(guarded(&mut world, &mut keeper, false), 0);
    world.remove(&nodes[0]);
    (world, keeper)
}

#[test]
fn after_a_fall_in_load_karpenter_waits_for_a_look_and_no_longer_than_a_bound() {
    let (mut world, mut keeper) = after_a_fall(false);
    assert_eq!(guarded(&mut world, &mut keeper, false), 3);
    assert_eq!(guarded(&mut world, &mut keeper, true), 0);

    let (mut world, mut keeper) = after_a_fall(false);
    assert_eq!(guarded(&mut world, &mut keeper, false), 3);
    world.pass(Duration::from_secs(90));
    assert_eq!(guarded(&mut world, &mut keeper, false), 0);
}

#[test]
fn a_load_that_keeps_falling_leaves_karpenter_half_of_the_time() {
    let (mut world, mut keeper) = after_a_fall(false);
    let mut kept = 0;
    for _ in 0..60 {
        let node = world.running(&spot(ZONES[0]));
        guarded(&mut world, &mut keeper, false);
        world.remove(&node);
        kept += usize::from(guarded(&mut world, &mut keeper, false) > 0);
        world.pass(Duration::from_secs(30));
    }
    assert_eq!(kept, 30);
}

#[test]
fn under_a_restless_load_karpenter_waits_for_no_look() {
    let (mut world, mut keeper) = after_a_fall(false);
    let mut after_each_fall = Vec::new();
    for _ in 0..4 {
        let node = world.running(&spot(ZONES[0]));
        for _ in 0..10 {
            world.pass(Duration::from_secs(30));
            guarded(&mut world, &mut keeper, false);
        }
        world.remove(&node);
        after_each_fall.push(guarded(&mut world, &mut keeper, false));
        for _ in 0..10 {
            world.pass(Duration::from_secs(30));
            guarded(&mut world, &mut keeper, false);
        }
    }
    assert_eq!(after_each_fall, [3, 3, 0, 0]);
}

#[test]
fn a_policy_that_observes_keeps_no_node_and_none_is_kept_once_it_has_drifted() {
    let (mut world, mut keeper) = after_a_fall(true);
    assert_eq!(guarded(&mut world, &mut keeper, false), 0);

    let (mut world, mut keeper) = after_a_fall(false);
    let claim = Arc::make_mut(&mut world.cache.cluster.claims.rows).values_mut().next().unwrap();
    Arc::make_mut(claim).drifted = true;
    assert_eq!(guarded(&mut world, &mut keeper, false), 2);
}

#[test]
fn nodes_that_karpenter_would_merge_against_the_safety_rules_are_kept() {
    for (rules, kept) in [
        (json!({"maxPoolShare": 0.5, "spreadReplicas": false}), 2),
        (json!({}), 2),
        (json!({"spreadReplicas": false}), 0),
    ] {
        let mut world = World::new(rules.clone());
        ZONES[..2].iter().for_each(|zone| _ = running(&mut world, spot(zone), 2, "500m"));
        world.pass(Duration::from_mins(1));
        assert_eq!(guarded(&mut world, &mut Keeper::default(), true), kept, "{rules}");
    }
}
