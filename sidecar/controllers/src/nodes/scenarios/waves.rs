//! How a wave goes on once it has begun.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use spotwright_control::nodes::guard;
use spotwright_control::nodes::learning::History;
use spotwright_control::nodes::rebalancing::progress::{Step, step};
use spotwright_control::nodes::rebalancing::{End, Purpose, Wave, WaveNode};
use spotwright_control::referee::{Action, Proposal, Referee};
use spotwright_core::cluster::{LivePod, allowances};
use spotwright_core::label::{HOSTNAME, ZONE};
use spotwright_core::{CapacityType, OfferingKey};

use super::rebalancing::{dearer, look, watch, world};
use super::world::{World, ZONES, mounting, put, spot, with_cpu};

/// A wave of three for three, with its claims.
fn begun(launched: usize) -> (World, Vec<Value>) {
    let mut world = world(json!({}));
    let found = watch(&mut world, 5, dearer).unwrap().1;
    world.history.waves.push(found.wave);
    let claims = world.launch(&found.decision.claims[..launched]);
    (world, claims)
}

/// The nodes that the wave's next step deletes, and its end if that is the step.
fn next(world: &mut World) -> (Vec<String>, Option<End>) {
    next_of(world, 0)
}

fn next_of(world: &mut World, wave: usize) -> (Vec<String>, Option<End>) {
    world.round(|context, resolved, fleet, _| {
        let allowed = allowances(resolved.pools.iter().map(|pool| &**pool), fleet, context.now);
        let (nodes, end) =
            match step(&context.history.waves[wave], context, Some(resolved), fleet, &allowed) {
                Step::Wait | Step::Crowded => (Vec::new(), None),
                Step::Drain(nodes) => (nodes, None),
                Step::End(end, nodes) => (nodes, Some(end)),
            };
        (nodes.iter().map(|node| node.name.clone()).collect(), end)
    })
}

/// A wave that deletes one node, and launches none.
fn deleting(world: &World, node_claim: String) -> Wave {
    Wave {
        id: "w".into(),
        policy: "default".into(),
        purpose: Purpose::Saving,
        began: world.now,
        old: vec![WaveNode { node_claim, offering: spot(ZONES[0]), price: 0.06 }],
        new: Vec::new(),
        pods: 1,
        predicted_saving: 0.06,
        work_per_dollar: None,
        drained: None,
        crowded: None,
        places: Default::default(),
        end: None,
    }
}

#[test]
fn old_nodes_drain_once_all_new_ones_are_ready_and_as_far_as_is_allowed() {
    let (mut world, claims) = begun(3);
    for claim in claims {
        assert_eq!(next(&mut world), (Vec::new(), None));
        world.open(claim);
    }
    let old = next(&mut world).0;
    assert_eq!(old.len(), 3);
    world.pod(|pod| {
        pod["metadata"]["annotations"] = json!({"karpenter.sh/do-not-disrupt": "true"});
        pod["spec"] = json!({"nodeName": old[0], "containers": [{"name": "job"}]});
    });
    assert_eq!(next(&mut world).0, old[1..]);
    world.set_pool(1, json!([{"nodes": "10%"}]));
    assert_eq!(next(&mut world).0, old[1..2]);
    world.paused = Some("by hand");
    assert_eq!(next(&mut world), (Vec::new(), None));
}

#[test]
fn one_look_begins_several_waves_and_each_drains_as_its_own_node_is_ready() {
    let mut world = world(json!({"maxNodes": 1}));
    dearer(&mut world, 0);
    world.pass(Duration::from_mins(1));
    let mut claims = Vec::new();
    for found in look(&mut world).waves {
        claims.extend(world.launch(&found.decision.claims));
        world.history.waves.push(found.wave);
    }
    assert_eq!((world.history.waves.len(), claims.len()), (3, 3));
    world.open(claims.remove(1));
    let old = world.history.waves[1].old[0].node_claim.clone();
    assert_eq!([0, 1, 2].map(|wave| next_of(&mut world, wave).0), [vec![], vec![old], vec![]]);
}

#[test]
fn a_wave_is_given_up_if_a_scale_up_has_since_filled_the_pool_that_it_moves_to() {
    for (zones, drains) in [([2, 2], true), ([1, 2], false)] {
        let (mut world, claims) = begun(3);
        claims.into_iter().for_each(|claim| _ = world.open(claim));
        zones.repeat(3).into_iter().for_each(|zone| _ = world.running(&spot(ZONES[zone])));
        let (nodes, end) = next(&mut world);
        let why = (!drains).then(|| "it would now overfill a spot pool".to_owned());
        assert_eq!((nodes.len(), end.and_then(|end| end.abandoned)), (3, why), "{zones:?}");
    }
}

#[test]
fn a_wave_is_given_up_if_it_would_by_now_put_every_replica_on_one_spot_node() {
    for (spec, drains) in [(json!({}), false), (json!({"spreadReplicas": false}), true)] {
        let mut world = World::new(spec);
        let [old, _] = [0, 1].map(|zone| world.running_with(&spot(ZONES[zone]), with_cpu("100m")));
        world.history.waves.push(deleting(&world, old.clone()));
        let (nodes, end) = next(&mut world);
        let why = "it would now put every replica of a workload on one spot node";
        assert_eq!(nodes, Vec::from_iter(drains.then_some(old)));
        assert_eq!(end.and_then(|end| end.abandoned).as_deref(), (!drains).then_some(why));
    }
}

#[test]
fn a_wave_waits_for_another_waves_node_that_would_keep_its_replicas_apart() {
    let mut world = World::new(json!({}));
    let [old, _] = [0, 1].map(|zone| world.running_with(&spot(ZONES[zone]), with_cpu("100m")));
    let [empty, claim] = [0, 2].map(|zone| world.karpenter_claims(&spot(ZONES[zone])));
    let empty = world.open(empty);
    let node_claim = claim["metadata"]["name"].as_str().unwrap().into();
    let new = vec![WaveNode { node_claim, offering: spot(ZONES[2]), price: 0.05 }];
    let other = Wave { id: "other".into(), new, ..deleting(&world, empty) };
    let waves = [deleting(&world, old.clone()), other];
    world.history.waves.extend(waves);
    assert_eq!(next(&mut world), (Vec::new(), None));
    world.open(claim);
    assert_eq!(next(&mut world), (vec![old], None));
}

#[test]
fn a_wave_ends_with_what_it_really_saved() {
    let (mut world, claims) = begun(3);
    for (n, claim) in claims.into_iter().enumerate() {
        let (node, old) = (world.open(claim), world.history.waves[0].old[n].node_claim.clone());
        world.remove(&old);
        // The last new node stays empty.
        if n < 2 {
            world.pod(|pod| pod["spec"]["nodeName"] = json!(node));
        }
    }
    let (unused, end) = next(&mut world);
    let end = end.unwrap();
    assert!((end.realised_saving - (3.0 * 0.09 - 2.0 * 0.06)).abs() < 1e-9, "{end:?}");
    assert_eq!((unused.len(), end.abandoned), (1, None));
}

#[test]
fn the_new_nodes_of_a_wave_that_cannot_finish_are_given_up() {
    for (launched, minutes, why) in [(2, 1, "a new node was lost"), (3, 10, "no progress")] {
        let (mut world, _) = begun(launched);
        assert_eq!(next(&mut world), (Vec::new(), None));
        world.pass(Duration::from_mins(minutes));
        let (unused, end) = next(&mut world);
        assert!(end.unwrap().abandoned.unwrap().contains(why) && unused.len() == launched);
    }
}

#[test]
fn the_nodes_of_a_wave_that_was_given_up_rest_for_longer_each_time() {
    let minutes_until_the_next = |times: usize| {
        let mut world = world(json!({}));
        let mut wave = watch(&mut world, 5, dearer).unwrap().1.wave;
        let abandoned = Some("a new node was lost".into());
        wave.end = Some(End { at: world.now, realised_saving: 0.0, abandoned });
        world.history.waves = vec![wave; times];
        watch(&mut world, 30, dearer).unwrap().0
    };
    assert_eq!(minutes_until_the_next(4) - minutes_until_the_next(1), 7);
}

#[test]
fn new_nodes_are_kept_and_old_ones_filled_only_while_the_wave_runs() {
    let (mut world, mut claims) = begun(3);
    let new = world.open(claims.remove(0));
    let guards = |world: &mut World| {
        let (create, delete) = world.round(|context, _, fleet, _| {
            guard::decide(context, fleet, &Default::default(), &Default::default())
        });
        let filled = |guard: &guard::Guard| match guard.kind {
            guard::Kind::Fill(cpu) => Some(cpu.0),
            _ => None,
        };
        (Vec::from_iter(create.iter().map(filled)), delete.len())
    };
    assert_eq!(guards(&mut world), (vec![Some(1000), Some(1000), Some(1000), None], 0));
    let now = world.now;
    world.pod(|pod| {
        pod["metadata"]["labels"] = json!({"spotwright.io/guard": "keep"});
        pod["metadata"]["annotations"] = json!({"karpenter.sh/do-not-disrupt": "180s"});
        (pod["metadata"]["ownerReferences"][0]["kind"], pod["metadata"]["creationTimestamp"]) =
            (json!("Node"), json!(now));
        pod["spec"] = json!({"nodeName": new, "containers": [{"name": "pause"}]});
    });
    assert_eq!(guards(&mut world), (vec![Some(1000); 3], 0));
    world.pass(Duration::from_secs(160));
    assert_eq!(guards(&mut world).0.len(), 4, "it is replaced before it expires");
    world.history.waves.clear();
    assert_eq!(guards(&mut world), (Vec::new(), 1));
}

#[test]
fn a_steered_wave_gates_its_nodes_and_admits_each_pod_to_a_place_that_is_left() {
    let (mut world, claims) = begun(3);
    let nodes = Vec::from_iter(claims.into_iter().map(|claim| world.open(claim)));
    let wave = &mut world.history.waves[0];
    let names = Vec::from_iter(wave.new.iter().map(|new| new.node_claim.clone()));
    let workload = world.cache.cluster.pods.iter().next().unwrap().workload.to_string();
    // The first new node has no place.
    wave.places =
        names[1..].iter().map(|name| (name.clone(), [(workload.clone(), 1)].into())).collect();

    let gates = world.round(|context, _, fleet, _| {
        guard::decide(context, fleet, &Default::default(), &Default::default()).0
    });
    assert_eq!(gates.iter().filter(|guard| guard.kind == guard::Kind::Gate).count(), 5);
    assert_eq!(next(&mut world), (Vec::new(), None), "no drain before the gates stand");
    for gate in gates.iter().filter(|guard| guard.kind == guard::Kind::Gate) {
        world.gate(&gate.node.name);
    }
    assert_eq!(next(&mut world).0.len(), 3);

    world.pod(|pod| pod["spec"]["nodeName"] = json!(nodes[1]));
    world.waiting(2);
    let admitted = world.round(|_, _, fleet, _| guard::admissions(fleet));
    assert_eq!(Vec::from_iter(admitted.iter().map(|own| &own.claim)), [&names[2]]);

    // The scheduler refuses it there, so it is planned anew, or left to Karpenter.
    let guard::Admission { pod, claim: node, .. } = admitted[0].clone();
    let labelled = LivePod { admitted_to: Some(node), ..LivePod::clone(&pod) };
    put(&mut world.cache.cluster.pods, &pod.name, labelled);
    let is_nominated = |world: &mut World| {
        world.round(|_, _, fleet, _| {
            fleet.iter().flat_map(|node| &node.nominated).any(|own| own.uid == pod.uid)
        })
    };
    assert!(is_nominated(&mut world));
    world.pass(Duration::from_secs(15));
    assert!(!is_nominated(&mut world));
}

#[test]
fn a_history_of_version_2_carries_a_wave_and_the_referees_budget_to_the_next_leader() {
    let text = include_str!("../../../fixtures/history-v2.json");
    let history = History::from_json(text).unwrap();
    assert_eq!(Vec::from_iter(history.running_waves().map(|wave| &wave.id)), ["9c01de0"]);
    let parsed = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    assert_eq!(parsed(&history.to_json().unwrap()), parsed(text));

    let (mut referee, now) = (Referee::default(), World::new(json!({})).now);
    referee.rules.max_replaced_nodes = 2;
    let asked = [
        Proposal::new(Action::ReplaceNodes, "a", "").touching([], ["b"]),
        Proposal::new(Action::Migrate, "c", "").touching(["default/Deployment/web"], []),
    ];
    assert!(asked.iter().all(|proposal| referee.dry_run(proposal, now).is_ok()));
    assert_eq!(referee.share_disruptions(&history.disruptions, now), history.disruptions);
    assert!(asked.iter().all(|proposal| {
        referee.dry_run(proposal, now).is_err_and(|refusal| refusal.name() == "budget")
    }));
}

/// Whether a node in the first zone may be deleted with no new node, when another in `zone` has room for its pod.
///
/// Both pods get the label `app: web` and the same `rules`. A third node, which is full, has the last zone to itself.
fn may_delete(zone: &str, rules: Value) -> bool {
    let mut world = World::new(json!({}));
    let [node_claim, _] = [ZONES[0], zone].map(|zone| {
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
    world.history.waves.push(deleting(&world, node_claim));
    !next(&mut world).0.is_empty()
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

#[test]
fn a_single_replica_stays_on_demand_while_a_spot_node_with_no_gate_has_room_for_it() {
    let mut world = World::new(json!({}));
    let on_demand = OfferingKey { capacity_type: CapacityType::OnDemand, ..spot(ZONES[0]) };
    let old = world.running(&on_demand);
    let claim = world.karpenter_claims(&on_demand);
    let target = world.open(claim);
    let mut wave = deleting(&world, old.clone());
    let workload = world.cache.cluster.pods.iter().next().unwrap().workload.to_string();
    wave.places = [(target.clone(), [(workload, 1)].into())].into();
    world.history.waves.push(wave);
    [&old, &target].into_iter().for_each(|node| world.gate(node));
    assert_eq!(next(&mut world).0, [old]);

    let claim = world.karpenter_claims(&spot(ZONES[1]));
    world.open(claim);
    assert_eq!(next(&mut world), (Vec::new(), None));
}
