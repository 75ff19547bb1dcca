//! How often a mixed scale-up with zone spread ends with exactly the plan's nodes, on Karpenter's defaults.

use std::collections::BTreeSet;

use spotwright_tests::cluster::{
    Api, ControlPlane, Karpenter, KarpenterSettings, Launch, wait_until,
};
use spotwright_tests::day::Day;
use spotwright_tests::figures::header;
use spotwright_tests::paper;

const OUTCOMES: [&str; 4] =
    ["The plan's nodes", "Karpenter first", "Karpenter added", "Several plans"];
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
        api.create_all(Api::DEPLOYMENTS, day.deployments(level));
        wait_until("every pod to bind", || api.bound_pods() == day.pods(level) as usize);
        outcomes.push(judge(&karpenter.launches()[sold..]));
        eprintln!("{round}: {} pods, {}", day.pods(level), outcomes[round]);

        api.delete_all(Api::DEPLOYMENTS);
        api.delete_all("/apis/apps/v1/namespaces/default/replicasets");
        wait_until("the pods to go", || {
            api.delete_all(Api::PODS);
            api.list(Api::PODS).is_empty()
        });
        api.delete_all(Api::NODE_CLAIMS);
        wait_until("the nodes to go", || api.list(Api::NODE_CLAIMS).is_empty());
    }
    header(&format!("Scale-ups | {} | Mean time to claim", OUTCOMES.join(" | ")));
    let counts =
        OUTCOMES.map(|name| outcomes.iter().filter(|own| **own == name).count().to_string());
    let mean = crate::claim_seconds(&replica)
        / replica.metric("spotwright_claim_latency_seconds_count", "");
    println!("| {count} | {} | {mean:.1} s |", counts.join(" | "));
}

/// A claim of ours is named `POOL-PLAN-INDEX`.
fn judge(launches: &[Launch]) -> &'static str {
    let plans: BTreeSet<_> = launches.iter().map(|launch| launch.claim.split('-').nth(1)).collect();
    match launches {
        [first, ..] if !first.is_ours() => OUTCOMES[1],
        _ if !launches.iter().all(Launch::is_ours) => OUTCOMES[2],
        _ if plans.len() > 1 => OUTCOMES[3],
        _ => OUTCOMES[0],
    }
}
