//! Memory and time to claim with 10,000 pods in the cluster, and every agent on.
//!
//! No kubelet is simulated, which spares the machine 10,000 status updates. So the new nodes never
//! turn ready, and each scale-up's pods go on waiting through the next.

use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};
use spotwright_tests::cluster::loads::Loads;
use spotwright_tests::cluster::objects::name;
use spotwright_tests::cluster::{
    Api, ControlPlane, Karpenter, KarpenterSettings, Prometheus, objects, wait_until,
};
use spotwright_tests::figures::header;
use spotwright_tests::{merged, paper};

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
    let karpenter = Karpenter::start(&cluster, &paper::ireland(), KarpenterSettings::default());
    let replica = crate::provision(&cluster, Some(&prometheus));
    wait_until("the agents to read every load", || {
        replica.metric("spotwright_placement_nodes", r#""measured""#) == NODES as f64
            && replica.metric("spotwright_risk_rounds_total", "") >= 2.0
    });

    let peak_mib = || replica.process.memory_mib("VmHWM").expect("Linux reports the peak") as u64;
    header(
        "Step | Our claims | Karpenter's | Batches | First refused pod to last claim | Peak memory",
    );
    println!("| {} pods listed | | | | | {} MiB |", NODES * PODS_PER_NODE, peak_mib());
    for (step, (count, shapes)) in [(20, 1), (100, 5), (500, 1)].into_iter().enumerate() {
        let made = || replica.metric("spotwright_node_claims_created_total", "");
        let batches = || replica.metric("spotwright_claim_latency_seconds_count", "");
        let theirs = || karpenter.sold().1;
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
            peak_mib()
        );
    }
}

/// Its pods take all of its slots.
fn node(n: usize) -> Value {
    let name = format!("node-{n}");
    let ready = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    let more = json!({"metadata": {"labels": {"kubernetes.io/hostname": name}}, "status": ready});
    merged(objects::node(&name, 32, 64, PODS_PER_NODE), more)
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
