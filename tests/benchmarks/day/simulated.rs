//! The same day in the simulator of `replay cluster`.

use std::time::Duration;

use spotwright_k8s::manifests::{Options, Reader};
use spotwright_lab::simulator::{self, Demand, Sample, Scenario, simulate};
use spotwright_tests::day::{Day, LEVELS};
use spotwright_tests::paper::ireland;

use crate::run::{BOOT_SECONDS, Outcome, Strategy};

pub fn play(day: &Day, strategy: Strategy, level_time: Duration, seed: u64) -> Outcome {
    let mut reader = Reader::new(Options::for_audit());
    reader.text("the day", &day.manifests(LEVELS[0]).to_string()).expect("the manifests are valid");
    let reading = reader.finish().expect("the manifests are valid");
    let cluster = reading.dump.expect("an audit has a dump").cluster;
    let mut scenario = Scenario::new(cluster, reading.request.workloads, ireland());
    for (step, level) in (0..).zip(LEVELS) {
        for (name, replicas) in day.replicas(level) {
            let demand = scenario.demands.entry(format!("default/Deployment/{name}"));
            if let Demand::Steps(steps) = demand.or_insert(Demand::Steps(Vec::new())) {
                steps.push((level_time * step, replicas));
            }
        }
    }
    // The test cluster's pods are ready at once, and its cloud takes no node back.
    (scenario.model.node_startup, scenario.model.pod_startup) =
        (Duration::from_secs(BOOT_SECONDS), Duration::ZERO);
    (scenario.length, scenario.interrupts, scenario.seed) =
        (level_time * LEVELS.len() as u32, false, seed);
    let strategy = match strategy {
        Strategy::Defaults => simulator::Strategy::Karpenter,
        Strategy::Balanced => simulator::Strategy::KarpenterBalanced,
        Strategy::Spotwright => simulator::Strategy::Spotwright,
    };
    let outcome = simulate(&scenario, strategy, &|_| {}).expect("the day can be simulated");
    let levels = outcome.samples.chunks((level_time.as_secs() / Sample::SECONDS).max(1) as usize);
    let ends = Vec::from_iter(levels.filter_map(<[_]>::last));
    Outcome {
        bills: ends.iter().map(|end| end.hourly_cost_usd).collect(),
        pool_shares: ends.iter().map(|end| end.largest_pool_share).collect(),
        dollars: outcome.cost_usd,
        restarts: outcome.pods_restarted as usize,
        waited_seconds: outcome.pod_wait_seconds,
        over_budget: 0,
    }
}
