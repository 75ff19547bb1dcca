//! One cluster serves every check, since starting it takes most of the time.

use serde_json::{Value, json};
use spotwright_tests::cluster::objects::node_pool;
use spotwright_tests::cluster::{Api, PATIENCE, wait_for, wait_until};
use spotwright_tests::{Json, Run, merged};

use crate::environment::{Environment, HOST, pod};

const ORIGINAL: &str = "placement.spotwright.io/original";
const CPU: &str = "placement.spotwright.io/resize-cpu";
const MEMORY: &str = "placement.spotwright.io/resize-memory";

#[test]
fn places_and_resizes_pods_on_a_real_control_plane() {
    let mut env = Environment::start();
    run_pods(&env);

    avoids_a_node_that_is_heating_up(&env);
    only_logs_in_observe_mode(&env);
    uses_an_overloaded_node_when_there_is_no_other(&env);
    keeps_io_heavy_pods_from_a_slow_osd(&env);
    counts_pods_that_metrics_do_not_show_yet(&env);
    answers_only_callers_with_a_certificate(&env);
    resizes_within_bounds_and_undoes_it(&env);
    shrinks_no_pod_whose_node_karpenter_would_then_replace(&env);
    names_a_mistaken_annotation(&env);
    has_no_opinion_while_paused(&env);
    scheduling_goes_on_with_stale_data_and_with_no_extender(&mut env);
}

/// `web` gives bounds, `typo` tries to, and `db-0` writes a lot.
fn run_pods(env: &Environment) {
    let with = |annotations: Value| {
        merged(pod(&["steady"]), json!({"metadata": {"annotations": annotations}}))
    };
    env.run("web", with(json!({CPU: "100m..800m", MEMORY: "64Mi..2Gi"})));
    env.run("typo", with(json!({CPU: "100m-800m"})));
    env.run("db-0", of_the_database(pod(&["steady"])));
    env.loads.set_pod("web", 2.0, 100.0);
    env.loads.set_pod("typo", 2.0, 100.0);
    env.loads.set_pod("db-0", 0.1, 100.0);
    env.loads.set_pod_writes("db-0", 20e6);
}

fn of_the_database(mut pod: Value) -> Value {
    let owner = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "uid": "1", "controller": true});
    pod["metadata"]["ownerReferences"] = json!([owner]);
    pod
}

/// A loaded machine can miss a scrape or a deadline, and the scheduler then decides alone.
#[track_caller]
fn comes_to(env: &Environment, pod: &Value, node: &str) {
    wait_until(&format!("a pod to go to {node}"), || env.place(pod) == node);
}

/// Its load stays under the limit for longer than this waits, so only the forecast speaks against it.
fn avoids_a_node_that_is_heating_up(env: &Environment) {
    wait_until("the heating node to be skipped", || {
        env.place(&pod(&["heating", "steady"])) == "steady"
            && env.acting.has_logged("skips 1 of 2 nodes: heating (cpu would reach")
    });
}

fn only_logs_in_observe_mode(env: &Environment) {
    let mut pod = pod(&["heating", "steady"]);
    pod["spec"]["schedulerName"] = json!("default-scheduler");
    wait_until("the advice to be logged", || {
        assert_eq!(env.place(&pod), "heating");
        env.observing.has_logged("would prefer steady, and skip 1 of 2 nodes: heating")
    });
}

fn uses_an_overloaded_node_when_there_is_no_other(env: &Environment) {
    assert_eq!(env.place(&pod(&["heating"])), "heating");
}

fn keeps_io_heavy_pods_from_a_slow_osd(env: &Environment) {
    let light = pod(&["slow-osd", "steady"]);
    let mut annotated = light.clone();
    annotated["metadata"]["annotations"] = json!({"placement.spotwright.io/io-heavy": "true"});
    comes_to(env, &annotated, "steady");
    comes_to(env, &of_the_database(light.clone()), "steady");
    assert_eq!(env.place(&light), "slow-osd");
    assert!(env.acting.metric("spotwright_placement_skips_total", "osd-slow") >= 2.0);
}

/// Metrics show `twin-a` as the idler throughout.
fn counts_pods_that_metrics_do_not_show_yet(env: &Environment) {
    let nodes = env.place_all(&pod(&["twin-a", "twin-b"]), 10);
    let on_a = nodes.iter().filter(|node| *node == "twin-a").count();
    assert!((4..=7).contains(&on_a), "{nodes:?}");
}

fn answers_only_callers_with_a_certificate(env: &Environment) {
    std::fs::write(env.certificates.join("call"), r#"{"Pod": {}, "NodeNames": ["a"]}"#).unwrap();
    let call = |credentials: &[&str]| {
        let mut kubectl = env.cluster.kubectl("create --raw=/filter --filename=call");
        kubectl.env("KUBECONFIG", "/dev/null").current_dir(&env.certificates).args(credentials);
        kubectl.arg(format!("--server=https://127.0.0.1:{}", env.acting_port));
        kubectl.args(["--certificate-authority=ca.crt", "--tls-server-name", HOST]).run().stdout
    };
    let reply = call(&["--client-certificate=tls.crt", "--client-key=tls.key"]);
    assert!(reply.contains(r#""NodeNames":["a"]"#), "{reply}");
    assert_eq!(call(&["--token=none"]), "");
}

fn resizes_within_bounds_and_undoes_it(env: &Environment) {
    let api = env.cluster.api();
    let sized = |size: Value, recorded: bool| {
        wait_for(&format!("web to have {size}"), PATIENCE, || {
            let pod = api.get(Api::PODS, "web");
            let resources = &pod["spec"]["containers"][0]["resources"];
            let is_recorded = pod["metadata"]["annotations"][ORIGINAL].is_string();
            (*resources == json!({"requests": size, "limits": size}) && is_recorded == recorded)
                .then_some(pod)
        })
    };
    // CPU stops at its bound, and 100 MiB is 70% of 143 MiB.
    let resized = sized(json!({"cpu": "800m", "memory": "143Mi"}), true);
    assert_eq!(resized["status"]["qosClass"], "Guaranteed");
    api.patch(Api::PODS, "web", json!({"metadata": {"annotations": {CPU: null, MEMORY: null}}}));
    sized(json!({"cpu": "500m", "memory": "1Gi"}), false);
}

/// The node is on-demand, so any smaller type that held the shrunk pod would do for Karpenter.
fn shrinks_no_pod_whose_node_karpenter_would_then_replace(env: &Environment) {
    let api = env.cluster.api();
    let mut pool = node_pool("default", json!([]));
    pool["spec"].as_object_mut().unwrap().remove("disruption");
    api.create(Api::NODE_POOLS, pool);
    let labels = json!({"karpenter.sh/nodepool": "default", "karpenter.sh/registered": "true"});
    api.patch(Api::NODES, "steady", json!({"metadata": {"labels": labels}}));
    let bounds = json!({"metadata": {"annotations": {CPU: "100m..800m", MEMORY: "64Mi..2Gi"}}});
    env.run("small", merged(pod(&["steady"]), bounds));
    env.loads.set_pod("small", 2.0, 100.0);
    let requests =
        || api.get(Api::PODS, "small")["spec"]["containers"][0]["resources"]["requests"].take();

    wait_until("growth, and the reason for no more", || {
        let mut log = env.acting.decisions().into_iter();
        requests()["cpu"] == "800m" && log.any(|entry| entry.text.contains("it is not shrunk"))
    });
    assert_eq!(requests()["memory"], "1Gi");
    let only_empty = json!({"spec": {"disruption": {"consolidationPolicy": "WhenEmpty"}}});
    api.patch(Api::NODE_POOLS, "default", only_empty);
    wait_until("the pod to be shrunk", || requests()["memory"] == "143Mi");
}

fn names_a_mistaken_annotation(env: &Environment) {
    let api = env.cluster.api();
    let event = wait_for("a warning", PATIENCE, || api.events("InvalidAnnotation").next());
    assert_eq!(event["involvedObject"]["name"], "typo");
    assert!(event["message"].text().contains("100m..2"), "{event}");
    let typo = api.get(Api::PODS, "typo");
    assert_eq!(typo["spec"]["containers"][0]["resources"]["requests"]["cpu"], "500m");
}

fn has_no_opinion_while_paused(env: &Environment) {
    env.pause(true);
    assert_eq!(env.place(&pod(&["heating", "steady"])), "heating");
    env.pause(false);
}

fn scheduling_goes_on_with_stale_data_and_with_no_extender(env: &mut Environment) {
    let pod = pod(&["heating", "steady"]);
    comes_to(env, &pod, "steady");
    let stale = |env: &Environment| env.acting.metric("spotwright_placement_pods_total", "stale");
    let before = stale(env);
    env.prometheus.stop();
    wait_until("stale data to be ignored", || env.place(&pod) == "heating" && stale(env) > before);
    env.acting.process.kill();
    assert_eq!(env.place(&pod), "heating");
}
