//! Nodes are replaced when it pays, when it is allowed, and not otherwise.

use std::fs;
use std::time::Duration;

use serde_json::{Value, json};
use spotwright_tests::cluster::objects::{name, node_pool};
use spotwright_tests::cluster::{Api, KarpenterSettings, Spotwright, wait_until};

use crate::stage::*;

/// Enough for a gain to be found and to last, with `after: 1s` and a look every second.
fn await_a_few_looks(replica: &Spotwright) {
    let looks = || replica.metric("spotwright_rebalancing_looks_total", "");
    let wanted = looks() + 4.0;
    wait_until("a few looks", || looks() >= wanted);
}

const REFEREE: &str = "spotwright-referee";

fn pause(stage: &Stage, paused: bool) {
    stage.api.patch(Api::CONFIG_MAPS, REFEREE, json!({"data": {"paused": paused.to_string()}}));
    stage.await_condition("Provisioning", if paused { "Paused" } else { "Provisioning" });
}

fn eager() -> Value {
    json!({"rebalancing": {"enabled": true, "after": "1s"}})
}

#[test]
fn a_scale_down_is_followed_by_a_smaller_node_once_nothing_forbids_it() {
    let slow_boot = KarpenterSettings { boot_delay: Duration::from_secs(3), ..patient() };
    perform(&small_market(), slow_boot, |stage| {
        let mut replica = stage.open(node_pool("default", json!([])), json!({}));
        stage.web(5);
        stage.await_pods(5);
        assert_eq!(stage.mix(0), mix([("c7a.4xlarge euw1-az1 spot", 1)]));
        stage.scale(1);
        let pod = stage.await_pods(1).remove(0);
        let old = stage.api.list(Api::NODE_CLAIMS).remove(0);
        let api = &stage.api;
        let nothing_moves = |why: &str| {
            await_a_few_looks(&replica);
            assert_eq!(api.list(Api::NODE_CLAIMS).len(), 1, "despite {why}");
        };
        let protect = |value: Value| {
            let annotations = json!({"karpenter.sh/do-not-disrupt": value});
            api.patch(Api::PODS, name(&pod), json!({"metadata": {"annotations": annotations}}));
        };
        let budget = |nodes: &str| {
            let budgets = json!([{"nodes": nodes, "schedule": "* * * * *", "duration": "10m"}]);
            api.patch(
                Api::NODE_POOLS,
                "default",
                json!({"spec": {"disruption": {"budgets": budgets}}}),
            );
        };

        protect(json!("true"));
        stage.set(eager());
        nothing_moves("do-not-disrupt");
        api.create(
            Api::DISRUPTION_BUDGETS,
            json!({
                "metadata": {"name": "web"},
                "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}},
            }),
        );
        protect(Value::Null);
        nothing_moves("a PodDisruptionBudget");
        budget("0");
        api.delete(Api::DISRUPTION_BUDGETS, "web");
        nothing_moves("a disruption budget");
        let consolidate_after = |after: &str| {
            let disruption = json!({"consolidateAfter": after});
            api.patch(Api::NODE_POOLS, "default", json!({"spec": {"disruption": disruption}}));
        };
        consolidate_after("Never");
        budget("1");
        nothing_moves("consolidateAfter: Never");
        consolidate_after("1m");

        // The old node stays until the new one is ready, and the next leader finishes the move.
        wait_until("the new claim", || api.list(Api::NODE_CLAIMS).len() == 2);
        replica.process.kill();
        assert!(api.get(Api::NODE_CLAIMS, name(&old))["metadata"]["deletionTimestamp"].is_null());
        let _replica = stage.replica("spotwright-0");
        wait_until("the old claim to go", || api.list(Api::NODE_CLAIMS).len() == 1);
        stage.await_pods(1);
        assert_eq!((stage.mix(1), stage.sold()), (mix([("c7a.xlarge euw1-az1 spot", 1)]), (2, 0)));
    });
}

#[test]
fn a_wobble_replaces_no_node_and_a_lasting_move_does() {
    perform(&small_market(), patient(), |stage| {
        let offers = fs::read_to_string(small_market()).unwrap();
        stage.market_file = stage.cluster.directory().join("moving.csv");
        let reprice = |own: &str, other: &str| {
            let moved = offers.replace("0.061", other).replace("0.060", own);
            spotwright_market::write_atomically(&stage.market_file, |file| {
                file.write_all(moved.as_bytes())
            })
            .unwrap();
        };
        reprice("0.060", "0.061");
        let replica = stage.open(small_nodes(), eager());
        stage.web(1);
        stage.await_pods(1);

        reprice("0.0612", "0.0598");
        wait_until("the new price", || stage.status()["hourlyCostUsd"] == 0.0612);
        await_a_few_looks(&replica);
        assert_eq!(stage.sold(), (1, 0));

        let rules = json!({"metadata": {"name": REFEREE}, "data": {"maxReplacedNodes": "0"}});
        stage.api.create(Api::CONFIG_MAPS, rules);
        // The rules are read every 2 s, which the switch shows.
        pause(stage, true);
        pause(stage, false);
        reprice("0.090", "0.061");
        let logged = |result: &str| {
            let found = || replica.decisions().into_iter().find(|entry| entry.result == result);
            stage.await_value(&format!("a decision that is {result}"), found)
        };
        let refused = logged("budget");
        assert_eq!((&*refused.agent, &*refused.action), ("rebalancing", "replace-nodes"));
        assert!(refused.text.contains("budget of 0 replaced nodes"), "{refused:?}");
        assert_eq!(stage.sold(), (1, 0));

        stage.api.delete(Api::CONFIG_MAPS, REFEREE);
        assert_eq!(logged("applied").proposal, logged("granted").sequence);
        assert!(
            stage
                .await_event("Rebalanced")
                .contains("saves $0.0290 an hour, with +47.5% work per dollar")
        );
        stage.await_event("NodeClaimDeleted");
        stage.await_pods(1);
        assert_eq!((stage.mix(1), stage.sold()), (mix([("c7a.xlarge euw1-az2 spot", 1)]), (2, 0)));
    });
}
