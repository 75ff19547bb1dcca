//! Time and memory for one look at 1,000 half-full nodes with 20,000 pods. Karpenter does not run, and the policy observes.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use spotwright_optimizer::{CapacityType, NodeClass, label};
use spotwright_tests::cluster::objects::{amd64_spot, node_pool, quantities, spot_policy};
use spotwright_tests::cluster::{Api, Chart, ControlPlane, Karpenter, wait_for, wait_until};
use spotwright_tests::figures::header;
use spotwright_tests::{Json, clusters, flag, merged, paper};

const NODES: usize = 1000;
const PODS_PER_NODE: usize = 20;
const WORKLOADS: usize = 1000;
const TYPES: [&str; 5] = ["m5.4xlarge", "m6i.4xlarge", "m5a.4xlarge", "r5.4xlarge", "m6a.4xlarge"];

pub fn run() {
    let (cluster, market) = (ControlPlane::start(), paper::ireland());
    let api = cluster.api();
    Karpenter::install_crds(&cluster);
    let changes = json!({"metadata": {"annotations": {"karpenter.sh/nodepool-hash": "1"}},
        "spec": {"disruption": {"consolidationPolicy": "WhenEmptyOrUnderutilized"}}});
    let pool = api.create(Api::NODE_POOLS, merged(node_pool("default", amd64_spot()), changes));
    api.set_node_pool_ready();
    for n in 0..NODES {
        let (name, sold) = (
            format!("node-{n}"),
            market.instance_type(TYPES[n % TYPES.len()]).expect("it is on sale"),
        );
        let offering =
            sold.offering(&market.zones[n % 3].id.0, CapacityType::Spot).expect("it is on spot");
        let own = json!({label::NODE_POOL: "default", "karpenter.sh/initialized": "true"});
        let labels =
            merged(json!(clusters::node(&market, name.clone(), sold, offering).labels), own);
        let holds = |kind| json!({"type": kind, "status": "True", "reason": kind, "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
        let status = json!({"allocatable": quantities(&sold.allocatable(&NodeClass::default())), "conditions": [holds("Ready"), holds("Initialized")]});
        api.create(Api::NODES, json!({"metadata": {"name": name, "labels": labels}, "spec": {"providerID": name}, "status": status}));
        let spec = json!({"nodeClassRef": pool["spec"]["template"]["spec"]["nodeClassRef"], "requirements": []});
        api.create(Api::NODE_CLAIMS, json!({"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": {"name": name}, "spec": spec}));
        api.set_status(Api::NODE_CLAIMS, &name, merged(status, json!({"providerID": name})));
    }
    api.create_all(Api::PODS, (0..NODES * PODS_PER_NODE).map(pod));
    Chart::install(&cluster, &[]);
    api.create(Api::SPOT_POLICIES, spot_policy("default", json!({"nodePools": ["default"]})));

    let replica = cluster.serve("spotwright-0", &[&flag("market", paper::ireland_offers())]);
    wait_until("a look", || replica.metric("spotwright_rebalancing_looks_total", "") > 0.0);
    let began = Instant::now();
    let status = wait_for("its end", Duration::from_mins(5), || {
        Some(api.get(Api::SPOT_POLICIES, "default")["status"].take())
            .filter(|status| status["bestHourlyCostUsd"].is_number())
    });
    header("Seconds | Peak memory | Bill | Best bill | Waves");
    println!(
        "| {:.1} | {:.0} MiB | ${:.2} | ${:.2} | {} |",
        began.elapsed().as_secs_f64(),
        replica.process.memory_mib("VmHWM").expect("Linux reports the peak"),
        status["hourlyCostUsd"].number(),
        status["bestHourlyCostUsd"].number(),
        status["waves"].as_array().map_or(0, Vec::len)
    );
}

/// A workload's pods are on consecutive nodes, and so go round the zones. A third have zone spread.
fn pod(n: usize) -> Value {
    let (workload, node) = (n / (NODES * PODS_PER_NODE / WORKLOADS), n % (NODES - 1));
    let (app, millicores) = (format!("app-{workload}"), 100 + workload % 7 * 100);
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": app, "uid": app, "controller": true});
    let spread = json!({"maxSkew": 1, "topologyKey": label::ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {"matchLabels": {"app": app}}});
    let requests = json!({"cpu": format!("{millicores}m"), "memory": format!("{}Mi", millicores << (workload % 3))});
    json!({
        "metadata": {"name": format!("{app}-{n}"), "labels": {"app": app}, "ownerReferences": [owner]},
        "spec": {
            "nodeName": format!("node-{node}"),
            "topologySpreadConstraints": Vec::from_iter(workload.is_multiple_of(3).then_some(spread)),
            "containers": [{"name": "main", "image": "pause", "resources": {"requests": requests}}],
        },
    })
}
