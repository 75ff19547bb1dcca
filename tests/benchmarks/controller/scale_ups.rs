//! How often a mixed scale-up with zone spread ends with exactly the plan's nodes, on Karpenter's defaults.

use std::collections::BTreeSet;
use std::time::Instant;

use spotwright_tests::cluster::{
    Api, ControlPlane, Karpenter, KarpenterSettings, Launch, wait_until,
};
use spotwright_tests::day::Day;
use spotwright_tests::figures::header;
use spotwright_tests::paper;

/// Several plans count as parts if all were claimed before the first node came, and as late otherwise.
const OUTCOMES: [&str; 5] =
    ["The plan's nodes", "Planned in parts", "Planned late", "Karpenter first", "Karpenter added"];
/// Multiples of the day's 30 Deployments, for about 40 to 500 pods.
const LEVELS: [f64; 5] = [0.2, 0.5, 1.0, 1.8, 2.7];
/// Long enough for Karpenter to replay its packing onto our claims, and to try again after a refusal.
const BOOT_SECONDS: u64 = 15;

pub fn run(count: usize) {
    let cluster = ControlPlane::start_with_nodes();
    let settings = KarpenterSettings::default().booting_in(BOOT_SECONDS);
    let karpenter = Karpenter::start(&cluster, &paper::ireland(), settings);
    let (replica, api) = (crate::provision(&cluster, None), cluster.api());

    let mut outcomes = Vec::new();
    for round in 0..count {
        let (day, level, sold) = (
            Day::new(200 + round as u64),
            LEVELS[round % LEVELS.len()],
            karpenter.launches().len(),
        );
        let began = Instant::now();
        api.create_all(Api::DEPLOYMENTS, day.deployments(level));
        wait_until("every pod to bind", || api.bound_pods() == day.pods(level) as usize);
        outcomes.push(judge(api, &karpenter.launches()[sold..]));
        let (pods, nodes) = (day.pods(level), karpenter.launches().len() - sold);
        let took = began.elapsed();
        eprintln!("{round}: {pods} pods on {nodes} nodes in {took:.1?}, {}", outcomes[round]);

        crate::clear(api);
    }
    header(&format!("Scale-ups | {} | Mean time to claim", OUTCOMES.join(" | ")));
    let counts =
        OUTCOMES.map(|name| outcomes.iter().filter(|own| **own == name).count().to_string());
    let mean = crate::claim_seconds(&replica)
        / replica.metric("spotwright_claim_latency_seconds_count", "");
    println!("| {count} | {} | {mean:.1} s |", counts.join(" | "));
}

/// A claim of ours is named `POOL-PLAN-INDEX`.
fn judge(api: &Api, launches: &[Launch]) -> &'static str {
    let plans: BTreeSet<_> = launches.iter().map(|launch| launch.claim.split('-').nth(1)).collect();
    let created = |collection| {
        let objects = api.list(collection).into_iter();
        objects.map(|object| object["metadata"]["creationTimestamp"].to_string())
    };
    match launches {
        [first, ..] if !first.is_ours() => OUTCOMES[3],
        _ if !launches.iter().all(Launch::is_ours) => OUTCOMES[4],
        _ if plans.len() == 1 => OUTCOMES[0],
        _ if created(Api::NODE_CLAIMS).max() < created(Api::NODES).min() => OUTCOMES[1],
        _ => OUTCOMES[2],
    }
}
