//! How long pods wait for nodes under a steady rise, with nodes launched ahead and without.
//!
//! It ends by killing Spotwright while a node is unused, and timing Karpenter's removal of that node.

use std::time::{Duration, Instant};

use spotwright_tests::cluster::{
    Api, Arrival, ControlPlane, Karpenter, KarpenterSettings, Prometheus, Ramp, wait_for,
    wait_until,
};
use spotwright_tests::figures::header;
use spotwright_tests::{load_market, small_offers};

const BOOT: Duration = Duration::from_secs(30);
const INTERVAL: Duration = Duration::from_secs(3);
const SECONDS_PER_REPLICA: f64 = 25.0;
/// Beyond each side's first.
const PODS: usize = 10;

pub fn run() {
    let (prometheus, cluster) = (Prometheus::start(), ControlPlane::start_with_nodes());
    let market = load_market(&small_offers());
    let settings = KarpenterSettings { boot_delay: BOOT, ..KarpenterSettings::default() };
    let karpenter = Karpenter::start(&cluster, &market, settings);
    let (mut replica, ramp) = (crate::serve(&cluster, &prometheus), Ramp(cluster.api().clone()));
    ramp.create_policies();
    ramp.deploy();
    let sides = [Ramp::AHEAD, Ramp::PLAIN];
    let have = |pods: usize| sides.iter().all(|side| ramp.arrivals(side).len() >= pods);
    wait_until("the first pods", || have(1));

    let began = Instant::now();
    prometheus.export_with(move || Ramp::page(began.elapsed().as_secs_f64() / SECONDS_PER_REPLICA));
    ramp.scale_every(INTERVAL);
    wait_for("the rise to end", Duration::from_mins(15), || have(1 + PODS).then_some(()));
    wait_until("a node with no pod to come", || {
        let (empty, waiting) = ramp.unmatched(Ramp::AHEAD);
        empty.len() > waiting
    });
    replica.process.kill();
    let killed = Instant::now();

    header(
        "Side | Each pod's wait, s | Mean wait | Mean time from claim to pod bound | Nodes launched | By Karpenter | Replicas",
    );
    for side in sides {
        let arrivals = &ramp.arrivals(side)[1..=PODS];
        let mean =
            |of: fn(&Arrival) -> i64| arrivals.iter().map(of).sum::<i64>() as f64 / PODS as f64;
        let mut launches = karpenter.launches();
        launches.retain(|launch| launch.node_pool() == side);
        println!(
            "| {side} | {:?} | {:.1} s | {:.1} s | {} | {} | {} |",
            arrivals.iter().map(Arrival::wait).collect::<Vec<_>>(),
            mean(Arrival::wait),
            mean(|arrival| (arrival.bound - arrival.claimed).num_seconds()),
            launches.len(),
            launches.iter().filter(|l| !l.is_ours()).count(),
            ramp.0.get(Api::DEPLOYMENTS, side)["spec"]["replicas"],
        );
    }
    wait_for("Karpenter to remove the unused nodes", Duration::from_mins(10), || {
        ramp.unmatched(Ramp::AHEAD).0.is_empty().then_some(())
    });
    println!(
        "\nKarpenter had removed every unused node {} s after Spotwright was killed.",
        killed.elapsed().as_secs()
    );
}
