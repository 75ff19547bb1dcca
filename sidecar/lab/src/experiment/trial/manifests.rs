//! The objects that a trial creates.

use serde_json::{Value, json};
use spotwright_optimizer::label;

use super::load::{BURSTS_TO, PORT, REQUEST_RATE, USED_CPU};
use super::site::Site;
use crate::experiment::cluster::items;
use crate::experiment::record::Kind;
use crate::experiment::stimulus::{CPU_LIMIT, TARGET_CPU_PERCENT, Window};

/// The label on all that a trial creates, and the taint that keeps others' pods off its nodes.
const TRIAL: &str = "spotwright.io/experiment";
pub(super) const WORKLOAD: &str = "load";
/// The ConfigMap from which simulated pods' metrics are served.
pub(super) const USAGE: &str = "usage";

pub(super) fn selector(site: &Site) -> String {
    format!("{TRIAL}={}", site.name)
}

pub(super) fn object(site: &Site, api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "labels": {TRIAL: site.name}}})
}

fn with_spec(mut object: Value, spec: Value) -> Value {
    object["spec"] = spec;
    object
}

pub(super) fn namespace(site: &Site) -> Value {
    object(site, "v1", "Namespace", &site.name)
}

/// The user's NodePool with a taint and a limit of its own.
pub(super) fn node_pool(site: &Site) -> Value {
    let original = &site.template.node_pool;
    let mut template = original["template"].clone();
    template["spec"]["taints"] = taints(site).into();
    let limits = json!({"cpu": CPU_LIMIT.to_string()});
    let spec =
        json!({"template": template, "disruption": original["disruption"], "limits": limits});
    with_spec(object(site, "karpenter.sh/v1", "NodePool", &site.name), spec)
}

fn taints(site: &Site) -> Vec<Value> {
    let own = json!({"key": TRIAL, "value": site.name, "effect": "NoSchedule"});
    items(&site.template.node_pool["template"]["spec"]["taints"]).cloned().chain([own]).collect()
}

pub(super) fn spot_policy(site: &Site, original: &Value) -> Value {
    let mut spec = original.clone();
    spec["nodePools"] = json!([site.name]);
    spec["mode"] = json!("Provision");
    with_spec(object(site, "spotwright.io/v1alpha1", "SpotPolicy", &site.name), spec)
}

pub(super) fn deployment(site: &Site) -> Value {
    let (script, labels) = (&site.script, json!({TRIAL: site.name}));
    let toleration = |taint: &Value| json!({"key": taint["key"], "operator": "Exists"});
    let mut pod = json!({
        "nodeSelector": {label::NODE_POOL: site.name},
        "tolerations": taints(site).iter().map(toleration).collect::<Value>(),
        "automountServiceAccountToken": false,
        "terminationGracePeriodSeconds": 1,
        "securityContext": {"runAsNonRoot": true, "runAsUser": 65534, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [{
            "name": WORKLOAD,
            "image": site.design.image,
            "resources": {
                "requests": {"cpu": format!("{}m", script.cpu.0), "memory": script.memory.0.to_string()},
                "limits": {"cpu": format!("{}m", script.cpu.0 * BURSTS_TO)},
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
    with_spec(object(site, "apps/v1", "Deployment", WORKLOAD), spec)
}

/// Upstream's default behaviour, on the trace's clock.
pub(super) fn hpa(site: &Site, window: &Window) -> Value {
    let policy = |kind: &str, value: u32| json!({"type": kind, "value": value, "periodSeconds": window.compressed(15)});
    let utilization = json!({"type": "Utilization", "averageUtilization": TARGET_CPU_PERCENT});
    let spec = json!({
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": WORKLOAD},
        "minReplicas": 1,
        "maxReplicas": site.script.most_replicas,
        "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": utilization}}],
        "behavior": {
            "scaleUp": {"stabilizationWindowSeconds": 0, "policies": [policy("Percent", 100), policy("Pods", 4)]},
            "scaleDown": {"stabilizationWindowSeconds": window.compressed(300), "policies": [policy("Percent", 100)]},
        },
    });
    with_spec(object(site, "autoscaling/v2", "HorizontalPodAutoscaler", WORKLOAD), spec)
}

/// Its defaults, on the trace's clock.
pub(super) fn scaler(site: &Site, window: &Window) -> Value {
    let query = |metric: &str| format!("sum({metric}{{namespace=\"{}\"}})", site.name);
    let mut spec = json!({
        "scaleTargetRef": {"kind": "Deployment", "name": WORKLOAD},
        "mode": "Scale",
        "minReplicas": 1,
        "maxReplicas": site.script.most_replicas,
        "interval": format!("{}s", window.compressed(60)),
        "podStartup": format!("{}s", window.compressed(30)),
        "targetCpuPercent": TARGET_CPU_PERCENT,
        "queries": {"requests": query(REQUEST_RATE)},
    });
    if site.template.simulated() {
        spec["queries"]["cpu"] = json!(query(USED_CPU));
    }
    with_spec(object(site, "spotwright.io/v1alpha1", "PredictiveScaler", WORKLOAD), spec)
}
