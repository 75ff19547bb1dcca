//! The Savings page's baseline, against what real Karpenter pays for the same pods.

use std::time::Duration;

use serde_json::{Value, json};
use spotwright_tests::cluster::objects::name;
use spotwright_tests::cluster::{Api, KarpenterSettings, wait_until};

use crate::stage::*;

/// The replicas of `web`, through a rise and a fall.
const LOAD: [u32; 3] = [2, 7, 1];

fn pool() -> Value {
    let mut pool = small_nodes();
    pool["spec"]["disruption"] = json!({"consolidationPolicy": "WhenEmptyOrUnderutilized", "consolidateAfter": "0s", "budgets": [{"nodes": "100%"}]});
    pool
}

/// Takes the load through its steps, and calls `measure` with the bill once each has a node for every pod and no more.
fn follow_load(stage: &Stage, mut measure: impl FnMut(f64)) {
    stage.web(0);
    for replicas in LOAD {
        stage.scale(replicas);
        stage.await_pods(replicas as usize);
        let claims = stage.await_value("the empty nodes to go", || {
            Some(stage.api.list(Api::NODE_CLAIMS))
                .filter(|claims| claims.len() == replicas as usize)
        });
        let launches = stage.karpenter.launches();
        let running =
            launches.iter().filter(|launch| claims.iter().any(|c| name(c) == launch.claim));
        measure(running.map(|launch| launch.price).sum());
    }
}

#[test]
fn the_baseline_follows_real_karpenters_bill_through_a_rise_and_a_fall() {
    let mut bills = Vec::new();
    perform(&small_market(), KarpenterSettings::default(), |stage| {
        stage.api.create(Api::NODE_POOLS, pool());
        follow_load(stage, |bill| bills.push(bill));
    });
    assert!(bills[0] < bills[1] && bills[2] < bills[0], "{bills:?}");

    // Karpenter only launches our claims here.
    let idle = Duration::from_mins(10);
    perform(
        &small_market(),
        KarpenterSettings { batch_idle: idle, batch_max: idle, ..patient() },
        |stage| {
            let (replica, mut karpenters) = (stage.open(pool(), json!({})), bills.iter());
            follow_load(stage, |ours| {
                let theirs = karpenters.next().unwrap();
                wait_until(&format!("a cost of {ours} against {theirs}"), || {
                    let page: Value = serde_json::from_str(&replica.get("/api/savings").1).unwrap();
                    let is = |field: &str, bill: f64| {
                        page["now"][field].as_f64().is_some_and(|shown| (shown - bill).abs() < 1e-9)
                    };
                    is("cost", ours) && is("modelledCost", *theirs)
                });
            });
        },
    );
}
