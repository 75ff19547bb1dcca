//! The model of Karpenter against real Karpenter, on seeded batches of mixed pods in Ireland's offers, with their caps.
//!
//! Usage: `karpenter_model [FIRST_SEED [SEEDS]]`. The cloud is simulated; the control plane and Karpenter are real.

use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};
use spotwright_k8s::manifests::{Options, Reader};
use spotwright_optimizer::{Comparison, Market, Strategy, label, plan_with};
use spotwright_tests::cluster::objects::{
    daemon_sets, deployment, has_condition, is_bound, node_pool, requirement,
};
use spotwright_tests::cluster::{Api, ControlPlane, Karpenter, KarpenterSettings, wait_for};
use spotwright_tests::paper;

const TOLERANCE: f64 = 0.1;
/// Long enough for a Karpenter that has just started to see the whole batch.
const WINDOW: Duration = Duration::from_secs(3);

fn main() {
    let number =
        |at, default| std::env::args().nth(at).map_or(default, |n| n.parse().expect("a number"));
    let (first, seeds) = (number(1, 101), number(2, 20));
    let market = paper::ireland();
    println!(
        "| Seed | Running nodes | Waiting pods | Karpenter, $/h | Model, $/h | Error | Model's range | Gain shown |"
    );
    println!("|--:|--:|--:|--:|--:|--:|--:|---|");
    let (mut near, mut shown, mut shown_near) = (0, 0, 0);
    for seed in first..first + seeds {
        let Outcome { running, paid, model } = run(&market, seed);
        let (cost, reliable) = (model.plan.totals.cost.0, model.is_reliable());
        let error = cost / paid - 1.0;
        let range =
            model.cost_range.map(|[least, most]| format!("{:.2} to {:.2}", least.0, most.0));
        println!(
            "| {seed} | {running} | {} | {paid:.2} | {cost:.2} | {:+.1}% | {} | {} |",
            model.plan.demand.pods,
            100.0 * error,
            range.unwrap_or_default(),
            if reliable { "yes" } else { "no" }
        );
        near += u32::from(error.abs() <= TOLERANCE);
        shown += u32::from(reliable);
        shown_near += u32::from(reliable && error.abs() <= TOLERANCE);
    }
    println!(
        "\nWithin 10% on {near} of {seeds}. A gain is shown on {shown}, of which {shown_near} are within 10%."
    );
}

struct Outcome {
    running: usize,
    paid: f64,
    model: Comparison,
}

fn run(market: &Market, seed: u64) -> Outcome {
    let (mut rng, cluster) = (Rng::with_seed(seed), ControlPlane::start_with_nodes());
    let api = cluster.api();
    let settings = || KarpenterSettings {
        batch_idle: WINDOW,
        batch_max: 10 * WINDOW,
        ..KarpenterSettings::default()
    };
    let karpenter = Karpenter::start(&cluster, market, settings());
    api.create_all(Api::SYSTEM_DAEMON_SETS, daemon_sets());
    api.create(Api::NODE_POOLS, pool(&mut rng));
    let mut pods = 0;
    // A third of the batches start from an empty cluster.
    if !seed.is_multiple_of(3) {
        pods += create(api, &workloads("old", 3..=5, &mut rng));
        await_pods(api, pods, is_bound);
        wait_for("the nodes to be initialized", Duration::from_mins(5), || {
            api.all_hold(Api::NODE_CLAIMS, "Initialized").then_some(())
        });
    }

    // Stopped, so that the model and Karpenter see the same waiting pods.
    drop(karpenter);
    pods += create(api, &workloads("new", 5..=12, &mut rng));
    await_pods(api, pods, |pod| is_bound(pod) || has_condition(pod, "PodScheduled", "False"));
    let mut reader = Reader::new(Options::default());
    let lists = [
        ("Pod", "/api/v1/pods"),
        ("Node", Api::NODES),
        ("DaemonSet", Api::SYSTEM_DAEMON_SETS),
        ("NodePool", Api::NODE_POOLS),
    ];
    for (kind, collection) in lists {
        let list = json!({"kind": format!("{kind}List"), "items": api.list(collection)});
        reader.object(kind, &list).expect("the cluster reads");
    }
    let request = reader.finish().expect("the cluster reads").request;
    let model = plan_with(market, &request, Strategy::KarpenterModel, &|| false).expect("it plans");

    let karpenter = Karpenter::start(&cluster, market, settings());
    await_pods(api, pods, is_bound);
    let paid = karpenter.launches().iter().map(|launch| launch.price).sum();
    Outcome { running: request.running_nodes.len(), paid, model }
}

/// Spot with on-demand behind it, or spot alone; current c, m and r types up to some size, or every type.
fn pool(rng: &mut Rng) -> Value {
    let capacity: &[&str] = if rng.u8(..4) == 0 { &["spot"] } else { &["spot", "on-demand"] };
    let mut rules = vec![
        requirement(label::CAPACITY_TYPE, "In", capacity),
        requirement(label::ARCH, "In", &["amd64"]),
    ];
    if let Some(vcpus) =
        rng.choice([Some("17"), Some("33"), Some("65"), Some("200"), None]).flatten()
    {
        rules.push(requirement("karpenter.k8s.aws/instance-category", "In", &["c", "m", "r"]));
        rules.push(requirement("karpenter.k8s.aws/instance-generation", "Gt", &["2"]));
        rules.push(requirement("karpenter.k8s.aws/instance-cpu", "Lt", &[vcpus]));
    }
    let mut pool = node_pool("default", rules.into());
    pool["spec"]["disruption"]["consolidateAfter"] = json!("Never");
    pool
}

/// Deployments of which 60% spread over zones, and 25% keep one pod to a host.
fn workloads(prefix: &str, count: std::ops::RangeInclusive<u32>, rng: &mut Rng) -> Vec<Value> {
    let count = rng.u32(count);
    let workload = |number| {
        let name = format!("{prefix}-{number}");
        let millis =
            rng.choice([100, 250, 500, 500, 1000, 1000, 1500, 2000, 4000]).expect("there are some");
        let mib = millis * rng.choice([1, 2, 2, 4, 4, 8]).expect("there are some");
        let apart = rng.u8(..100) < 25;
        let replicas = if apart { rng.u32(2..=8) } else { rng.u32(3..=40) };
        let mut workload = deployment(&name, replicas, &format!("{millis}m"), &format!("{mib}Mi"));
        let (pod, own) =
            (&mut workload["spec"]["template"]["spec"], json!({"matchLabels": {"app": name}}));
        if rng.u8(..100) < 60 {
            pod["topologySpreadConstraints"] = json!([
                {"topologyKey": label::ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": own},
            ]);
        }
        if apart {
            let terms = json!([{"topologyKey": label::HOSTNAME, "labelSelector": own}]);
            pod["affinity"] = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}});
        }
        workload
    };
    (0..count).map(workload).collect()
}

/// Returns the number of pods.
fn create(api: &Api, workloads: &[Value]) -> usize {
    api.create_all(Api::DEPLOYMENTS, workloads.to_vec());
    workloads.iter().filter_map(|workload| workload["spec"]["replicas"].as_u64()).sum::<u64>()
        as usize
}

fn await_pods(api: &Api, count: usize, is_ready: impl Fn(&Value) -> bool) {
    wait_for("the pods", Duration::from_mins(10), || {
        (api.count(Api::PODS, &is_ready) == count).then_some(())
    });
}
