//! Small Kubernetes objects to start from. Change their fields by indexing.

use serde_json::{Value, json};
use spotwright_optimizer::{Resources, label};

use crate::merged;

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

/// A NodePool's requirement, or a node selector's.
pub fn requirement(key: &str, operator: &str, values: &[&str]) -> Value {
    json!({"key": key, "operator": operator, "values": values})
}

/// The requirements of a NodePool for amd64 spot nodes.
pub fn amd64_spot() -> Value {
    json!([
        requirement(label::CAPACITY_TYPE, "In", &["spot"]),
        requirement(label::ARCH, "In", &["amd64"])
    ])
}

/// The NodePool `default` of [`small_offers`](crate::small_offers), in which each pod of 3 vCPUs needs a node of its own.
pub fn small_nodes() -> Value {
    node_pool("default", json!([requirement(label::INSTANCE_TYPE, "NotIn", &["c7a.4xlarge"])]))
}

/// A SpotPolicy that claims nodes for the NodePool of its name, with these `provisioning` settings.
///
/// It buys the most work per dollar with no safety rules, so that a few pods lead to one known node.
/// Prices may be of any age, since on a recorded market a policy would otherwise only observe.
pub fn provisioning_policy(name: &str, settings: Value) -> Value {
    let provisioning = merged(json!({"maxPriceAge": "Never"}), settings);
    spot_policy(
        name,
        json!({"nodePools": [name], "mode": "Provision", "provisioning": provisioning,
            "objective": "work-per-dollar", "maxPoolShare": 1, "spreadReplicas": false}),
    )
}

/// A SpotPolicy.
pub fn spot_policy(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "spotwright.io/v1alpha1", "kind": "SpotPolicy", "metadata": {"name": name}, "spec": spec})
}

/// A PredictiveScaler that scales the Deployment of its name up to 50 replicas, unless `spec` says otherwise.
pub fn predictive_scaler(name: &str, spec: Value) -> Value {
    let usual = json!({"scaleTargetRef": {"name": name}, "mode": "Scale", "maxReplicas": 50});
    json!({"apiVersion": "spotwright.io/v1alpha1", "kind": "PredictiveScaler", "metadata": {"name": name}, "spec": merged(usual, spec)})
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

/// A workload with these fields in its pods' spec.
pub fn with_pod_spec(workload: Value, spec: Value) -> Value {
    merged(workload, json!({"spec": {"template": {"spec": spec}}}))
}

/// A workload whose pods have these annotations.
pub fn with_pod_annotations(workload: Value, annotations: Value) -> Value {
    merged(workload, json!({"spec": {"template": {"metadata": {"annotations": annotations}}}}))
}

/// A DaemonSet with the pods of [`deployment`].
pub fn daemon_set(name: &str, cpu: &str, memory: &str) -> Value {
    let mut set = merged(deployment(name, 0, cpu, memory), json!({"kind": "DaemonSet"}));
    set["spec"].as_object_mut().expect("it has a spec").remove("replicas");
    set
}

/// Karpenter runs as a process here. This shows its environment where that would be looked for.
pub fn karpenter_deployment(variables: Value) -> Value {
    let mut karpenter = deployment("karpenter", 0, "1", "1Gi");
    karpenter["metadata"]["labels"] = json!({"app.kubernetes.io/name": "karpenter"});
    karpenter["spec"]["template"]["spec"]["containers"][0]["env"] = variables;
    karpenter
}

/// A HorizontalPodAutoscaler of a Deployment.
pub fn hpa(name: &str, deployment: &str, max_replicas: u32) -> Value {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": deployment});
    json!({"metadata": {"name": name}, "spec": {"scaleTargetRef": target, "maxReplicas": max_replicas}})
}

/// A PodDisruptionBudget of the pods of [`deployment`].
pub fn disruption_budget(app: &str, min_available: u32) -> Value {
    json!({"metadata": {"name": app}, "spec": {"minAvailable": min_available, "selector": {"matchLabels": {"app": app}}}})
}

/// A Node, all of whose capacity is allocatable.
pub fn node(name: &str, cpu: u32, gib: u32, pods: usize) -> Value {
    let size =
        json!({"cpu": cpu.to_string(), "memory": format!("{gib}Gi"), "pods": pods.to_string()});
    json!({"metadata": {"name": name}, "status": {"capacity": size, "allocatable": size}})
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
        let spec = json!({"priorityClassName": "system-node-critical", "tolerations": [{"operator": "Exists"}]});
merged(with_pod_spec(daemon_set(name, cpu, "0"), spec), json!({"metadata": {"namespace": "kube-system"}}))
    })
}

/// Kubernetes's default, for a market that sets no limit: a real node always has one.
const DEFAULT_POD_SLOTS: u32 = 110;

/// A node's capacity or allocatable.
pub fn quantities(resources: &Resources) -> Value {
    let mut quantities = json!({
        "cpu": format!("{}m", resources.cpu.0),
        "memory": resources.memory.0.to_string(),
        "ephemeral-storage": resources.ephemeral_storage.0.to_string(),
        "pods": resources.pods.unwrap_or(DEFAULT_POD_SLOTS).to_string(),
    });
    for (name, count) in &resources.extended {
        quantities[name] = json!(count.to_string());
    }
    quantities
}
