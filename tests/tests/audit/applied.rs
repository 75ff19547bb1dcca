//! A proposal is carried out on a real control plane, and kube-scheduler has the last word.

use serde_json::{Value, json};
use spotwright_optimizer::label;
use spotwright_tests::cluster::objects::{is_bound, name};
use spotwright_tests::cluster::{Api, ControlPlane, Karpenter, wait_until};
use spotwright_tests::{Json, Run, merged};

use crate::{audit, example};

fn pods_of(pod: &Value) -> String {
    format!("/api/v1/namespaces/{}/pods", pod["metadata"]["namespace"].text())
}

#[test]
fn every_pod_of_the_current_cluster_is_scheduled_where_the_proposal_puts_it() {
    let mut cluster = ControlPlane::start();
    Karpenter::install_crds(&cluster);
    cluster.start_scheduler(None);
    let (api, items) = (cluster.api(), example());
    let of_kind =
        |kind: &'static str| items.iter().filter(move |item| item["kind"] == kind).cloned();
    for namespace in ["shop", "search", "payments", "data", "tools"] {
        api.create("/api/v1/namespaces", json!({"metadata": {"name": namespace}}));
    }
    let class = json!({"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": "default"});
    api.create_all(
        Api::NODE_POOLS,
        of_kind("NodePool").map(|pool| {
            merged(pool, json!({"spec": {"template": {"spec": {"nodeClassRef": class}}}}))
        }),
    );
    api.create_all(Api::NODES, of_kind("Node"));
    let mut pods: Vec<_> = of_kind("Pod").collect();
    for pod in &mut pods {
        pod["metadata"]["ownerReferences"][0]["uid"] = json!("1");
        api.create(&pods_of(pod), pod.clone());
    }

    let audit = audit("--cluster -o json").env("KUBECONFIG", cluster.kubeconfig()).json();
    assert!(audit["moves"].items().len() > 10 && !audit["launch"].items().is_empty(), "{audit}");
    for node in audit["launch"].items() {
        let own = &node["allocatable"];
        let allocatable = json!({"cpu": format!("{}m", own["cpuMillis"].text()), "memory": own["memoryBytes"], "pods": own["pods"]});
        let labels = merged(node["labels"].clone(), json!({label::HOSTNAME: node["name"]}));
        api.create(Api::NODES, json!({"metadata": {"name": node["name"], "labels": labels}, "status": {"allocatable": allocatable}}));
    }
    audit["delete"].items().iter().for_each(|node| api.delete(Api::NODES, node.text()));
    let is_deleted = |pod: &&Value| audit["delete"].items().contains(&pod["spec"]["nodeName"]);
    for pod in pods.iter().filter(is_deleted) {
        cluster
            .kubectl("delete pod --force --wait=false -n")
            .args([pod["metadata"]["namespace"].text(), name(pod)])
            .succeeds();
    }
    // Each successor tolerates its own node alone, which leaves its other rules as they are.
    for node in api.list(Api::NODES) {
        let taint = json!({"key": "node", "value": name(&node), "effect": "NoSchedule"});
        api.patch(Api::NODES, name(&node), json!({"spec": {"taints": [taint]}}));
    }
    for pod in pods.iter().filter(is_deleted) {
        let key = format!("{}/{}", pod["metadata"]["namespace"].text(), name(pod));
        let to = &audit["moves"].items().iter().find(|own| own["pod"] == key).unwrap()["to"];
        let spec = json!({"nodeName": null, "tolerations": [{"key": "node", "value": to}]});
        api.create(&pods_of(pod), merged(pod.clone(), json!({"spec": spec})));
    }
    wait_until("every pod to be scheduled", || api.count("/api/v1/pods", is_bound) == pods.len());
}
