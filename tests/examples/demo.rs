//! A local cluster to try Spotwright on. `deploy/demo` installs what it needs and runs it.

use std::io::stdin;

use serde_json::json;
use spotwright_tests::cluster::objects::{deployment, node_pool, spot_policy};
use spotwright_tests::cluster::{
    Api, Chart, ControlPlane, Karpenter, KarpenterSettings, wait_until,
};
use spotwright_tests::tool;
use tokio::signal::ctrl_c;
use tokio::sync::oneshot;

const NODE_COLUMNS: &str = "--output=custom-columns=NAME:.metadata.name,\
    TYPE:.metadata.labels.node\\.kubernetes\\.io/instance-type,\
    ZONE:.metadata.labels.topology\\.kubernetes\\.io/zone,\
    POLICY:.metadata.labels.spotwright\\.io/policy";

#[tokio::main]
async fn main() {
    println!(
        "Starting Kubernetes, Karpenter and Spotwright. Machines are simulated; nothing is bought."
    );
    let cluster = ControlPlane::start_with_nodes();
    let market = spotwright_benchmarks_data::market();
    let _karpenter = Karpenter::start(&cluster, &market, KarpenterSettings::default());
    Chart::install(&cluster, &[]);
    let spotwright = cluster.serve("spotwright-0", &[]);
    scale_up(cluster.api());

    for arguments in [&["spotpolicies"][..], &["nodeclaims", NODE_COLUMNS]] {
        println!();
        cluster.kubectl("get").args(arguments).status().expect("kubectl runs");
    }
    println!(
        "\nTry it from another terminal:\n\n  \
         export KUBECONFIG='{}'\n  \
         alias kubectl='{}'\n  \
         kubectl scale deployment web --replicas 200\n  \
         kubectl scale deployment web --replicas 20   # then waves shrink the nodes\n  \
         kubectl describe spotpolicy default\n  \
         curl http://127.0.0.1:{port}/metrics\n\n\
         The dashboard is at http://127.0.0.1:{port}/\n\
         Logs are in {}. Press Enter to stop and remove everything.",
        cluster.kubeconfig().display(),
        tool("kubectl").display(),
        cluster.directory().display(),
        port = spotwright.http_port,
    );
    let (entered, enter) = oneshot::channel();
    std::thread::spawn(move || entered.send(stdin().read_line(&mut String::new())));
    tokio::select! {
        _ = enter => {}
        _ = ctrl_c() => {}
    }
}

fn scale_up(api: &Api) {
    let general_purpose = json!([
        {"key": "kubernetes.io/arch", "operator": "In", "values": ["amd64"]},
        {"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["spot", "on-demand"]},
        {"key": "karpenter.k8s.aws/instance-category", "operator": "In", "values": ["c", "m", "r"]},
    ]);
    api.create(Api::NODE_POOLS, node_pool("default", general_purpose));
    let provisioning = json!({"maxPriceAge": "Never"});
    // Sooner than by default, so that a scale-down leads to a wave while someone watches.
    let rebalancing = json!({"enabled": true, "after": "15s"});
    let spec = json!({"nodePools": ["default"], "mode": "Provision", "provisioning": provisioning, "rebalancing": rebalancing});
    api.create(Api::SPOT_POLICIES, spot_policy("default", spec));
    api.await_provisioning();

    println!("Creating the Deployment web: 40 pods of 1 vCPU and 2 GiB.");
    api.create(Api::DEPLOYMENTS, deployment("web", 40, "1", "2Gi"));
    wait_until("every pod to bind", || api.bound_pods() == 40);
}
