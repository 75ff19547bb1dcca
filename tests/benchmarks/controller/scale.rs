//! Memory and time to claim with 10,000 pods in the cluster, and every agent on.
//!
//! No kubelet is simulated, which spares the machine 10,000 status updates. So the new nodes never
//! turn ready, and each scale-up's pods go on waiting through the next.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};
use spotwright_tests::cluster::loads::Loads;
use spotwright_tests::cluster::objects::name;
use spotwright_tests::cluster::{
    Api, ControlPlane, Karpenter, KarpenterSettings, Prometheus, Spotwright, wait_until,
};

const NODES: usize = 200;
const PODS_PER_NODE: usize = 50;
const WORKLOADS: usize = 500;

pub fn run() {
    let mut cluster = ControlPlane::start();
    let api = cluster.api().clone();
    let prometheus = Prometheus::scraping_every(Duration::from_secs(10));
    let loads = Loads::exported_to(&prometheus);
    (0..NODES).for_each(|n| loads.set_node(&format!("node-{n}"), 0.5, 0.0));
    api.create_all(Api::NODES, (0..NODES).map(node));
    api.create_all(
        Api::PODS,
        (0..NODES * PODS_PER_NODE).map(|n| {
            let mut pod = pod(&format!("old-{}", n % WORKLOADS), n, 100 + n % WORKLOADS, 256);
            pod["spec"]["nodeName"] = json!(format!("node-{}", n / PODS_PER_NODE));
            loads.set_pod(name(&pod), 0.1, 100.0);
            pod
        }),
    );
    cluster.start_scheduler(None);
    let karpenter = Karpenter::start(&cluster, &crate::market(), KarpenterSettings::recommended());
    let replica = crate::provision(&cluster, Some(&prometheus));
    wait_until("the agents to read every load", || {
        replica.metric("spotwright_placement_nodes", r#""measured""#) == NODES as f64
            && replica.metric("spotwright_risk_rounds_total", "") >= 2.0
    });

    println!(
        "| Step | Our claims | Karpenter's | Batches | First refused pod to last claim | Peak memory |"
    );
    println!("|---|---|---|---|---|---|");
    println!("| {} pods listed | | | | | {} MiB |", NODES * PODS_PER_NODE, peak_mib(&replica));
    for (step, (count, shapes)) in [(20, 1), (100, 5), (500, 1)].into_iter().enumerate() {
        let made = || replica.metric("spotwright_node_claims_created_total", "");
        let batches = || replica.metric("spotwright_claim_latency_seconds_count", "");
        let theirs = || {
            karpenter
                .launches()
                .iter()
                .filter(|l| !l.labels.contains_key("spotwright.io/policy"))
                .count()
        };
        let before = (made(), theirs(), batches(), crate::claim_seconds(&replica));
        let pods = (0..count).map(|n| {
            pod(&format!("new-{step}-{}", n % shapes), n, 1000 + 400 * (n % shapes), 2048)
        });
        api.create_all(Api::PODS, pods);
        wait_until("claims", || made() > before.0 || theirs() > before.1);
        // Long enough for Karpenter's own pass over these pods.
        sleep(Duration::from_secs(25));
        println!(
            "| {count} more in {shapes} {} | {} | {} | {} | {:.1} s | {} MiB |",
            if shapes == 1 { "shape" } else { "shapes" },
            made() - before.0,
            theirs() - before.1,
            batches() - before.2,
            crate::claim_seconds(&replica) - before.3,
            peak_mib(&replica)
        );
    }
}

fn peak_mib(replica: &Spotwright) -> u64 {
    let status =
        fs::read_to_string(format!("/proc/{}/status", replica.process.id())).expect("it runs");
    let line =
        status.lines().find(|line| line.starts_with("VmHWM")).expect("Linux reports the peak");
    line.split_whitespace().nth(1).and_then(|kib| kib.parse::<u64>().ok()).expect("a number") / 1024
}

/// Its pods take all of its slots.
fn node(n: usize) -> Value {
    let room = json!({"cpu": "32", "memory": "64Gi", "pods": PODS_PER_NODE.to_string()});
    json!({
        "metadata": {"name": format!("node-{n}"), "labels": {"kubernetes.io/hostname": format!("node-{n}")}},
        "status": {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

/// With enough labels and environment to be the size of a real one.
fn pod(workload: &str, n: usize, millicores: usize, mib: usize) -> Value {
    let env: Vec<_> =
        (0..20).map(|i| json!({"name": format!("SETTING_{i}"), "value": "x".repeat(40)})).collect();
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": workload, "uid": workload, "controller": true});
    json!({
        "metadata": {
            "name": format!("{workload}-{n}"),
            "labels": {"app": workload, "team": "shop", "tier": "backend", "version": "1.2.3"},
            "ownerReferences": [owner],
        },
        "spec": {"containers": [{
            "name": "main",
            "image": "pause",
            "env": env,
            "resources": {"requests": {"cpu": format!("{millicores}m"), "memory": format!("{mib}Mi")}},
        }]},
    })
}
