//! The objects that a trial creates, without their `apiVersion` and `kind`.

use k8s_openapi::api::core::v1::Taint;
use serde_json::{Value, json};
use spotwright_optimizer::label;

use super::load::{LIMIT_OVER_REQUEST, PORT, REQUEST_RATE, USED_CPU};
use super::testbed::Testbed;
use crate::experiment::record::Kind;
use crate::experiment::stimulus::{CPU_LIMIT, TARGET_CPU_PERCENT, Window};

/// The label on all that a trial creates, and the taint that keeps others' pods off its nodes.
const TRIAL: &str = "spotwright.io/experiment";
pub(super) const WORKLOAD: &str = "load";
/// The ConfigMap from which simulated pods' metrics are served.
pub(super) const USAGE: &str = "usage";

pub(super) fn selector(testbed: &Testbed) -> String {
    format!("{TRIAL}={}", testbed.name)
}

pub(super) fn object(testbed: &Testbed, name: &str) -> Value {
    json!({"metadata": {"name": name, "labels": {TRIAL: testbed.name}}})
}

fn with_spec(mut object: Value, spec: Value) -> Value {
    object["spec"] = spec;
    object
}

/// The user's NodePool with a taint and a limit of its own.
pub(super) fn node_pool(testbed: &Testbed) -> Value {
    let original = &testbed.arm.node_pool;
    let mut template = original.template.clone();
    template.spec.taints = taints(testbed);
    let limits = json!({"cpu": CPU_LIMIT.to_string()});
    let spec = json!({"template": template, "disruption": original.disruption, "limits": limits});
    with_spec(object(testbed, &testbed.name), spec)
}

fn taints(testbed: &Testbed) -> Vec<Taint> {
    let (key, value) = (TRIAL.into(), Some(testbed.name.clone()));
    let own = Taint { key, value, effect: "NoSchedule".into(), ..Taint::default() };
    testbed.arm.node_pool.template.spec.taints.iter().cloned().chain([own]).collect()
}

pub(super) fn spot_policy(testbed: &Testbed, original: &Value) -> Value {
    let mut spec = original.clone();
    spec["nodePools"] = json!([testbed.name]);
    spec["mode"] = json!("Provision");
    with_spec(object(testbed, &testbed.name), spec)
}

pub(super) fn deployment(testbed: &Testbed) -> Value {
    let (script, labels) = (&testbed.script, json!({TRIAL: testbed.name}));
    let toleration = |taint: &Taint| json!({"key": taint.key, "operator": "Exists"});
    let mut pod = json!({
        "nodeSelector": {label::NODE_POOL: testbed.name},
        "tolerations": taints(testbed).iter().map(toleration).collect::<Value>(),
        "automountServiceAccountToken": false,
        "terminationGracePeriodSeconds": 1,
        "securityContext": {"runAsNonRoot": true, "runAsUser": 65534, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [{
            "name": WORKLOAD,
            "image": testbed.image,
            "resources": {
                "requests": {"cpu": format!("{}m", script.cpu.0), "memory": script.memory.0.to_string()},
                "limits": {"cpu": format!("{}m", script.cpu.0 * LIMIT_OVER_REQUEST)},
            },
            "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
        }],
    });
    if script.kind != Kind::Trace {
        pod["topologySpreadConstraints"] = json!([{
            "maxSkew": 1,
            "topologyKey": label::ZONE,
            "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": {"matchLabels": labels},
        }]);
    }
    let scraping = json!({"prometheus.io/scrape": "true", "prometheus.io/port": PORT.to_string()});
    let spec = json!({
        "replicas": 0,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels, "annotations": scraping}, "spec": pod},
    });
    with_spec(object(testbed, WORKLOAD), spec)
}

/// Upstream's default behaviour, on the trace's clock.
pub(super) fn hpa(testbed: &Testbed, window: &Window) -> Value {
    let policy = |kind: &str, value: u32| json!({"type": kind, "value": value, "periodSeconds": window.compressed(15)});
    let utilization = json!({"type": "Utilization", "averageUtilization": TARGET_CPU_PERCENT});
    let spec = json!({
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": WORKLOAD},
        "minReplicas": 1,
        "maxReplicas": testbed.script.most_replicas,
        "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": utilization}}],
        "behavior": {
            "scaleUp": {"stabilizationWindowSeconds": 0, "policies": [policy("Percent", 100), policy("Pods", 4)]},
            "scaleDown": {"stabilizationWindowSeconds": window.compressed(300), "policies": [policy("Percent", 100)]},
        },
    });
    with_spec(object(testbed, WORKLOAD), spec)
}

/// Its defaults, on the trace's clock.
pub(super) fn scaler(testbed: &Testbed, window: &Window) -> Value {
    let query = |metric: &str| format!("sum({metric}{{namespace=\"{}\"}})", testbed.name);
    let mut spec = json!({
        "scaleTargetRef": {"kind": "Deployment", "name": WORKLOAD},
        "mode": "Scale",
        "minReplicas": 1,
        "maxReplicas": testbed.script.most_replicas,
        "interval": format!("{}s", window.compressed(60)),
        "podStartup": format!("{}s", window.compressed(30)),
        "targetCpuPercent": TARGET_CPU_PERCENT,
        "queries": {"requests": query(REQUEST_RATE)},
    });
    if testbed.arm.simulated() {
        spec["queries"]["cpu"] = json!(query(USED_CPU));
    }
    with_spec(object(testbed, WORKLOAD), spec)
}
