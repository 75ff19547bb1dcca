//! The time from a kill in a hold to Karpenter's first NodeClaim, on Karpenter's defaults.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;
use spotwright_tests::cluster::objects::deployment;
use spotwright_tests::cluster::{Api, ControlPlane, Karpenter, KarpenterSettings, wait_until};
use spotwright_tests::figures::header;
use spotwright_tests::{flag, paper};

/// Seconds from Karpenter's first refusal to the kill. They span the 10 s after which it tries again.
const DELAYS: [u64; 6] = [0, 2, 4, 6, 8, 10];

pub fn run() {
    let cluster = ControlPlane::start_with_nodes();
    let karpenter = Karpenter::start(&cluster, &paper::ireland(), KarpenterSettings::default());
    let (mut replica, api) = (crate::provision(&cluster, None), cluster.api());
    // A batch that stays open keeps the hold up until the kill.
    let window = json!({"batchIdle": "30s", "batchMax": "30s"});
    api.patch(Api::SPOT_POLICIES, "default", json!({"spec": {"provisioning": window}}));
    let refusals = || karpenter.process.log().matches("Spotwright is planning").count();

    header("Killed after the first refusal | Kill to Karpenter's first NodeClaim");
    for delay in DELAYS.map(Duration::from_secs) {
        replica.process.kill();
        replica = cluster.serve("spotwright-0", &[&flag("market", paper::ireland_offers())]);
        wait_until("a leader", || replica.leads());
        // For its first lists and its first round.
        sleep(Duration::from_secs(3));
        let earlier = refusals();
        api.create(Api::DEPLOYMENTS, deployment("web", 2, "3", "1Gi"));
        wait_until("a refusal", || refusals() > earlier);
        sleep(delay);
        assert!(api.list(Api::NODE_CLAIMS).is_empty(), "the hold has ended before the kill");
        replica.process.kill();
        let killed = Instant::now();
        wait_until("a claim", || !api.list(Api::NODE_CLAIMS).is_empty());
        println!("| {} s | {:.1} s |", delay.as_secs(), killed.elapsed().as_secs_f64());
        wait_until("the pods to bind", || api.bound_pods() == 2);
        crate::clear(api);
    }
}
