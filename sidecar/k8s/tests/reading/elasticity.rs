//! Which workloads gain from faster nodes.

use spotwright_k8s::manifests::Options;
use spotwright_optimizer::Elasticity::{self, CpuAutoscaler, Job, PredictiveScaler};

use crate::{APP, controller, live_pod, node, object, read, refusal, try_read, web};

fn scaler(kind: &str, spec: &str) -> String {
    object(kind, "s", &format!("spec: {{scaleTargetRef: {{name: web}}, {spec}}}"))
}

fn hpa(spec: &str) -> String {
    scaler("HorizontalPodAutoscaler", &format!("maxReplicas: 9, {spec}"))
}

fn reasons(documents: &[String]) -> Vec<Option<Elasticity>> {
    read(documents).request.workloads.iter().map(|workload| workload.elastic).collect()
}

fn web_pod(name: &str, spec: &str) -> String {
    live_pod(name, "ReplicaSet/web-abc", "pod-template-hash: abc", spec)
}

#[test]
fn an_autoscaler_counts_if_speed_changes_its_number_of_pods() {
    let memory = "{type: Resource, resource: {name: memory}}";
    for (autoscaler, reason) in [
        (hpa(""), Some(CpuAutoscaler)),
        (hpa("targetCPUUtilizationPercentage: 70"), Some(CpuAutoscaler)),
        (hpa(&format!("metrics: [{memory}, {{resource: {{name: cpu}}}}]")), Some(CpuAutoscaler)),
        (hpa("metrics: [{containerResource: {name: cpu}}]"), Some(CpuAutoscaler)),
        (hpa(&format!("metrics: [{memory}]")), None),
        (hpa("metrics: [{type: External, external: {metric: {name: cpu}}}]"), None),
        (hpa("minReplicas: 9"), None),
        (hpa("").replace("name: web", "name: other"), None),
        (hpa("").replace("name: s", "name: s, namespace: other"), None),
        (scaler("ScaledObject", "triggers: [{type: cpu}]"), Some(CpuAutoscaler)),
        (scaler("ScaledObject", "triggers: [{type: kafka}]"), None),
        (scaler("PredictiveScaler", "maxReplicas: 9"), Some(PredictiveScaler)),
    ] {
        assert_eq!(reasons(&[web(""), autoscaler.clone()]), [reason], "{autoscaler}");
    }
}

#[test]
fn the_pods_of_jobs_are_elastic() {
    let run = format!("spec: {{jobTemplate: {{spec: {{template: {{spec: {{{APP}}}}}}}}}}}");
    for job in [
        controller("Job", "j", "", APP),
        object("CronJob", "c", &run),
        live_pod("p", "Job/gone", "", ""),
    ] {
        assert_eq!(reasons(&[job, web("")]).iter().flatten().collect::<Vec<_>>(), [&Job]);
    }
}

#[test]
fn running_pods_and_replicas_that_differ_are_elastic_too() {
    let pods = [web_pod("a", ""), web_pod("b", "priority: 1"), web_pod("c", "nodeName: n1")];
    let documents = [&pods[..], &[node("n1", ""), hpa("")]].concat();
    assert_eq!(reasons(&documents), [Some(CpuAutoscaler); 2]);
    assert_eq!(read(&documents).request.running_nodes[0].pods[0].elastic, Some(CpuAutoscaler));
}

#[test]
fn a_clusters_autoscalers_need_no_deployment() {
    let mut options = Options::default();
    options.live = true;
    let reading = try_read(options, &[web_pod("a", ""), hpa("")]).unwrap();
    assert_eq!(reading.request.workloads[0].elastic, Some(CpuAutoscaler));
    assert_eq!(reading.warnings, [""; 0]);
}

#[test]
fn a_scaler_with_no_target_is_refused() {
    let message = refusal(&object("PredictiveScaler", "s", "spec: {maxReplicas: 9}"));
    assert!(message.contains("scaleTargetRef.name is missing"), "{message}");
}
