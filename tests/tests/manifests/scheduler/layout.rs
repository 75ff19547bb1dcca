//! A plan as Kubernetes objects.

use std::fmt;

use serde_json::{Value, json};
use spotwright_optimizer::{Market, NodeGroup, Placed, Plan, label};
use spotwright_tests::Json;
use spotwright_tests::cluster::objects::quantities;

/// A pod's `metadata` and `spec`, and the index of its node.
pub type Pinned = (Value, usize);

#[derive(Default)]
pub struct Layout {
    /// Nodes, which get their names when they are created.
    pub nodes: Vec<Value>,
    /// Pods that run already, and so are bound without the scheduler.
    pub residents: Vec<Pinned>,
    /// DaemonSet pods that the plan charges for.
    pub daemons: Vec<Pinned>,
    /// DaemonSet pods that it does not charge for, and so must not be able to run there.
    pub absent_daemons: Vec<Pinned>,
    /// The pods that the plan places.
    pub pods: Vec<Pinned>,
}

impl Layout {
    pub fn of(plan: &Plan, objects: &[Value], market: &Market) -> Self {
        let mut layout = Self::default();
        for group in &plan.nodes {
            let absent =
                of_kind(objects, "DaemonSet").filter(|set| !group.daemon_sets.contains(&id(set)));
            layout.absent_daemons.extend(absent.map(|set| (template(set), layout.nodes.len())));
            for _ in 0..group.count {
                let daemons = group.daemon_sets.iter().map(|id| daemon(id, objects, market));
                layout.daemons.extend(daemons.map(|pod| (pod, layout.nodes.len())));
                layout.add_node(planned_node(group), &group.pods, objects);
            }
        }
        for node in of_kind(objects, "Node") {
            let name = &node["metadata"]["name"];
            let bound = of_kind(objects, "Pod").filter(|pod| pod["spec"]["nodeName"] == *name);
            layout.residents.extend(bound.map(|pod| (template(pod), layout.nodes.len())));
            let placed = plan.on_running_nodes.iter().find(|placement| *name == placement.node);
            let status = json!({"allocatable": node["status"]["allocatable"]});
            let spec = json!({"taints": node["spec"]["taints"], "unschedulable": node["spec"]["unschedulable"]});
            let node = json!({"metadata": {"labels": node["metadata"]["labels"]}, "spec": spec, "status": status});
            layout.add_node(node, placed.map_or(&[], |placement| &placement.pods), objects);
        }
        layout
    }

    fn add_node(&mut self, node: Value, pods: &[Placed], objects: &[Value]) {
        for Placed { workload, count, .. } in pods {
            let owner = objects.iter().find(|object| id(object) == *workload).expect(workload);
            self.pods.extend((0..*count).map(|_| (template(owner), self.nodes.len())));
        }
        self.nodes.push(node);
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, node) in self.nodes.iter().enumerate() {
            let shown = [
                label::INSTANCE_TYPE,
                label::ZONE,
                label::CAPACITY_TYPE,
                label::ARCH,
                label::NODE_POOL,
                "rack",
            ];
            let labels: Vec<_> =
                shown.iter().filter_map(|key| node["metadata"]["labels"][key].as_str()).collect();
            let here = self.residents.iter().chain(&self.pods).filter(|(_, at)| *at == index);
            let pods: Vec<_> =
                here.filter_map(|(pod, _)| pod["metadata"]["generateName"].as_str()).collect();
            writeln!(f, "node {index} ({}): {}", labels.join(" "), pods.join(" "))?;
        }
        Ok(())
    }
}

fn of_kind<'a>(objects: &'a [Value], kind: &'a str) -> impl Iterator<Item = &'a Value> {
    objects.iter().filter(move |object| object["kind"] == kind)
}

fn namespace(object: &Value) -> &str {
    object["metadata"]["namespace"].as_str().unwrap_or("default")
}

/// The workload id. A Deployment's live pod is named for it, with two suffixes.
fn id(object: &Value) -> String {
    let name = object["metadata"]["name"].as_str().unwrap_or_default();
    let (kind, name) = match object["metadata"]["ownerReferences"][0]["kind"].as_str() {
        Some("ReplicaSet") => ("Deployment", name.rsplitn(3, '-').last().unwrap()),
        _ => (object["kind"].as_str().unwrap_or_default(), name),
    };
    format!("{}/{kind}/{name}", namespace(object))
}

/// The pod that a controller would create, with its spec as written.
fn template(object: &Value) -> Value {
    let paths = ["/spec/jobTemplate/spec/template", "/spec/template", ""];
    let template = paths.iter().find_map(|path| object.pointer(path)).unwrap();
    let (name, mut labels) =
        (object["metadata"]["name"].text(), template["metadata"]["labels"].clone());
    if object["kind"] == "Deployment" {
        labels["pod-template-hash"] = json!(format!("hash-of-{name}"));
    }
    let mut spec = template["spec"].clone();
    spec["nodeName"] = Value::Null;
    // A StatefulSet's new claims are met wherever its pod goes, like an empty directory.
    for claim in object["spec"]["volumeClaimTemplates"].as_array().into_iter().flatten() {
        let mut volumes = spec["volumes"].as_array().cloned().unwrap_or_default();
        volumes.push(json!({"name": claim["metadata"]["name"], "emptyDir": {}}));
        spec["volumes"] = volumes.into();
    }
    json!({"metadata": {"generateName": format!("{name}-"), "namespace": namespace(object), "labels": labels}, "spec": spec})
}

/// The pod of a DaemonSet in the manifests, or a stand-in for one that the plan assumes.
fn daemon(wanted: &str, objects: &[Value], market: &Market) -> Value {
    of_kind(objects, "DaemonSet").find(|set| id(set) == wanted).map(template).unwrap_or_else(|| {
        let assumed = market.assumed_daemon_sets.iter().find(|(name, _)| wanted.ends_with(*name));
        stand_in(&format!("{}m", assumed.expect(wanted).1.0))
    })
}

/// A pod that can run on any node with this much CPU to spare, and that no rule selects.
pub fn stand_in(cpu: &str) -> Value {
    let container = json!({"name": "a", "image": "a", "resources": {"requests": {"cpu": cpu}}});
    json!({
        "metadata": {"generateName": "stand-in-", "namespace": "kube-system"},
        "spec": {"containers": [container], "tolerations": [{"operator": "Exists"}]},
    })
}

fn planned_node(group: &NodeGroup) -> Value {
    assert!(group.allocatable.pods.is_some());
    let allocatable = quantities(&group.allocatable);
    let mut labels = json!(group.labels);
    // What the kubelet and the EBS driver add.
    for (alias, standard) in [
        ("beta.kubernetes.io/arch", label::ARCH),
        ("beta.kubernetes.io/os", label::OS),
        ("topology.ebs.csi.aws.com/zone", label::ZONE),
    ] {
        labels[alias] = labels[standard].clone();
    }
    let taint = |t: &spotwright_optimizer::Taint| json!({"key": t.key, "value": t.value, "effect": format!("{:?}", t.effect)});
    let taints: Vec<_> = group.taints.iter().map(taint).collect();
    json!({"metadata": {"labels": labels}, "spec": {"taints": taints}, "status": {"allocatable": allocatable}})
}
