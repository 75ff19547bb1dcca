//! The agent on a real API server, with no more rights than the chart gives each mode.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};
use spotwright_tests::cluster::objects::{deployment, is_bound, name};
use spotwright_tests::cluster::{Api, wait_until};
use spotwright_tests::{Server, csv_rows};

use crate::environment::Environment;

const ROUNDS: &str = "spotwright_risk_rounds_total";

#[test]
fn observes_then_acts_and_a_new_leader_undoes_every_action() {
    let env = Environment::new();
    env.install("observe");
    env.add_custom_objects();
    env.set_model(3.0);
    let untouched = settings(&env);
    let guarded = || {
        ["budgeted", "pinned", "bystander"]
            .map(|app| env.api.pods_of(app).iter().map(uid).collect::<Vec<_>>())
    };
    let guarded_pods = guarded();

    let mut observer = env.replica("observe");
    observer.await_more(ROUNDS, 1.0);
    let crash = json!({"restartCount": 1, "lastState": {"terminated": {"exitCode": 137}}});
    env.set_container_status("slowed", crash);
    observer.await_more(ROUNDS, 5.0);
    for action in ["replicate", "migrate", "throttle"] {
        assert!(proposals(&observer, action, "observing") > 0.0, "{action}");
    }
    assert_eq!(observer.metric("spotwright_risk_demand_workloads", ""), 1.0);
    assert_eq!(observer.metric("spotwright_risk_errors_total", ""), 0.0);
    assert_eq!(planned_zone(&env, "first"), "euw1-az1");
    observer.process.terminate();
    assert_eq!(settings(&env), untouched);
    assert_records_hold_the_crash(&env);

    env.install("act");
    let mut leader = env.replica("act");
    let mut acted = untouched.clone();
    acted.extend(["plain", "edited", "hpa", "scaler"].map(|name| (name.into(), json!(2))));
    acted.insert("slowed limits".into(), json!(["1"]));
    let taints = json!([{"key": "risk.spotwright.io/at-risk", "effect": "PreferNoSchedule"}]);
    acted.insert("taints".into(), taints);
    wait_until("every action", || settings(&env) == acted);
    wait_until("one pod to have moved", || {
        let pods = env.api.pods_of("moved");
        let on = |node: &str| pods.iter().filter(|pod| pod["spec"]["nodeName"] == node).count();
        (on("bad"), on("good")) == (1, 1)
            && env.api.pods_of("plain").iter().filter(|p| is_bound(p)).count() == 2
    });
    wait_until("the pool to be blamed", || {
        leader.metric("spotwright_risk_advised_pools", "") == 1.0
    });
    assert_eq!(leader.metric("spotwright_risk_errors_total", ""), 0.0);

    fs::write(env.file("model.json"), "{\"format\":").unwrap();
    wait_until("the model's refusal", || {
        leader.metric("spotwright_risk_errors_total", "model") > 0.0
    });
    leader.await_more(ROUNDS, 2.0);
    assert!(leader.metric("spotwright_risk_pods", "replicate") > 10.0, "the model in use stays");
    assert_eq!(planned_zone(&env, "second"), "euw1-az2");
    assert_eq!(proposals(&leader, "migrate", "granted"), 1.0);
    assert_eq!((settings(&env), guarded()), (acted, guarded_pods));

    leader.process.kill();
    env.api.scale("edited", 3);
    env.set_model(-5.0);
    env.api.create_referee_rules(json!({"dwell": "1s"}));
    let successor = env.replica("act");
    successor.await_more(ROUNDS, 1.0);
    let mut restored = untouched;
    restored.insert("edited".into(), json!(3));
    wait_until("everything to be undone", || settings(&env) == restored);
    wait_until("the ledger to empty", || {
        let ledger = env.api.get(Api::CONFIG_MAPS, "spotwright-risk");
        ledger["data"]["actions.json"] == r#"{"version":1,"actions":[]}"#
    });
}

fn uid(object: &Value) -> Value {
    object["metadata"]["uid"].clone()
}

/// Everything that an action could change.
fn settings(env: &Environment) -> BTreeMap<String, Value> {
    let mut settings = BTreeMap::new();
    for (collection, field) in [
        (Api::DEPLOYMENTS, "replicas"),
        (Api::HPAS, "minReplicas"),
        (Api::PREDICTIVE_SCALERS, "minReplicas"),
    ] {
        for object in env.api.list(collection) {
            settings.insert(name(&object).into(), object["spec"][field].clone());
        }
    }
    for app in ["slowed", "bystander"] {
        let limit =
            |pod: &Value| pod["spec"]["containers"][0]["resources"]["limits"]["cpu"].clone();
        settings.insert(format!("{app} limits"), env.api.pods_of(app).iter().map(limit).collect());
    }
    settings.insert("taints".into(), env.api.get(Api::NODES, "bad")["spec"]["taints"].clone());
    settings
}

fn proposals(replica: &Server, action: &str, verdict: &str) -> f64 {
    replica
        .metric("spotwright_proposals_total", &format!(r#"action="{action}",verdict="{verdict}""#))
}

/// Where a plan puts a pod that needs a new `c7a.xlarge`. The zone of `bad` is the cheaper.
fn planned_zone(env: &Environment, name: &str) -> Value {
    let last_plan = || env.api.get(Api::SPOT_POLICIES, "default")["status"]["lastPlan"].take();
    let earlier = last_plan();
    let mut spec = deployment(name, 1, "1", "1Gi")["spec"]["template"]["spec"].take();
    spec["nodeSelector"] = json!({"karpenter.sh/nodepool": "default", "node.kubernetes.io/instance-type": "c7a.xlarge"});
    env.api.create(Api::PODS, json!({"metadata": {"name": name}, "spec": spec}));
    wait_until("a plan", || last_plan() != earlier);
    let zone = last_plan()["nodes"][0]["zone"].take();
    env.api.delete(Api::PODS, name);
    zone
}

fn assert_records_hold_the_crash(env: &Environment) {
    let file = fs::read_dir(env.file("records")).unwrap().next().unwrap().unwrap().path();
    let rows: Vec<BTreeMap<String, String>> = csv_rows(&file);
    let failed: Vec<_> = rows.iter().filter(|row| !row["failed_after"].is_empty()).collect();
    assert_eq!((rows.len(), failed.len()), (13, 1));
    let cells = ["job", "restarts", "memory_use", "node_spot", "node_monthly_risk"]
        .map(|name| &failed[0][name]);
    assert_eq!(cells, ["default/Deployment/slowed", "0", "0.5", "1", "0.025"]);
    assert!(failed[0]["cpu_use"].parse::<f64>().unwrap() > 0.0);
}
