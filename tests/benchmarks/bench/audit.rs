//! `spotwright audit` from start to end, with every option, on Ireland's offers.

use std::time::Instant;

use serde_json::{Value, json};
use spotwright_optimizer::{RunningNode, Workload, label};
use spotwright_tests::cluster::objects::{node_pool, quantities};
use spotwright_tests::figures::table;
use spotwright_tests::{
    Json, Run, flag, merged, paper, read_text, shared_data, spotwright, temporary_file,
};

use crate::{Filter, bytedance};

type Objects = fn() -> Vec<Value>;

pub fn run(filter: &Filter) {
    table("Audits", "Cluster | Nodes | Today | Proposed | Saving | Gap | Pods moved | Seconds");
    let clusters: [(&str, Objects); 3] = [
        ("made-up", || made_up(1)),
        ("made-up, ten times", || made_up(10)),
        ("bytedance", from_bytedance),
    ];
    for (name, items) in clusters.into_iter().filter(|(name, _)| filter.keeps(name)) {
        let dump = temporary_file(json!({"kind": "List", "items": items()}).to_string());
        let began = Instant::now();
        let audit = spotwright()
            .words("audit -o json")
            .arg(dump.path())
            .arg(flag("market", paper::ireland_offers()))
            .json();
        let [today, proposed] =
            ["today", "proposed"].map(|bill| audit[bill]["hourlyCostUsd"].number());
        println!(
            "| {name} | {} | ${today:.2} | ${proposed:.2} | {:.1}% | {:.1}% | {} | {:.1} |",
            audit["today"]["nodes"],
            100.0 * (1.0 - proposed / today),
            100.0 * audit["proposed"]["gap"].number(),
            audit["moves"].items().len(),
            began.elapsed().as_secs_f64()
        );
    }
}

/// The dump of 117 nodes and its VPA objects. Each copy has its own namespaces, nodes and volumes.
fn made_up(copies: u64) -> Vec<Value> {
    let read = |part| {
        serde_json::from_str::<Value>(&read_text(shared_data(&format!(
            "clusters/made_up_117_nodes_{part}.json.gz"
        ))))
        .unwrap()
    };
    let (mut all, lists) = (Vec::new(), ["dump", "vpa"].map(read));
    for (copy, item) in (0..copies).flat_map(|copy| {
        lists.iter().flat_map(|list| list["items"].items()).map(move |item| (copy, item))
    }) {
        let text = item
            .to_string()
            .replace("\"ip-10-", &format!("\"ip-{copy}-"))
            .replace("\"pvc-", &format!("\"pvc-{copy}-"));
        let mut item: Value = serde_json::from_str(&text).unwrap();
        let is_daemon = item["metadata"]["ownerReferences"][0]["kind"] == "DaemonSet";
        match item["kind"].text() {
            "NodePool" if copy == 0 => {
                for limit in item["spec"]["limits"].as_object_mut().unwrap().values_mut() {
                    *limit = json!((limit.text().parse::<u64>().unwrap() * copies).to_string());
                }
            }
            "NodePool" | "EC2NodeClass" | "DaemonSet" | "StorageClass" | "Namespace"
                if copy > 0 =>
            {
                continue;
            }
            "Pod" if is_daemon => {
                item["metadata"]["name"] =
                    json!(format!("{}-{copy}", item["metadata"]["name"].text()))
            }
            _ if copy > 0 => {
                for path in ["/metadata/namespace", "/spec/claimRef/namespace"] {
                    item.pointer_mut(path)
                        .into_iter()
                        .for_each(|own| *own = json!(format!("{}-{copy}", own.text())));
                }
            }
            _ => {}
        }
        all.push(item);
    }
    all
}

fn from_bytedance() -> Vec<Value> {
    let [_, today] = bytedance::requests(&paper::ireland());
    let pool = merged(
        node_pool("default", json!([])),
        json!({"spec": {"disruption": {"consolidationPolicy": "WhenEmptyOrUnderutilized"}}}),
    );
    let mut items = vec![pool];
    for RunningNode { name, labels, allocatable, pods, .. } in &today.running_nodes {
        let labels = merged(json!(labels), json!({label::NODE_POOL: "default"}));
        items.push(json!({"kind": "Node", "metadata": {"name": name, "labels": labels}, "status": {"allocatable": quantities(allocatable)}}));
        items.extend(pods.iter().enumerate().map(|(n, Workload { id, pod, .. })| {
            let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": id.rsplit('/').next(), "controller": true});
            let requests = json!({"cpu": format!("{}m", pod.requests.cpu.0), "memory": pod.requests.memory.0.to_string()});
            json!({"kind": "Pod", "metadata": {"name": format!("{name}-{n}"), "ownerReferences": [owner]},
                "spec": {"nodeName": name, "containers": [{"name": "main", "resources": {"requests": requests}}]}})
        }));
    }
    items
}
