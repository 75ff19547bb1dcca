//! The Savings page's baseline, against what real Karpenter pays for the same pods.

use std::time::Duration;

use serde_json::{Value, json};
use spotwright_tests::cluster::objects::{name, small_nodes};
use spotwright_tests::cluster::{Api, KarpenterSettings, wait_until};

use crate::environment::*;

/// The replicas of `web`, through a rise and a fall.
const LOAD: [u32; 3] = [2, 7, 1];

fn pool() -> Value {
    let mut pool = small_nodes();
    pool["spec"]["disruption"] = json!({"consolidationPolicy": "WhenEmptyOrUnderutilized", "consolidateAfter": "0s", "budgets": [{"nodes": "100%"}]});
    pool
}

/// Takes the load through its steps, and calls `measure` with the bill once each has a node for every pod and no more.
fn follow_load(env: &Environment, mut measure: impl FnMut(f64)) {
    env.create_web(0);
    for replicas in LOAD {
        env.api.scale("web", replicas);
        env.await_pods(replicas as usize);
        let claims = env.await_value("the empty nodes to go", || {
            Some(env.claims()).filter(|claims| claims.len() == replicas as usize)
        });
        let launches = env.karpenter.launches();
        let running =
            launches.iter().filter(|launch| claims.iter().any(|c| name(c) == launch.claim));
        measure(running.map(|launch| launch.price).sum());
    }
}

#[test]
fn the_baseline_follows_real_karpenters_bill_through_a_rise_and_a_fall() {
    let mut bills = Vec::new();
    with_karpenter(KarpenterSettings::default(), |env| {
        env.api.create(Api::NODE_POOLS, pool());
        follow_load(env, |bill| bills.push(bill));
    });
    assert!(bills[0] < bills[1] && bills[2] < bills[0], "{bills:?}");

    // Karpenter only launches our claims here.
    let idle = Duration::from_mins(10);
    let settings = KarpenterSettings { batch_idle: idle, batch_max: idle, ..long_window() };
    with_karpenter(settings, |env| {
        let (replica, mut karpenters) = (env.start_provisioner(pool(), json!({})), bills.iter());
        follow_load(env, |ours| {
            let theirs = karpenters.next().unwrap();
            wait_until(&format!("a cost of {ours} against {theirs}"), || {
                let page: Value = serde_json::from_str(&replica.get("/api/savings").1).unwrap();
                let is = |field: &str, bill: f64| {
                    page["now"][field].as_f64().is_some_and(|shown| (shown - bill).abs() < 1e-9)
                };
                is("cost", ours) && is("modelledCost", *theirs)
            });
        });
    });
}
