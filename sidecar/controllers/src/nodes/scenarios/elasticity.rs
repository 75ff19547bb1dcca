//! Under the default objective, speed is paid for only where it comes back as fewer pods.

use std::time::Duration;

use serde_json::{Value, json};
use spotwright_control::nodes::gain_over_karpenter;
use spotwright_control::nodes::rebalancing::Wave;
use spotwright_control::scaling::LiveHpa;
use spotwright_k8s::crds::predictive_scaler::WatchedScaler;
use spotwright_optimizer::{Elasticity, Score};

use super::rebalancing::watch;
use super::world::{World, ZONES, put, spot, typed, with_cpu};

/// Adds `fast.xlarge`, which is twice as fast as the usual type, at `factor` times its price.
fn world(spec: Value, factor: f64) -> World {
    let mut world = World::new(spec);
    let mut fast = world.market.instance_types[0].clone();
    (fast.name, fast.family) = ("fast.xlarge".into(), "fast".into());
    fast.scores.cpu = Some(Score::measured(60_000.0));
    fast.offerings.iter_mut().for_each(|offering| offering.price.0 *= factor);
    world.market.instance_types.push(fast);
    world
}

fn autoscale(world: &mut World, scales_on_cpu: bool) {
    let workload = "default/ReplicaSet/web".into();
    put(
        &mut world.cache.hpas,
        "default/web",
        LiveHpa { workload, scales_on_cpu, ..LiveHpa::default() },
    );
}

fn bought(world: &mut World) -> String {
    world.decide().unwrap().assignment.plan.nodes[0].instance_type.clone()
}

fn rebalancing() -> Value {
    json!({"rebalancing": {"enabled": true, "after": "1m", "minGain": 10, "podMoveCost": 0.001}})
}

fn first_move(world: &mut World) -> Option<Wave> {
    watch(world, 5, |_, _| {}).map(|(_, found)| found.wave)
}

#[test]
fn waiting_pods_get_the_faster_type_only_once_an_hpa_scales_them_on_cpu() {
    let mut world = world(json!({}), 1.25);
    world.waiting(1);
    assert_eq!(bought(&mut world), "c7a.xlarge");
    autoscale(&mut world, false);
    assert_eq!(bought(&mut world), "c7a.xlarge");
    autoscale(&mut world, true);
    assert_eq!(bought(&mut world), "fast.xlarge");
}

#[test]
fn the_gain_over_karpenter_counts_no_speed_for_fixed_pods() {
    // The policy allows only the fast type, and Karpenter takes the cheaper one.
    let gain = |scales_on_cpu: bool| {
        let mut world = world(json!({"include": ["fast.*"]}), 1.25);
        autoscale(&mut world, scales_on_cpu);
        world.waiting(1);
        let decision = world.decide().unwrap();
        world.round(|context, _, _, _| gain_over_karpenter(context, &decision)).unwrap()
    };
    assert_eq!(gain(true).to_string(), "costs $0.0150 an hour more, with +60% work per dollar");
    assert_eq!(gain(false).percent().map(f64::round), Some(-20.0));
}

#[test]
fn scalers_and_jobs_make_waiting_and_running_pods_elastic() {
    let owned_by = |kind: &'static str| {
        move |pod: &mut Value| pod["metadata"]["ownerReferences"][0]["kind"] = json!(kind)
    };
    let mut world = World::new(json!({}));
    let spec = json!({"scaleTargetRef": {"kind": "StatefulSet", "name": "web"}, "maxReplicas": 9});
    let scaler = json!({"metadata": {"name": "web", "namespace": "default"}, "spec": spec});
    put(&mut world.cache.scalers, "default/web", WatchedScaler::read(&typed(&scaler)).unwrap());
    world.running_with(&spot(ZONES[0]), owned_by("StatefulSet"));
    // Long enough for the new node not to count as Karpenter's answer to the pods that wait.
    world.pass(Duration::from_hours(1));
    for kind in ["Job", "ReplicaSet", "StatefulSet"] {
        world.pod(owned_by(kind));
    }
    let request = world.decide().unwrap().assignment.request;
    let reasons: Vec<_> = request.workloads.iter().map(|workload| workload.elastic).collect();
    let predicted = Some(Elasticity::PredictiveScaler);
    assert_eq!(reasons, [Some(Elasticity::Job), None, predicted]);
    assert_eq!(request.running_nodes[0].pods[0].elastic, predicted);
}

#[test]
fn only_elastic_pods_are_moved_for_speed() {
    // Even a node that is twice as fast and a little cheaper gains a fixed pod less than `minGain`.
    let mut world = world(rebalancing(), 0.95);
    world.running(&spot(ZONES[0]));
    assert!(first_move(&mut world).is_none());
    autoscale(&mut world, true);
    let gain = first_move(&mut world).unwrap().gain();
    assert_eq!(gain.to_string(), "saves $0.0030 an hour, with +110.5% work per dollar");
}

#[test]
fn speed_counts_for_the_elastic_pods_share_of_a_node() {
    let mut world = world(rebalancing(), 0.95);
    let node = world.running_with(&spot(ZONES[0]), with_cpu("1"));
    world.pod(|pod| {
        with_cpu("2")(pod);
        pod["metadata"]["ownerReferences"][0]["name"] = json!("fixed");
        pod["spec"]["nodeName"] = json!(node);
    });
    autoscale(&mut world, true);
    let gain = first_move(&mut world).unwrap().gain().work_per_dollar.unwrap();
    // A third of the node does twice the work.
    assert!((gain - (4.0 / 3.0) / 0.95).abs() < 1e-9, "{gain}");
}

#[test]
fn a_node_that_a_commitment_pays_for_adds_nothing_to_the_bill() {
    let mut spec = rebalancing();
    spec["commitments"] = json!([{"name": "held", "nodes": 1, "instanceTypes": ["c7a.xlarge"]}]);
    let mut world = World::new(spec);
    world.running(&spot(ZONES[0]));
    assert!(
        first_move(&mut world).is_none(),
        "Karpenter knows no commitment, and would move the pod back to spot"
    );
    world.edit_pool(|pool| pool["spec"]["disruption"]["consolidationPolicy"] = json!("WhenEmpty"));
    assert_eq!(first_move(&mut world).unwrap().gain().to_string(), "saves $0.0600 an hour");
}
