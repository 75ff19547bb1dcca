//! Small workloads on a node of their own, each with something wrong but `sound`, `istio` and `db`.

use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use spotwright_tests::cluster::objects::{deployment, hpa, node, predictive_scaler, with_pod_spec};
use spotwright_tests::cluster::{Api, Chart, wait_for, wait_until};
use spotwright_tests::{Json, Run, Server, merged, tool};

use crate::environment::Environment;

const STATEFUL_SETS: &str = "/apis/apps/v1/namespaces/default/statefulsets";
/// Each scaler, its query, and why its data is unusable. Sound data would take each from 3 replicas to 1.
const BAD_DATA: [(&str, &str, &str); 7] = [
    ("empty", "no_such_metric", "Empty"),
    ("many", "{__name__=~\"quiet|busy\"}", "ManySeries"),
    ("nan", "quiet * 0 / 0", "NotANumber"),
    ("negative", "-quiet", "Negative"),
    ("reset", "sum(rate(restarting_total[10s]))", "CounterReset"),
    ("gap", "sum(rate(vanishing_total[10s]))", "Gap"),
    ("syntax", "sum(quiet", "Unavailable"),
];

/// The exporter's text `t` seconds after its start.
pub fn page(t: f64) -> String {
    let workload =
        r#"reporter="destination",destination_workload_namespace="default",destination_workload"#;
    let cpu = |more: &str, pod: &str, seconds: f64| {
        let labels =
            format!(r#"{more}namespace="default",container="app",pod="{pod}-5d4f8b7c9-x7k2p""#);
        format!("container_cpu_usage_seconds_total{{{labels}}} {seconds}")
    };
    let lines = [
        "quiet 1\nbusy 1000".into(),
        format!("steady_total {t}\nrestarting_total {}", t % 2.0),
        format!("vanishing_total{{pod=\"{}\"}} {t}", (t / 2.0).floor()),
        format!("istio_requests_total{{{workload}=\"istio\"}} {}", 40.0 * t),
        format!("istio_requests_total{{{workload}=\"istio-api\"}} {}", 1e6 * t),
        cpu("", "istio", 0.5 * t),
        // The same container, from a second job that scrapes its kubelet.
        cpu(r#"source="other","#, "istio", 0.5 * t),
        cpu("", "istio-api", 1e3 * t),
    ];
    lines.join("\n")
}

fn workload(name: &str, replicas: u32) -> Value {
    with_pod_spec(deployment(name, replicas, "100m", "1Mi"), json!({"nodeName": "static"}))
}

pub fn create(env: &Environment) {
    let (api, taints) = (&env.api, json!([{"key": "static", "effect": "NoSchedule"}]));
    api.create(
        Api::NODES,
        merged(node("static", 64, 64, 200), json!({"spec": {"taints": taints}})),
    );
    api.create(Api::HPAS, hpa("theirs", "hpa", 9));

    let spec = |query: &str| json!({"interval": "1s", "podStartup": "0s", "maxReplicas": 4, "podCapacity": 100, "queries": {"requests": query}});
    let mut scalers: Vec<_> =
        BAD_DATA.iter().map(|(name, query, _)| (*name, 3, spec(query))).collect();
    scalers.extend(
        [("hpa", 3), ("zero", 0), ("observed", 3)]
            .map(|(name, replicas)| (name, replicas, spec("busy"))),
    );
    scalers.push(("sound", 3, spec("sum(rate(steady_total[10s]))")));
    scalers.push(("istio", 1, json!({"interval": "1s"})));
    let workloads = scalers.iter().map(|(name, replicas, _)| workload(name, *replicas));
    api.create_all(Api::DEPLOYMENTS, workloads);
    api.create(STATEFUL_SETS, merged(workload("db", 1), json!({"kind": "StatefulSet"})));

    let mut objects: Vec<_> =
        scalers.into_iter().map(|(name, _, spec)| predictive_scaler(name, spec)).collect();
    objects.extend(["db", "missing"].map(|name| predictive_scaler(name, spec("busy"))));
    for object in &mut objects {
        match object["metadata"]["name"].as_str() {
            Some("observed") => drop(object["spec"].as_object_mut().unwrap().remove("mode")),
            Some("db") => object["spec"]["scaleTargetRef"]["kind"] = json!("StatefulSet"),
            _ => {}
        }
    }
    api.create_all(Api::PREDICTIVE_SCALERS, objects);
}

pub fn demand_scales_deployments_and_stateful_sets(env: &Environment, leader: &Server) {
    assert!(env.await_event("db", "ScaledUp").starts_with("1 to 4 replicas"));
    assert_eq!(env.api.get(STATEFUL_SETS, "db")["spec"]["replicas"], 4);
    // A scrape that fails on a busy machine takes the forecast away for a moment.
    wait_for("the forecast as a metric", Duration::from_secs(120), || {
        let forecast = leader.metric("spotwright_scaler_forecast", "scaler=\"default/db\"");
        (990.0..1010.0).contains(&forecast).then_some(())
    });

    // The default queries read this workload, and not the one whose name starts the same.
    env.await_event("istio", "ScaledUp");
    let decision = env.status("istio")["lastDecision"].take();
    assert!(decision["requests"].as_f64().is_none_or(|rate| rate < 50.0), "{decision}");
    assert!(env.replicas("istio") < 50, "{decision}");
    // Its one container uses half a vCPU, however many jobs report that.
    let vcpus = || {
        let query = env.status("istio")["queries"]["cpu"].as_str()?.replace("120s", "5s");
        let mut promtool = Command::new(tool("promtool"));
        promtool.args(["query", "instant", "--format=json", &env.prometheus.url(), &query]);
        promtool.json()[0]["value"][1].as_str()?.parse::<f64>().ok()
    };
    // The Event can come before the status, and a window with missed scrapes reads low.
    let used =
        wait_for("its CPU", Duration::from_secs(120), || vcpus().filter(|vcpus| *vcpus >= 0.25));
    assert!(used < 0.75, "{used}");

    let told = env.await_event("sound", "ScaledDown");
    assert!(
        ["forecast", "CPU target", "cooldown"].iter().all(|word| told.contains(word)),
        "{told}"
    );
    let table = wait_for("the reason in kubectl's table", Duration::from_secs(120), || {
        Some(env.cluster.kubectl("get predictivescalers db").run().stdout)
            .filter(|table| table.contains("AtMaximum"))
    });
    assert!(table.contains("FORECAST"), "{table}");
}

/// Call it once `sound` has scaled down, which shows that the others have had the time to.
pub fn bad_data_and_other_controllers_stop_scaling_down(env: &Environment) {
    for (name, _, reason) in BAD_DATA {
        let message = env.await_condition(name, "DataUsable", reason);
        assert!(message.starts_with("not scaling down"), "{message}");
        assert_eq!(env.await_event(name, reason), message);
    }
    assert!(env.await_condition("syntax", "DataUsable", "Unavailable").contains("parse error"));
    assert!(env.await_condition("hpa", "Scaling", "ControlledByHPA").contains("default/theirs"));
    env.await_condition("zero", "Scaling", "Suspended");
    env.await_condition("observed", "Scaling", "Observing");
    env.await_condition("missing", "Ready", "TargetNotFound");
    wait_until("the observed decision", || {
        env.status("observed")["lastDecision"]["desiredReplicas"] == 4
    });
    assert_untouched(env);
}

fn assert_untouched(env: &Environment) {
    for name in BAD_DATA.map(|(name, ..)| name).into_iter().chain(["hpa", "observed"]) {
        assert_eq!(env.replicas(name), 3, "{name}");
    }
    assert_eq!(env.replicas("zero"), 0);
}

pub fn rights_reach_only_the_replicas_of_listed_namespaces(env: &Environment) {
    let may_patch = |namespace: &str, subresource: &str| {
        let user = format!("system:serviceaccount:{}:spotwright", Chart::NAMESPACE);
        let action = json!({
            "namespace": namespace, "verb": "patch", "group": "apps", "resource": "deployments", "subresource": subresource,
        });
        let review = json!({"spec": {"user": user, "resourceAttributes": action}});
        env.api.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"]["allowed"]
            == true
    };
    assert!(may_patch("default", "scale"));
    assert!(!may_patch("default", "") && !may_patch("kube-system", "scale"));
}

pub fn a_new_leader_keeps_what_was_learned_and_holds_while_prometheus_is_down(
    env: &mut Environment,
    leader: &mut Server,
    follower: &Server,
) {
    assert_untouched(env);
    env.prometheus.stop();
    assert!(
        env.await_condition("sound", "DataUsable", "Unavailable").contains("cannot be reached")
    );
    env.api.scale("sound", 3);
    let request_cost = |status: &Value| {
        let learned: Value = serde_json::from_str(status["learned"].text()).unwrap();
        learned["state"]["requestCost"].clone()
    };
    env.await_condition("istio", "DataUsable", "Unavailable");
    assert!(leader.process.terminate().success());
    let before = env.status("istio");
    assert!(request_cost(&before)["products"].number() > 0.0);

    // With no data to learn from, a scaler that started anew could not know it.
    let after = wait_for("the new leader's status", Duration::from_secs(120), || {
        Some(env.status("istio")).filter(|now| now["lastDecision"] != before["lastDecision"])
    });
    assert_eq!(request_cost(&after), request_cost(&before));

    let held = wait_for("more decisions than a cooldown holds", Duration::from_secs(120), || {
        let log = follower.process.log();
        let lines =
            log.lines().filter(|line| line.contains("default/sound") && line.contains("desired="));
        Some(lines.map(String::from).collect::<Vec<_>>()).filter(|lines| lines.len() >= 8)
    });
    assert!(held.iter().all(|line| line.contains("desired=3")), "{held:#?}");
    assert_eq!(env.replicas("sound"), 3);
    assert_untouched(env);
}
