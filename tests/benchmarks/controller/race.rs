//! How often a scale-up ends with exactly the plan's nodes.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use spotwright_tests::cluster::objects::{deployment, name};
use spotwright_tests::cluster::{
    Api, ControlPlane, Karpenter, KarpenterSettings, Launch, wait_until,
};
use spotwright_tests::figures::header;
use spotwright_tests::paper;

const OUTCOMES: [&str; 5] =
    ["The plan's nodes", "Karpenter first", "Karpenter added", "Two plans", "No node needed"];
const SHAPES: [(&str, &str); 7] = [
    ("250m", "512Mi"),
    ("500m", "4Gi"),
    ("700m", "1500Mi"),
    ("1", "2Gi"),
    ("1500m", "1Gi"),
    ("2", "8Gi"),
    ("3", "4Gi"),
];

pub fn run(rounds: usize, only: Option<&str>) {
    header(&format!("Window | Pods | Scale-ups | {} | Mean time to claim", OUTCOMES.join(" | ")));
    let windows = [
        ("default", KarpenterSettings::default()),
        ("recommended", KarpenterSettings::recommended()),
    ];
    for (window, settings) in
        windows.into_iter().filter(|(name, _)| only.is_none_or(|only| only == *name))
    {
        // Nodes boot for longer than the window, so that Karpenter always replays its packing onto our claims.
        let settings = KarpenterSettings {
            boot_delay: settings.batch_idle + Duration::from_secs(3),
            ..settings
        };
        let cluster = ControlPlane::start_with_nodes();
        let karpenter = Karpenter::start(&cluster, &paper::ireland(), settings);
        let (replica, api) = (crate::provision(&cluster, None), cluster.api());

        let mut tallies: BTreeMap<&str, (Vec<&str>, Vec<f64>)> = BTreeMap::new();
        let (mut pods, mut empty) = (0, 0);
        for round in 0..rounds {
            let (kind, shapes) = if round % 2 == 0 { ("one shape", 1) } else { ("mixed", 3) };
            let (sold, seconds) = (karpenter.launches().len(), crate::claim_seconds(&replica));
            let deployments = (0..shapes).map(|n| {
                let (cpu, memory) = SHAPES[(round * 3 + n * 2) % SHAPES.len()];
                let replicas = (12 + (round * 7 + n * 5) % 30) / shapes + 2;
                pods += replicas;
                deployment(&format!("app-{round}-{n}"), replicas as u32, cpu, memory)
            });
            api.create_all(Api::DEPLOYMENTS, deployments.collect::<Vec<_>>());
            wait_until("every pod to bind", || api.bound_pods() == pods);

            let outcome = judge(&karpenter.launches()[sold..]);
            let seconds = crate::claim_seconds(&replica) - seconds;
            empty += remove_empty(api);
            eprintln!("{window} {round}: {kind}, {outcome}, {seconds:.1} s");
            let (outcomes, times) = tallies.entry(kind).or_default();
            outcomes.push(outcome);
            times.extend((seconds > 0.0).then_some(seconds));
        }
        let withdrawn = replica.metric("spotwright_node_claims_deleted_total", "duplicate");
        let sold = karpenter.launches().len();
        eprintln!("{window}: {sold} launched, {withdrawn} withdrawn by us, {empty} left empty");
        for (kind, (outcomes, times)) in tallies {
            let counts =
                OUTCOMES.map(|name| outcomes.iter().filter(|o| **o == name).count().to_string());
            let mean = times.iter().sum::<f64>() / times.len() as f64;
            let (scale_ups, counts) = (outcomes.len(), counts.join(" | "));
            println!("| {window} | {kind} | {scale_ups} | {counts} | {mean:.1} s |");
        }
    }
}

/// A claim of ours is pinned to the plan's offering, and is named `POOL-PLAN-INDEX`.
fn judge(launches: &[Launch]) -> &'static str {
    let plans: BTreeSet<_> = launches.iter().map(|launch| launch.claim.split('-').nth(1)).collect();
    match launches.first() {
        None => OUTCOMES[4],
        Some(first) if !first.is_ours() => OUTCOMES[1],
        Some(_) if !launches.iter().all(Launch::is_ours) => OUTCOMES[2],
        Some(_) if plans.len() > 1 => OUTCOMES[3],
        Some(_) => OUTCOMES[0],
    }
}

/// Deletes the claims that no pod used, as Karpenter would in time, and returns their number.
fn remove_empty(api: &Api) -> usize {
    let pods = api.list(Api::PODS);
    let mut claims = api.list(Api::NODE_CLAIMS);
    claims.retain(|claim| {
        claim["metadata"]["deletionTimestamp"].is_null()
            && pods.iter().all(|pod| pod["spec"]["nodeName"] != claim["status"]["nodeName"])
    });
    claims.iter().for_each(|claim| api.delete(Api::NODE_CLAIMS, name(claim)));
    claims.len()
}
