//! The CPU and memory of one process with 1,000 scalers at their defaults. Linux only.
//!
//! Every workload's rate swings, so that nearly every decision is worth a status write. No controller
//! manager runs, so the Deployments have no pods, and are only ever scaled up.

use std::fmt::Write;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;
use spotwright_tests::cluster::objects::{deployment, has_condition, predictive_scaler};
use spotwright_tests::cluster::{Api, ControlPlane, Karpenter, Prometheus, wait_for};
use spotwright_tests::figures::header;
use spotwright_tests::{Server, read_text};

const SCALERS: usize = 1000;
/// Whole intervals, so that each scaler counts alike.
const MEASURED: Duration = Duration::from_mins(2);
/// Linux reports CPU time in these, whatever the kernel's own tick.
const TICKS_PER_SECOND: f64 = 100.0;

pub fn run() {
    let (prometheus, began) = (Prometheus::scraping_every(Duration::from_secs(15)), Instant::now());
    prometheus.export_with(move || page(began.elapsed().as_secs_f64()));
    let cluster = ControlPlane::start();
    Karpenter::install_crds(&cluster);
    let (replica, api) = (crate::serve(&cluster, &prometheus), cluster.api());
    let names = || (0..SCALERS).map(|n| format!("web-{n}"));
    api.create_all(Api::DEPLOYMENTS, names().map(|name| deployment(&name, 1, "500m", "1Gi")));
    let scalers = names().map(|name| predictive_scaler(&name, json!({})));
    api.create_all(Api::PREDICTIVE_SCALERS, scalers);
    let decisions = || replica.metric("spotwright_scaler_decisions_total", "");
    wait_for("every scaler to have decided", Duration::from_mins(10), || {
        sleep(Duration::from_secs(5));
        (decisions() >= 1.5 * SCALERS as f64).then_some(())
    });

    let writes = || requests(&cluster, "predictivescalers", "status");
    let scalings = || requests(&cluster, "deployments", "scale");
    let before = (decisions(), writes(), scalings());
    let (cpu, start) = (cpu_seconds(&replica), Instant::now());
    while start.elapsed() < MEASURED {
        sleep(Duration::from_secs(30));
        replica.get("/metrics");
    }
    let cores = (cpu_seconds(&replica) - cpu) / start.elapsed().as_secs_f64();
    let counts = [decisions() - before.0, writes() - before.1, scalings() - before.2];
    let usable = api.count(Api::PREDICTIVE_SCALERS, |s| has_condition(s, "DataUsable", "True"));

    header(
        "Scalers | With usable data | Decisions | Status writes | Scalings | Errors | Cores | Peak memory",
    );
    println!(
        "| {SCALERS} | {usable} | {} | {} | {} | {} | {cores:.3} | {} MiB |",
        counts[0],
        counts[1],
        counts[2],
        replica.metric("spotwright_scaler_errors_total", ""),
        replica.process.memory_mib("VmHWM").expect("Linux reports the peak") as u64
    );
}

/// Counters whose rates swing by half over ten minutes, each at its own phase.
fn page(t: f64) -> String {
    let mut page = String::new();
    for n in 0..SCALERS {
        let requests = 100.0 * (t + 50.0 * (1.0 + (t / 100.0 + n as f64).sin()));
        let workload = r#"reporter="destination",destination_workload_namespace="default",destination_workload"#;
        let _ = writeln!(page, "istio_requests_total{{{workload}=\"web-{n}\"}} {requests}");
        let pod = format!(r#"namespace="default",container="app",pod="web-{n}-5d4f8b7c9-x7k2p""#);
        let _ = writeln!(page, "container_cpu_usage_seconds_total{{{pod}}} {}", requests / 100.0);
    }
    page
}

/// The API server's own count of patches.
fn requests(cluster: &ControlPlane, resource: &str, subresource: &str) -> f64 {
    let (resource, part) =
        (format!(",resource=\"{resource}\""), format!("subresource=\"{subresource}\""));
    cluster.metrics()("apiserver_request_total", &[&resource, &part, "PATCH"])
}

/// User and system time, of all threads.
fn cpu_seconds(replica: &Server) -> f64 {
    let stat = read_text(format!("/proc/{}/stat", replica.process.id()));
    let (_, fields) = stat.rsplit_once(')').expect("the name is in brackets");
    let ticks =
        fields.split_whitespace().skip(11).take(2).map(|n| n.parse::<f64>().expect("a number"));
    ticks.sum::<f64>() / TICKS_PER_SECOND
}
