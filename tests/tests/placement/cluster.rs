//! One cluster serves every check, since starting it takes most of the time.

use serde_json::{Value, json};
use spotwright_tests::cluster::{Api, wait_for, wait_until};

use crate::stage::{HOST, PATIENCE, Stage, pod};

const ORIGINAL: &str = "placement.spotwright.io/original";
const CPU: &str = "placement.spotwright.io/resize-cpu";
const MEMORY: &str = "placement.spotwright.io/resize-memory";

#[test]
fn places_and_resizes_pods_on_a_real_control_plane() {
    let mut stage = Stage::start();
    run_pods(&stage);

    avoids_a_node_that_is_heating_up(&stage);
    only_logs_in_observe_mode(&stage);
    uses_an_overloaded_node_when_there_is_no_other(&stage);
    keeps_io_heavy_pods_from_a_slow_osd(&stage);
    counts_pods_that_metrics_do_not_show_yet(&stage);
    answers_only_callers_with_a_certificate(&stage);
    resizes_within_bounds_and_undoes_it(&stage);
    names_a_mistaken_annotation(&stage);
    has_no_opinion_while_paused(&stage);
    scheduling_goes_on_with_stale_data_and_with_no_extender(&mut stage);
}

/// `web` gives bounds, `typo` tries to, and `db-0` writes a lot.
fn run_pods(stage: &Stage) {
    let with = |annotations: Value| {
        let mut pod = pod(&["steady"]);
        pod["metadata"]["annotations"] = annotations;
        pod
    };
    stage.run("web", with(json!({CPU: "100m..800m", MEMORY: "64Mi..2Gi"})));
    stage.run("typo", with(json!({CPU: "100m-800m"})));
    stage.run("db-0", of_the_database(pod(&["steady"])));
    stage.loads.set_pod("web", 2.0, 100.0);
    stage.loads.set_pod("typo", 2.0, 100.0);
    stage.loads.set_pod("db-0", 0.1, 100.0);
    stage.loads.set_pod_writes("db-0", 20e6);
}

fn of_the_database(mut pod: Value) -> Value {
    let owner = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "uid": "1", "controller": true});
    pod["metadata"]["ownerReferences"] = json!([owner]);
    pod
}

/// A loaded machine can miss a scrape or a deadline, and the scheduler then decides alone.
#[track_caller]
fn comes_to(stage: &Stage, pod: &Value, node: &str) {
    wait_until(&format!("a pod to go to {node}"), || stage.place(pod) == node);
}

/// Its load stays under the limit for longer than this waits, so only the forecast speaks against it.
fn avoids_a_node_that_is_heating_up(stage: &Stage) {
    wait_until("the heating node to be skipped", || {
        stage.place(&pod(&["heating", "steady"])) == "steady"
            && stage.acting.process.log().contains("skips 1 of 2 nodes: heating (cpu would reach")
    });
}

fn only_logs_in_observe_mode(stage: &Stage) {
    let mut pod = pod(&["heating", "steady"]);
    pod["spec"]["schedulerName"] = json!("default-scheduler");
    wait_until("the advice to be logged", || {
        assert_eq!(stage.place(&pod), "heating");
        stage
            .observing
            .process
            .log()
            .contains("would prefer steady, and skip 1 of 2 nodes: heating")
    });
}

fn uses_an_overloaded_node_when_there_is_no_other(stage: &Stage) {
    assert_eq!(stage.place(&pod(&["heating"])), "heating");
}

fn keeps_io_heavy_pods_from_a_slow_osd(stage: &Stage) {
    let light = pod(&["slow-osd", "steady"]);
    let mut annotated = light.clone();
    annotated["metadata"]["annotations"] = json!({"placement.spotwright.io/io-heavy": "true"});
    comes_to(stage, &annotated, "steady");
    comes_to(stage, &of_the_database(light.clone()), "steady");
    assert_eq!(stage.place(&light), "slow-osd");
    assert!(stage.acting.metric("spotwright_placement_skips_total", "osd-slow") >= 2.0);
}

/// Metrics show `twin-a` as the idler throughout.
fn counts_pods_that_metrics_do_not_show_yet(stage: &Stage) {
    let nodes = stage.place_all(&pod(&["twin-a", "twin-b"]), 10);
    let on_a = nodes.iter().filter(|node| *node == "twin-a").count();
    assert!((4..=7).contains(&on_a), "{nodes:?}");
}

fn answers_only_callers_with_a_certificate(stage: &Stage) {
    std::fs::write(stage.certificates.join("call"), r#"{"Pod": {}, "NodeNames": ["a"]}"#).unwrap();
    let call = |credentials: &[&str]| {
        let mut kubectl = stage.cluster.kubectl();
        kubectl.env("KUBECONFIG", "/dev/null").current_dir(&stage.certificates);
        kubectl.arg(format!("--server=https://127.0.0.1:{}", stage.acting_port));
        kubectl
            .args(["--certificate-authority=ca.crt", "--tls-server-name", HOST])
            .args(credentials);
        let output = kubectl.args(["create", "--raw=/filter", "--filename=call"]).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    let reply = call(&["--client-certificate=tls.crt", "--client-key=tls.key"]);
    assert!(reply.contains(r#""NodeNames":["a"]"#), "{reply}");
    assert_eq!(call(&["--token=none"]), "");
}

fn resizes_within_bounds_and_undoes_it(stage: &Stage) {
    let api = stage.cluster.api();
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

fn names_a_mistaken_annotation(stage: &Stage) {
    let api = stage.cluster.api();
    let event = wait_for("a warning", PATIENCE, || {
        api.list(Api::EVENTS).into_iter().find(|event| event["reason"] == "InvalidAnnotation")
    });
    assert_eq!(event["involvedObject"]["name"], "typo");
    assert!(event["message"].as_str().unwrap().contains("100m..2"), "{event}");
    let typo = api.get(Api::PODS, "typo");
    assert_eq!(typo["spec"]["containers"][0]["resources"]["requests"]["cpu"], "500m");
}

fn has_no_opinion_while_paused(stage: &Stage) {
    stage.pause(true);
    assert_eq!(stage.place(&pod(&["heating", "steady"])), "heating");
    stage.pause(false);
}

fn scheduling_goes_on_with_stale_data_and_with_no_extender(stage: &mut Stage) {
    let pod = pod(&["heating", "steady"]);
    comes_to(stage, &pod, "steady");
    let stale = |stage: &Stage| stage.acting.metric("spotwright_placement_pods_total", "stale");
    let before = stale(stage);
    stage.prometheus.stop();
    wait_until("stale data to be ignored", || {
        stage.place(&pod) == "heating" && stale(stage) > before
    });
    stage.acting.process.kill();
    assert_eq!(stage.place(&pod), "heating");
}
