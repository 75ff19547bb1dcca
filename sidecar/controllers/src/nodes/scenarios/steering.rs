use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use spotwright_control::nodes::guard::{self, Admission};
use spotwright_control::nodes::provisioning::{Nominations, steering};
use spotwright_core::cluster::{Claim, LivePod, Node};

use super::world::{World, ZONES, put, spot, with_cpu};

const SECOND: Duration = Duration::from_secs(1);
const NONE: [&str; 0] = [];

/// Two reserved nodes on their way, each for one pod, with their names.
fn launched() -> (World, [Value; 2], [String; 2]) {
    let mut world = World::new(json!({}));
    world.waiting(1);
    world.pod(with_cpu("2500m"));
    let claims = world.claims();
    assert!(claims.iter().all(|claim| claim.is_reserved));
    let objects = world.launch(&claims).try_into().unwrap();
    (world, objects, [0, 1].map(|at| claims[at].name.clone()))
}

fn gates(world: &mut World) -> Vec<String> {
    world.round(|context, _, fleet, _| {
        steering::gates(context.cluster, fleet, context.now).into_iter().map(String::from).collect()
    })
}

/// Lifts the taints that are due, and returns their nodes' names.
fn lift(world: &mut World) -> Vec<String> {
    let nodes = world.round(|context, _, fleet, _| {
        steering::lifts(fleet, &steering::gates(context.cluster, fleet, context.now))
    });
    for node in &nodes {
        let lifted = Node { taints: Vec::new(), ..Node::clone(node) };
        put(&mut world.cache.cluster.nodes, &node.name, lifted);
    }
    nodes.iter().map(|node| node.name.clone()).collect()
}

/// Makes the admissions that are due, and says of each whether it needed a nudge.
fn admit(world: &mut World) -> Vec<bool> {
    let admissions = guard::admissions(&world.fleet());
    for Admission { pod, claim, .. } in &admissions {
        let admitted = LivePod { admitted_to: Some(claim.clone()), ..LivePod::clone(pod) };
        put(&mut world.cache.cluster.pods, &pod.name, admitted);
    }
    admissions.iter().map(|admission| admission.needs_nudge).collect()
}

/// Binds the pods that are nominated for a node.
fn bind(world: &mut World, name: &str) {
    let fleet = world.fleet();
    for pod in fleet.iter().filter(|node| node.name == name).flat_map(|node| &node.nominated) {
        let bound =
            LivePod { node: Some(name.into()), unschedulable_since: None, ..LivePod::clone(pod) };
        put(&mut world.cache.cluster.pods, &pod.name, bound);
    }
}

#[test]
fn no_node_is_reserved_for_identical_pods_or_against_one_that_tolerates_every_taint() {
    let mut world = World::new(json!({}));
    world.waiting(1);
    assert!(!world.claims()[0].is_reserved);
    world.pod(with_cpu("2500m"));
    assert!(world.claims()[0].is_reserved);
    world.pod(|pod| pod["spec"]["tolerations"] = json!([{"operator": "Exists"}]));
    assert!(world.claims().iter().all(|claim| !claim.is_reserved));
}

#[test]
fn a_gate_takes_over_from_the_taint_and_stays_until_the_whole_plan_has_landed() {
    let (mut world, [early, late], [first, second]) = launched();
    world.running(&spot(ZONES[0]));
    world.open(early);
    assert_eq!(lift(&mut world), NONE, "it has no gate");
    let (guards, _) = world.round(|context, _, fleet, _| {
        guard::decide(
            context,
            fleet,
            &Default::default(),
            &steering::gates(context.cluster, fleet, context.now),
        )
    });
    assert_eq!(
        Vec::from_iter(guards.iter().map(|own| (&own.claim, own.kind))),
        [(&first, guard::Kind::Gate)]
    );
    world.gate(&first);
    assert_eq!(lift(&mut world), NONE, "its pod is not admitted");
    assert_eq!(admit(&mut world), [false, false]);
    assert_eq!(lift(&mut world), [&*first]);

    bind(&mut world, &first);
    world.pass(20 * SECOND);
    assert_eq!(gates(&mut world), [&*first], "no other pod waits to take the second's room");
    world.open(late);
    assert_eq!(lift(&mut world), [&*second]);
    assert_eq!(gates(&mut world), [&*first]);
    bind(&mut world, &second);
    assert_eq!(gates(&mut world), NONE);
}

#[test]
fn a_new_leader_reads_from_the_labels_which_pods_wait_for_a_slow_node() {
    let (mut world, _, names) = launched();
    admit(&mut world);
    world.nominations = Nominations::default();
    for _ in 0..2 {
        assert_eq!(world.round(|_, _, _, pending| pending.len()), 0);
        assert_eq!(gates(&mut world), names);
        world.pass(60 * SECOND);
    }
}

#[test]
fn steering_ends_when_pods_do_not_land_or_a_node_takes_too_long() {
    let (mut world, objects, names) = launched();
    objects.into_iter().for_each(|object| _ = world.open(object));
    assert_eq!(lift(&mut world), NONE);
    world.pass(20 * SECOND);
    assert_eq!((gates(&mut world).len(), lift(&mut world)), (0, names.into()));

    let (mut world, [early, _], [first, _]) = launched();
    world.pass(170 * SECOND);
    world.open(early);
    assert_eq!(lift(&mut world), NONE);
    world.pass(11 * SECOND);
    assert_eq!((gates(&mut world).len(), lift(&mut world)), (0, vec![first]));
}

#[test]
fn where_every_node_has_a_gate_one_keeps_its_taint_until_the_last_has_come() {
    let (mut world, [early, late], names) = launched();
    admit(&mut world);
    world.open(early);
    world.gate(&names[0]);
    assert_eq!(lift(&mut world), NONE);
    world.open(late);
    world.gate(&names[1]);
    assert_eq!(lift(&mut world), names);
}

#[test]
fn a_gate_gives_its_slot_to_the_last_pod_of_a_node_that_is_full() {
    let (mut world, mut objects, names) = launched();
    objects[0]["status"]["allocatable"]["pods"] = json!("1");
    admit(&mut world);
    for object in objects {
        let name = world.open(object);
        world.gate(&name);
    }
    assert_eq!((gates(&mut world), lift(&mut world)), (names.to_vec(), names.to_vec()));
    bind(&mut world, &names[1]);
    assert_eq!(gates(&mut world), NONE);
}

#[test]
fn a_pod_that_comes_after_the_taint_has_gone_is_nudged() {
    let (mut world, objects, names) = launched();
    world.cache.cluster.pods.rows = Arc::default();
    objects.into_iter().for_each(|object| _ = world.open(object));
    assert_eq!(lift(&mut world), names);
    world.waiting(1);
    for (node, pods) in &world.decide().unwrap().assignment.on_running {
        world.nominations.nominate(pods, node, false);
    }
    assert_eq!(admit(&mut world), [true]);
    assert_eq!(gates(&mut world), NONE);
}

#[test]
fn the_pods_of_a_draining_node_count_on_no_room_behind_a_gate() {
    let (mut world, objects, names) = launched();
    admit(&mut world);
    for object in objects {
        let name = world.open(object);
        world.gate(&name);
    }
    assert_eq!(lift(&mut world), names);
    let name = world.running_with(&spot(ZONES[0]), with_cpu("1"));
    let claim = Claim {
        deleted: Some(world.now),
        ..Claim::clone(world.cache.cluster.claims.get(&name).unwrap())
    };
    put(&mut world.cache.cluster.claims, &name, claim);
    assert_eq!(world.claims().len(), 1);

    Arc::make_mut(&mut world.cache.cluster.pods.rows)
        .retain(|_, pod| pod.shape.anti_affinity.is_empty());
    assert_eq!(world.claims().len(), 0);
}

#[test]
fn a_taint_with_a_value_that_an_earlier_release_left_is_lifted() {
    let mut world = World::new(json!({}));
    let mut claim = world.karpenter_claims(&spot(ZONES[0]));
    claim["spec"]["taints"] =
        json!([{"key": "spotwright.io/reserved", "value": "a", "effect": "PreferNoSchedule"}]);
    let name = world.open(claim);
    assert_eq!(lift(&mut world), [name]);
}
