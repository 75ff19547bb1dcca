//! Small Kubernetes objects to start from. Change their fields by indexing.

use serde_json::{Value, json};

/// A NodePool of the KWOKNodeClass `default` that removes only empty nodes, after a minute.
pub fn node_pool(name: &str, requirements: Value) -> Value {
    json!({
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": name},
        "spec": {
            "template": {"spec": {
                "nodeClassRef": {"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": "default"},
                "requirements": requirements,
            }},
            "disruption": {"consolidationPolicy": "WhenEmpty", "consolidateAfter": "1m"},
        },
    })
}

/// A SpotPolicy.
pub fn spot_policy(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "spotwright.io/v1alpha1", "kind": "SpotPolicy", "metadata": {"name": name}, "spec": spec})
}

/// A PredictiveScaler that scales the Deployment of its name up to 50 replicas, unless `spec` says otherwise.
pub fn predictive_scaler(name: &str, spec: Value) -> Value {
    let mut whole = json!({"scaleTargetRef": {"name": name}, "mode": "Scale", "maxReplicas": 50});
    for (field, value) in spec.as_object().into_iter().flatten() {
        whole[field] = value.clone();
    }
    json!({"apiVersion": "spotwright.io/v1alpha1", "kind": "PredictiveScaler", "metadata": {"name": name}, "spec": whole})
}

/// A Deployment whose pods are labelled `app: NAME` and request these quantities.
pub fn deployment(name: &str, replicas: u32, cpu: &str, memory: &str) -> Value {
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"app": name}},
            "template": {
                "metadata": {"labels": {"app": name}},
                "spec": {"containers": [{
                    "name": name,
                    "image": "pause",
                    "resources": {"requests": {"cpu": cpu, "memory": memory}},
                }]},
            },
        },
    })
}

/// Whether `object` has the condition `kind` with this `status`.
pub fn has_condition(object: &Value, kind: &str, status: &str) -> bool {
    let conditions = object["status"]["conditions"].as_array();
    conditions.into_iter().flatten().any(|c| c["type"] == kind && c["status"] == status)
}

/// An object's name.
pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().expect("an object has a name")
}

/// Whether a pod has a node.
pub fn is_bound(pod: &Value) -> bool {
    pod["spec"]["nodeName"].is_string()
}

/// Stand-ins for the two DaemonSets of every EKS node, with their requests.
pub fn daemon_sets() -> [Value; 2] {
    [("aws-node", "50m"), ("kube-proxy", "100m")].map(|(name, cpu)| {
        let mut template = deployment(name, 1, cpu, "0")["spec"]["template"].take();
        template["spec"]["priorityClassName"] = json!("system-node-critical");
        template["spec"]["tolerations"] = json!([{"operator": "Exists"}]);
        json!({
            "apiVersion": "apps/v1",
            "kind": "DaemonSet",
            "metadata": {"name": name, "namespace": "kube-system"},
            "spec": {"selector": {"matchLabels": {"app": name}}, "template": template},
        })
    })
}
