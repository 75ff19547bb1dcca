//! One day on one cluster.

use std::collections::HashMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use spotwright_optimizer::label;
use spotwright_tests::cluster::objects::{daemon_sets, has_condition, name, spot_policy};
use spotwright_tests::cluster::{
    Api, Chart, ControlPlane, Karpenter, KarpenterSettings, PodLog, wait_until,
};
use spotwright_tests::day::{Day, LEVELS};
use spotwright_tests::paper::{ireland, ireland_offers};
use spotwright_tests::{Server, flag, repository};

/// About what an EC2 instance takes to join a cluster.
pub const BOOT_SECONDS: u64 = 30;
/// Between two readings of the bill.
const SAMPLE: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Strategy {
    /// Karpenter on its defaults.
    Defaults,
    /// Karpenter with spot-to-spot consolidation and the policy `Balanced`.
    Balanced,
    /// Karpenter on its defaults, and Spotwright on its own.
    Spotwright,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    /// At the end of each level, dollars an hour and the largest spot pool's share of the pods.
    pub bills: Vec<f64>,
    pub pool_shares: Vec<f64>,
    /// For every instance, from its launch to its end.
    pub dollars: f64,
    pub restarts: usize,
    pub waited_seconds: f64,
    /// Readings at which more nodes were being deleted than the NodePool's budget allows.
    pub over_budget: usize,
}

pub fn play(day: &Day, strategy: Strategy, level_time: Duration) -> Outcome {
    let cluster = ControlPlane::start_with_nodes();
    let api = cluster.api();
    api.create_all(Api::SYSTEM_DAEMON_SETS, daemon_sets());
    let mut settings = KarpenterSettings::default().booting_in(BOOT_SECONDS);
    let mut pool = day.node_pool();
    if strategy == Strategy::Balanced {
        settings.spot_to_spot = true;
        pool["spec"]["disruption"]["consolidationPolicy"] = json!("Balanced");
    }
    let karpenter = Karpenter::start(&cluster, &ireland(), settings);
    api.create(Api::NODE_POOLS, pool);
    wait_until("the NodePool", || api.holds(Api::NODE_POOLS, "default", "Ready"));
    let spotwright = (strategy == Strategy::Spotwright).then(|| start_spotwright(&cluster));
    api.create_all(Api::DISRUPTION_BUDGETS, day.disruption_budgets());

    let (pods, mut outcome) = (PodLog::start(api), Outcome::default());
    for (step, level) in LEVELS.into_iter().enumerate() {
        let (began, mut read, mut bill) = (Instant::now(), Instant::now(), 0.0);
        match step {
            0 => _ = api.create_all(Api::DEPLOYMENTS, day.deployments(level)),
            _ => day.replicas(level).for_each(|(name, replicas)| api.scale(name, replicas)),
        }
        while began.elapsed() < level_time {
            sleep(SAMPLE);
            let claims = api.list(Api::NODE_CLAIMS);
            let mut running = karpenter.launches();
            running.retain(|launch| claims.iter().any(|claim| name(claim) == launch.claim));
            bill = running.iter().map(|launch| launch.price).sum();
            let hours =
                std::mem::replace(&mut read, Instant::now()).elapsed().as_secs_f64() / 3600.0;
            outcome.dollars += bill * hours;
            outcome.over_budget += usize::from(is_over_budget(&claims));
        }
        let (share, created) = (largest_pool_share(api), pods.created());
        eprintln!("{strategy:?} {}: ${bill:.2}, share {share:.2}, {created} pods made", day.seed);
        outcome.bills.push(bill);
        outcome.pool_shares.push(share);
    }
    if let Some(replica) = spotwright {
        let log = repository().join(format!("target/day/spotwright-{}.log", day.seed));
        std::fs::write(log, replica.process.log()).expect("target/ is writable");
    }
    // The load only rises to its peak, and then only falls.
    let peak = LEVELS.map(|level| day.pods(level)).into_iter().max().unwrap_or(0);
    outcome.restarts = pods.created().saturating_sub(peak as usize);
    outcome.waited_seconds = pods.waited().as_secs_f64();
    outcome
}

/// Prices may be of any age, since the market is a recorded one.
fn start_spotwright(cluster: &ControlPlane) -> Server {
    Chart::install(cluster, &[]);
    let spec = json!({"nodePools": ["default"], "mode": "Provision", "provisioning": {"maxPriceAge": "Never"}});
    cluster.api().create(Api::SPOT_POLICIES, spot_policy("default", spec));
    let replica = cluster.serve("spotwright-0", &[&flag("market", ireland_offers())]);
    cluster.api().await_provisioning();
    replica
}

/// The default budget is a tenth of the initialized nodes, rounded up.
fn is_over_budget(claims: &[Value]) -> bool {
    let nodes = || claims.iter().filter(|claim| has_condition(claim, "Initialized", "True"));
    let deleted = nodes().filter(|claim| claim["metadata"]["deletionTimestamp"].is_string());
    deleted.count() > nodes().count().div_ceil(10)
}

fn largest_pool_share(api: &Api) -> f64 {
    let (pods, mut by_pool) = (api.list(Api::PODS), HashMap::<String, usize>::new());
    for node in api.list(Api::NODES) {
        let labels = &node["metadata"]["labels"];
        if labels[label::CAPACITY_TYPE] == "spot" {
            let pool = format!("{} {}", labels[label::INSTANCE_TYPE], labels[label::ZONE]);
            let own = pods.iter().filter(|pod| pod["spec"]["nodeName"] == name(&node));
            *by_pool.entry(pool).or_default() += own.count();
        }
    }
    by_pool.into_values().max().unwrap_or(0) as f64 / pods.len() as f64
}
