//! What `kubectl get` prints, and single objects from an API server.

use serde_json::json;
use spotwright_core::cluster::Owner;
use spotwright_k8s::manifests::{Options, Reader};
use spotwright_k8s::objects::{PodReader, References};
use spotwright_optimizer::{Millicores, Workload};

use crate::{APP, assert_warns, controller, counts, live_pod, node, object, read, try_read};

fn web_pod(name: &str, spec: &str) -> String {
    live_pod(name, "ReplicaSet/web-abc", "app: web, pod-template-hash: abc", spec)
}

fn deployment_and_all_below() -> Vec<String> {
    let owned = |name| {
        format!("{name}, ownerReferences: [{{kind: Deployment, name: web, controller: true}}]")
    };
    vec![
        controller("Deployment", "web", "replicas: 3", APP),
        controller("ReplicaSet", &owned("web-abc"), "replicas: 3", APP),
        controller("ReplicaSet", &owned("web-old"), "replicas: 0", APP),
        web_pod("web-abc-1", "nodeName: n1"),
        web_pod("web-abc-2", "nodeName: n1"),
        web_pod("web-abc-3", ""),
    ]
}

fn ids(pods: &[Workload]) -> Vec<(&str, u32)> {
    pods.iter().map(|w| (w.id.as_str(), w.count)).collect()
}

#[test]
fn a_deployment_its_replica_sets_and_its_pods_count_once() {
    let all = deployment_and_all_below();
    for outermost in [0, 1, 3] {
        assert_eq!(counts(&read(&all[outermost..])), [("default/Deployment/web", 3)]);
    }
}

#[test]
fn pods_on_a_node_in_the_input_are_its_residents_and_need_no_other() {
    let mut all = deployment_and_all_below();
    all.push(node("n1", ""));
    for outermost in [0, 1, 3] {
        let reading = read(&all[outermost..]);
        assert_eq!(counts(&reading), [("default/Deployment/web", 1)]);
        let node = &reading.request.running_nodes[0];
        assert_eq!(ids(&node.pods), [("default/Deployment/web", 2)]);
        assert_eq!(
            (node.capacity.cpu, node.allocatable.cpu, node.allocatable.pods),
            (Millicores(4000), Millicores(3920), Some(58))
        );
    }
}

#[test]
fn the_order_of_documents_changes_nothing() {
    let mut all = deployment_and_all_below();
    all.extend([
        node("n1", ""),
        live_pod("a", "Job/j", "", "priority: 1"),
        live_pod("b", "Job/j", "", ""),
    ]);
    let first = read(&all);
    assert_eq!(counts(&first)[1..], [("default/Job/j", 1), ("default/Job/j#2", 1)]);
    for _ in 0..all.len() {
        all.rotate_left(1);
        assert_eq!(read(&all), first);
        assert_eq!(read(&all.iter().rev().collect::<Vec<_>>()), first);
    }
}

#[test]
fn overlapping_runs_of_a_cron_job_add_up() {
    let cron = object(
        "CronJob",
        "c",
        &format!("spec: {{jobTemplate: {{spec: {{template: {{spec: {{{APP}}}}}}}}}}}"),
    );
    let job = |name| {
        controller(
            "Job",
            &format!("{name}, ownerReferences: [{{kind: CronJob, name: c}}]"),
            "",
            APP,
        )
    };
    assert_eq!(
        counts(&read(&[cron, job("c-1"), job("c-2"), live_pod("p", "Job/c-1", "", "")])),
        [("default/CronJob/c", 2)]
    );
}

#[test]
fn a_cron_jobs_pod_is_known_without_its_job() {
    let run = format!("spec: {{jobTemplate: {{spec: {{template: {{spec: {{{APP}}}}}}}}}}}");
    let reading = read(&[object("CronJob", "c", &run), live_pod("p", "Job/c-29000000", "", "")]);
    assert_eq!(counts(&reading), [("default/CronJob/c", 1)]);
}

#[test]
fn a_stateful_sets_pods_are_one_workload_despite_their_own_labels() {
    let pod = |i| {
        live_pod(
            &format!("db-{i}"),
            "StatefulSet/db",
            &format!("apps.kubernetes.io/pod-index: '{i}'"),
            "",
        )
    };
    assert_eq!(counts(&read(&[pod(0), pod(1)])), [("default/StatefulSet/db", 2)]);
}

#[test]
fn daemon_sets_take_room_on_each_running_node_that_they_select_once() {
    let reading = read(&[
        controller("DaemonSet", "agent", "", &format!("{APP}, nodeSelector: {{logs: 'on'}}")),
        live_pod("agent-1", "DaemonSet/agent", "", "nodeName: n1"),
        live_pod("etcd-n1", "Node/n1", "", "nodeName: n1"),
        node("n1", "logs: 'on'"),
        node("n2", "logs: 'on'"),
        node("n3", ""),
    ]);
    let daemons: Vec<_> =
        reading.request.running_nodes.iter().map(|node| ids(&node.daemons)).collect();
    let agent = ("default/DaemonSet/agent", 1);
    assert_eq!(daemons, [vec![agent, ("default/Pod/etcd-n1", 1)], vec![agent], vec![]]);
    assert_eq!(counts(&reading), []);
}

#[test]
fn a_fresh_plan_replaces_only_nodes_whose_pods_can_all_move() {
    let mut options = Options::default();
    options.afresh = true;
    let pool = "spec: {template: {metadata: {labels: {team: a}}, spec: {requirements: [{key: kubernetes.io/arch, operator: In, values: [amd64]}]}}}";
    let on = |node: &str, selector: &str| {
        live_pod(
            node,
            &format!("Job/{node}"),
            "",
            &format!("nodeName: {node}, nodeSelector: {{{selector}}}"),
        )
    };
    let documents = [
        object("NodePool", "default", pool),
        node("control", "node-role.kubernetes.io/control-plane: ''"),
        on("control", ""),
        node("pinned", ""),
        on("pinned", "kubernetes.io/hostname: pinned"),
        node("group", ""),
        on("group", "eks.amazonaws.com/nodegroup: system"),
        node("arm", ""),
        on("arm", "kubernetes.io/arch: arm64"),
        node("worker", ""),
        on("worker", "team: a, topology.kubernetes.io/zone: z"),
        node("empty", ""),
    ];
    let reading = try_read(options, &documents).unwrap();
    assert_eq!(
        reading.replaced.iter().map(|node| node.name.as_str()).collect::<Vec<_>>(),
        ["empty", "worker"]
    );
    assert_eq!(counts(&reading), [("default/Job/worker", 1)]);
    assert_eq!(
        reading.request.running_nodes.iter().map(|node| node.pods.len()).collect::<Vec<_>>(),
        [1; 4]
    );
    assert_warns(
        &reading,
        "Node/pinned: kept as it is and left out of both costs, since no new node could take default/Job/pinned",
    );
}

#[test]
fn a_live_pod_is_usable_despite_a_mistyped_annotation() {
    let pod = serde_json::from_value(json!({
        "metadata": {
            "name": "web-abc-1", "namespace": "shop", "labels": {"pod-template-hash": "abc"},
            "annotations": {"spotwright.io/prefer": "speed", "spotwright.io/max-spot-share": "50%"},
            "ownerReferences": [{"kind": "ReplicaSet", "name": "web-abc", "controller": true}],
        },
        "spec": {"nodeName": "n1", "priority": 7, "containers": [{"resources": {"requests": {"cpu": "1"}}}]},
    })).unwrap();
    let live = PodReader::default().read(&pod, &References::default()).unwrap().unwrap();
    assert_eq!(
        (&*live.workload, live.owner, live.node.as_deref()),
        ("shop/Deployment/web", Owner::Controller, Some("n1"))
    );
    assert_eq!((live.shape.priority, live.shape.hardware.max_spot_share), (7, Some(0.5)));
    assert!(live.mistyped[0].starts_with(r#"annotation "spotwright.io/prefer""#));
}

#[test]
fn an_error_in_a_live_object_names_the_object() {
    let node = json!({"kind": "Node", "metadata": {"name": "n1"}, "status": {"capacity": {"cpu": "many"}}});
    let error = Reader::default().object("Node/n1", &node).unwrap_err();
    assert_eq!(error.to_string(), r#"Node/n1: cpu "many" is not a quantity; write "2" or "2000m""#);
}
