//! Nodes are replaced when it pays, when it is allowed, and not otherwise.

use std::fs;

use serde_json::{Value, json};
use spotwright_market::write_atomically;
use spotwright_optimizer::label;
use spotwright_tests::cluster::objects::{
    amd64_spot, deployment, disruption_budget, name, node_pool, requirement, small_nodes,
    with_pod_annotations,
};
use spotwright_tests::cluster::{Api, wait_until};
use spotwright_tests::{Server, small_offers};

use crate::environment::*;

/// Enough for a gain to be found and to last, with `after: 1s` and a look every second.
fn await_a_few_looks(replica: &Server) {
    replica.await_more("spotwright_rebalancing_looks_total", 4.0);
}

fn pause(env: &Environment, paused: bool) {
    env.api.set_paused(paused);
    env.await_condition("Provisioning", if paused { "Paused" } else { "Provisioning" });
}

fn eager() -> Value {
    json!({"rebalancing": {"enabled": true, "after": "1s"}})
}

#[test]
fn a_scale_down_is_followed_by_a_smaller_node_once_nothing_forbids_it() {
    with_karpenter(long_window().booting_in(3), |env| {
        let mut replica = env.start_provisioner(node_pool("default", json!([])), json!({}));
        env.create_web(5);
        env.await_pods(5);
        assert_eq!(env.mix(0), mix([("c7a.4xlarge euw1-az1 spot", 1)]));
        env.api.scale("web", 1);
        let pod = env.await_pods(1).remove(0);
        let old = env.claims().remove(0);
        let api = &env.api;
        let nothing_moves = |why: &str| {
            await_a_few_looks(&replica);
            assert_eq!(env.claims().len(), 1, "despite {why}");
        };
        let protect = |value: Value| {
            let annotations = json!({"karpenter.sh/do-not-disrupt": value});
            api.patch(Api::PODS, name(&pod), json!({"metadata": {"annotations": annotations}}));
        };
        let budget = |nodes: &str| {
            let budgets = json!([{"nodes": nodes, "schedule": "* * * * *", "duration": "10m"}]);
            env.patch_pool(json!({"disruption": {"budgets": budgets}}));
        };

        protect(json!("true"));
        env.patch_policy(eager());
        nothing_moves("do-not-disrupt");
        let is_idle_for =
            |why: &str| env.status()["idleNodes"][0]["reason"].to_string().contains(why);
        wait_until("the status to name the annotation", || is_idle_for("do-not-disrupt"));
        api.create(Api::DISRUPTION_BUDGETS, disruption_budget("web", 1));
        protect(Value::Null);
        nothing_moves("a PodDisruptionBudget");
        budget("0");
        api.delete(Api::DISRUPTION_BUDGETS, "web");
        nothing_moves("a disruption budget");
        wait_until("the status to name the budget", || {
            is_idle_for("disruption budget allows nothing")
        });
        let best = replica.metric("spotwright_best_hourly_cost_usd", "");
        assert_eq!((best, &env.status()["bestHourlyCostUsd"]), (0.06, &json!(0.06)));
        let consolidate_after =
            |after: &str| env.patch_pool(json!({"disruption": {"consolidateAfter": after}}));
        consolidate_after("Never");
        budget("1");
        nothing_moves("consolidateAfter: Never");
        consolidate_after("1m");

        // The old node stays until the new one is ready, and the next leader finishes the move.
        env.await_claims(2);
        replica.process.kill();
        assert!(api.get(Api::NODE_CLAIMS, name(&old))["metadata"]["deletionTimestamp"].is_null());
        let _replica = env.replica("spotwright-0");
        env.await_claims(1);
        env.await_pods(1);
        assert_eq!((env.mix(1), env.sold()), (mix([("c7a.xlarge euw1-az1 spot", 1)]), (2, 0)));
    });
}

#[test]
fn a_wobble_replaces_no_node_and_a_lasting_move_does() {
    with_karpenter(long_window(), |env| {
        let offers = fs::read_to_string(small_offers()).unwrap();
        env.market_file = env.cluster.directory().join("moving.csv");
        let reprice = |own: &str, other: &str| {
            let moved = offers.replace("0.061", other).replace("0.060", own);
            write_atomically(&env.market_file, |file| file.write_all(moved.as_bytes())).unwrap();
        };
        reprice("0.060", "0.061");
        // At the default cost, the outage of a young single replica is worth more than the saving.
        let mut spec = eager();
        spec["rebalancing"]["podMoveCost"] = json!(0);
        let replica = env.start_provisioner(small_nodes(), spec);
        env.create_web(1);
        env.await_pods(1);

        reprice("0.0612", "0.0598");
        wait_until("the new price", || env.status()["hourlyCostUsd"] == 0.0612);
        await_a_few_looks(&replica);
        assert_eq!(env.sold(), (1, 0));

        env.api.create_referee_rules(json!({"maxReplacedNodes": "0"}));
        // The rules are read every 2 s, which the switch shows.
        pause(env, true);
        pause(env, false);
        reprice("0.090", "0.061");
        let logged = |result: &str| {
            let found = || replica.decisions().into_iter().find(|entry| entry.result == result);
            env.await_value(&format!("a decision that is {result}"), found)
        };
        let refused = logged("budget");
        assert_eq!((&*refused.agent, &*refused.action), ("rebalancing", "replace-nodes"));
        assert!(refused.text.contains("budget of 0 replaced nodes"), "{refused:?}");
        assert_eq!(env.sold(), (1, 0));

        env.api.delete(Api::CONFIG_MAPS, "spotwright-referee");
        assert_eq!(logged("applied").proposal, logged("granted").sequence);
        let told = env.await_event("Rebalanced");
        assert!(told.contains("saves $0.0290 an hour, with +47.5% work per dollar"), "{told}");
        env.await_event("NodeClaimDeleted");
        assert!(
            env.await_event("WaveDone").contains("saves $0.0290 an hour, of a predicted $0.0290")
        );
        env.await_pods(1);
        assert_eq!((env.mix(1), env.sold()), (mix([("c7a.xlarge euw1-az2 spot", 1)]), (2, 0)));
    });
}

#[test]
fn evicted_pods_are_led_to_the_nodes_bought_for_them() {
    with_karpenter(held_window(), |env| {
        let mut pool = node_pool("default", amd64_spot());
        pool["spec"]["disruption"] = json!({"consolidateAfter": "0s"});
        let only_large = requirement(label::INSTANCE_TYPE, "In", &["c7a.4xlarge"]);
        pool["spec"]["template"]["spec"]["requirements"].as_array_mut().unwrap().push(only_large);
        let _replica = env.start_provisioner(pool, json!({"rebalancing": {"after": "1s"}}));
        let apps = [("proxy", "network"), ("store", "local-disk")].map(|(app, prefer)| {
            let prefers = json!({"spotwright.io/prefer": prefer});
            with_pod_annotations(deployment(app, 1, "3", "1Gi"), prefers)
        });
        env.api.create_all(Api::DEPLOYMENTS, apps);
        env.await_pods(2);
        env.patch_pool(json!({"template": {"spec": {"requirements": amd64_spot()}}}));

        env.await_event("WaveDone");
        let pods = env.await_pods(2);
        assert_eq!(env.node_labels_of("proxy", label::INSTANCE_TYPE), ["c6in.xlarge"]);
        assert_eq!(env.node_labels_of("store", label::INSTANCE_TYPE), ["c6id.xlarge"]);
        assert!(
            pods.iter()
                .all(|pod| pod["metadata"]["labels"]["spotwright.io/admitted-to"].is_string())
        );
        assert_eq!(env.sold(), (3, 0));
        wait_until("the gates to go", || env.api.list(GUARDS).is_empty());
    });
}
