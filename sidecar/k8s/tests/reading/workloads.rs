use spotwright_k8s::manifests::{Options, Replicas};

use crate::{APP, assert_warns, controller, counts, object, read, try_read, web};

#[test]
fn each_kind_says_how_many_pods_run_at_once() {
    let run = format!("jobTemplate: {{spec: {{parallelism: 4, template: {{spec: {{{APP}}}}}}}}}");
    let reading = read(&[
        controller("Deployment", "one", "", APP),
        controller("Deployment", "none", "replicas: 0", APP),
        controller("StatefulSet", "db, namespace: data", "replicas: 3", APP),
        controller("ReplicaSet", "set", "replicas: 2", APP),
        controller("ReplicationController", "old", "replicas: 2", APP),
        controller("Job", "serial", "completions: 9", APP),
        controller("Job", "short", "parallelism: 8, completions: 5", APP),
        controller("Job", "paused", "suspend: true", APP),
        controller("DaemonSet", "agent", "", APP),
        object("CronJob", "nightly", &format!("spec: {{{run}}}")),
        object("Pod", "bare", &format!("spec: {{{APP}}}")),
        object("Pod", "done", &format!("spec: {{{APP}}}, status: {{phase: Succeeded}}")),
    ]);
    let expected = [
        ("data/StatefulSet/db", 3),
        ("default/CronJob/nightly", 4),
        ("default/Deployment/one", 1),
        ("default/Job/serial", 1),
        ("default/Job/short", 5),
        ("default/Pod/bare", 1),
        ("default/ReplicaSet/set", 2),
        ("default/ReplicationController/old", 2),
    ];
    assert_eq!(counts(&reading), expected);
    assert_eq!(reading.request.daemon_sets[0].id, "default/DaemonSet/agent");
    assert_eq!(reading.warnings, ["default/Job/paused: suspended, so no pods are planned"]);
}

#[test]
fn a_job_needs_only_the_completions_that_are_left() {
    let job = |status| {
        let spec =
            format!("spec: {{parallelism: 4, completions: 10, template: {{spec: {{{APP}}}}}}}");
        read(&[object("Job", "j", &format!("{spec}, status: {{{status}}}"))])
    };
    assert_eq!(counts(&job("succeeded: 8")), [("default/Job/j", 2)]);
    assert_eq!(counts(&job("conditions: [{type: Failed, status: 'True'}]")), []);
}

#[test]
fn the_replicas_option_picks_an_end_of_the_autoscalers_range() {
    let hpa = object(
        "HorizontalPodAutoscaler",
        "h",
        "spec: {scaleTargetRef: {kind: Deployment, name: web}, minReplicas: 2, maxReplicas: 9}",
    );
    let keda = object(
        "ScaledObject",
        "s",
        "spec: {scaleTargetRef: {name: web}, minReplicaCount: 2, maxReplicaCount: 9}",
    );
    for autoscaler in [hpa, keda] {
        for (replicas, count) in
            [(Replicas::Manifest, 2), (Replicas::HpaMin, 2), (Replicas::HpaMax, 9)]
        {
            let mut options = Options::default();
            options.replicas = replicas;
            let reading = try_read(options, &[&autoscaler, &web("")]).unwrap();
            assert_eq!(counts(&reading), [("default/Deployment/web", count)]);
            assert_eq!(
                reading.warnings.iter().any(|w| w.contains("2 of its autoscaler's 2 to 9")),
                replicas == Replicas::Manifest
            );
        }
        for (written, planned) in [(0, 0), (5, 5), (12, 12)] {
            let web = controller("Deployment", "web", &format!("replicas: {written}"), APP);
            let reading = try_read(Options::default(), &[&autoscaler, &web]).unwrap();
            assert_eq!(counts(&reading).iter().map(|(_, pods)| pods).sum::<u32>(), planned);
        }
    }
}

#[test]
fn of_two_definitions_the_larger_is_planned_in_either_order() {
    let sized = |n| controller("Deployment", "web", &format!("replicas: {n}"), APP);
    for (order, line) in [([sized(2), sized(10)], 3), ([sized(10), sized(2)], 1)] {
        let reading = read(&order);
        assert_eq!(counts(&reading), [("default/Deployment/web", 10)]);
        assert_warns(
            &reading,
            &format!("defined in different ways; the one at in.yaml:{line} is used"),
        );
    }
    let twice = read(&[sized(2), sized(2)]);
    assert_eq!(counts(&twice), [("default/Deployment/web", 2)]);
    assert_warns(&twice, "counted once");
}

#[test]
fn each_object_with_a_generated_name_counts() {
    let job = |rules| controller("Job", "'', generateName: run-", "", &format!("{APP}, {rules}"));
    let mut documents = [job(""), job("priority: 5"), job("")];
    let reading = read(&documents);
    assert_eq!(counts(&reading), [("default/Job/run-", 2), ("default/Job/run-#2", 1)]);
    documents.swap(0, 1);
    assert_eq!(read(&documents), reading);
}

#[test]
fn resources_whose_pods_an_operator_creates_are_named() {
    let custom = |version, kind, spec| {
        object(kind, "x", &format!("apiVersion: {version}, spec: {{{spec}}}"))
    };
    let reading = read(&[
        custom("monitoring.coreos.com/v1", "Prometheus", ""),
        custom("monitoring.coreos.com/v1", "ServiceMonitor", "endpoints: []"),
        custom("batch.volcano.sh/v1alpha1", "Job", "tasks: [{replicas: 2}]"),
        custom("longhorn.io/v1beta2", "Node", ""),
    ]);
    assert_eq!((counts(&reading), reading.request.running_nodes.len()), (vec![], 0));
    let named: Vec<_> = reading.warnings.iter().filter_map(|w| w.split(':').next()).collect();
    assert_eq!(named, ["default/Job/x", "default/Prometheus/x"]);
}

#[test]
fn an_operators_pods_that_are_in_the_input_need_no_warning() {
    let owned = "p, ownerReferences: [{kind: Prometheus, name: k8s}]";
    let reading = read(&[
        object("Prometheus", "k8s", "apiVersion: monitoring.coreos.com/v1"),
        controller("StatefulSet", owned, "", APP),
    ]);
    assert_eq!((counts(&reading), reading.warnings.len()), (vec![("default/StatefulSet/p", 1)], 0));
}
