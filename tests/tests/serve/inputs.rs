//! Markets and requests that the tests share.

use spotwright_proto::v1::{PlanRequest, Settings, Workload};
use spotwright_tests::cluster::objects::deployment;
use spotwright_tests::{Scratch, Server};

/// A folder with `offers.csv` and `web.json`.
pub fn files() -> Scratch {
    let files = Scratch::with(&[("web.json", &manifests())]);
    set_prices(&files, 0.10, 0.11, 50);
    files
}

/// Those files, and a server on their offers.
pub fn serve_offers() -> (Scratch, Server) {
    let files = files();
    let server = Server::start(&["--market", &files.path("offers.csv")]);
    (files, server)
}

/// Each type holds one pod of [`manifests`], and m6i is 25% faster.
pub fn set_prices(files: &Scratch, m5a: f64, m6i: f64, m6i_cap: u32) {
    let offers = format!(
        "InstanceType,AZ,SpotPrice,CoreMark,T3,IF
m5a.xlarge,euw1-az1,{m5a},20000,50,3.0
m6i.xlarge,euw1-az1,{m6i},25000,{m6i_cap},3.0
"
    );
    files.write("offers.csv", offers);
}

/// Four pods of 3 vCPUs.
pub fn manifests() -> String {
    deployment("web", 4, "3", "1Gi").to_string()
}

/// [`manifests`], for the most work per dollar and with no safety rules.
pub fn small() -> PlanRequest {
    let settings = Settings {
        objective: Some("work-per-dollar".into()),
        max_pool_share: Some(1.0),
        spread_replicas: Some(false),
        ..Default::default()
    };
    let (settings, timeout_seconds) = (Some(settings), Some(600.0));
    PlanRequest { manifests: manifests(), settings, timeout_seconds, ..Default::default() }
}

/// Keeps a solver busy on the bundled market until something stops it: many solves of 300 shapes.
pub fn endless() -> PlanRequest {
    let shape = |n: i64| Workload {
        count: 30,
        cpu_millis: 100 + 37 * n,
        memory_bytes: (200 + (n * 7919) % 9000) << 20,
        ..Default::default()
    };
    PlanRequest {
        workloads: (0..300).map(shape).collect(),
        timeout_seconds: Some(600.0),
        explain: true,
        karpenter: true,
        ..Default::default()
    }
}
