//! 64 gRPC clients ask for small plans, first alone and then beside a large plan.
//!
//! ```sh
//! cargo build --release -p spotwright
//! SPOTWRIGHT_BINARY=target/release/spotwright cargo run -p spotwright-tests --example grpc_load
//! ```
//!
//! A small reply is wrong unless it equals what a local `spotwright plan` prints. A large one may
//! be cut by its timeout, so it is wrong unless it places every pod once, within allocatable.
//! The exit code is 1 when a reply is wrong or refused.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use clap::Parser;
use futures::future::join_all;
use spotwright_proto::v1::{PlanRequest, PlanResponse, Workload};
use spotwright_tests::{Run, Server, spotwright};

const CLIENTS: usize = 64;
/// Long enough that a small plan is never cut short, and so has one right answer.
const SMALL_TIMEOUT_SECONDS: f64 = 60.0;

#[derive(Parser)]
struct Args {
    /// Calls that each client makes in each phase
    #[arg(long, default_value_t = 50)]
    calls: usize,
    /// Plan on this market, not the bundled one
    #[arg(long)]
    market: Option<String>,
}

struct Case {
    request: PlanRequest,
    answer: PlanResponse,
}

#[derive(Default)]
struct Phase {
    seconds: Vec<f64>,
    wrong: usize,
    refused: usize,
}

impl Phase {
    fn add(&mut self, started: Instant, right: Option<bool>) {
        self.seconds.push(started.elapsed().as_secs_f64());
        self.wrong += usize::from(right == Some(false));
        self.refused += usize::from(right.is_none());
    }

    fn milliseconds(&self, quantile: f64) -> f64 {
        let mut sorted = self.seconds.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[((sorted.len() - 1) as f64 * quantile) as usize] * 1000.0
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let args = Args::parse();
    let market: Vec<_> = args.market.iter().flat_map(|file| ["--market", file]).collect();
    let cases: Vec<_> = (0..CLIENTS).map(|n| small_case(n, &market)).collect();
    let server = Server::start(&market);
    let idle = server.process.memory_mib("VmRSS");

    let alone = small_plans(&server, &cases, args.calls).await;
    let done = AtomicBool::new(false);
    let (large, beside) = tokio::join!(large_plans(&server, &done), async {
        let phase = small_plans(&server, &cases, args.calls).await;
        done.store(true, Ordering::Relaxed);
        phase
    });

    println!("| Calls | Number | Median ms | 99th percentile ms | Wrong | Refused |");
    println!("|---|--:|--:|--:|--:|--:|");
    let phases = [("Small, alone", &alone), ("Small, beside large", &beside), ("Large", &large)];
    for (name, phase) in phases {
        let (median, tail) = (phase.milliseconds(0.5), phase.milliseconds(0.99));
        let Phase { seconds, wrong, refused } = phase;
        println!("| {name} | {} | {median:.1} | {tail:.1} | {wrong} | {refused} |", seconds.len());
    }
    let slowdown = |quantile| beside.milliseconds(quantile) / alone.milliseconds(quantile);
    println!(
        "\nBeside the large plan: median x{:.2}, 99th percentile x{:.2}",
        slowdown(0.5),
        slowdown(0.99)
    );
    if let (Some(idle), Some(peak)) = (idle, server.process.memory_mib("VmHWM")) {
        println!("Resident memory: {idle:.0} MiB idle, {peak:.0} MiB at the peak");
    }
    ExitCode::from(u8::from(phases.iter().any(|(_, phase)| phase.wrong + phase.refused > 0)))
}

/// A different question for each client, so that a reply sent to another client shows.
fn small_case(n: usize, market: &[&str]) -> Case {
    let workload = Workload {
        name: "pods".into(),
        count: 5 + 3 * n as i32,
        cpu_millis: 250 << (n % 4),
        memory_bytes: 512 << 20 << (n % 3),
        ..Default::default()
    };
    let flags = format!(
        "plan --pods={} --cpu={}m --memory={} --timeout={SMALL_TIMEOUT_SECONDS} -ojson",
        workload.count, workload.cpu_millis, workload.memory_bytes
    );
    let local = spotwright().words(&flags).args(market).succeeds();
    let request = PlanRequest {
        workloads: vec![workload],
        timeout_seconds: Some(SMALL_TIMEOUT_SECONDS),
        ..Default::default()
    };
    Case { request, answer: timeless(serde_json::from_str(&local).expect("a plan")) }
}

fn timeless(plan: PlanResponse) -> PlanResponse {
    PlanResponse { solve_seconds: 0.0, ..plan }
}

async fn small_plans(server: &Server, cases: &[Case], calls: usize) -> Phase {
    let phase = std::cell::RefCell::new(Phase::default());
    let client = async |case: &Case| {
        let mut client = server.client().await;
        for _ in 0..calls.max(1) {
            let started = Instant::now();
            let reply = client.plan(case.request.clone()).await.ok();
            let right = reply.map(|reply| timeless(reply.into_inner()) == case.answer);
            phase.borrow_mut().add(started, right);
        }
    };
    join_all(cases.iter().map(client)).await;
    phase.into_inner()
}

/// Keeps one plan of 10,000 pods in 100 shapes under way until `done`.
async fn large_plans(server: &Server, done: &AtomicBool) -> Phase {
    let mut random = fastrand::Rng::with_seed(1);
    let shape = |n| Workload {
        name: format!("shape-{n}"),
        count: 100,
        cpu_millis: random.i64(100..8000),
        memory_bytes: random.i64(128..32_000) << 20,
        ..Default::default()
    };
    let request = PlanRequest {
        workloads: (0..100).map(shape).collect(),
        timeout_seconds: Some(10.0),
        ..Default::default()
    };
    let (mut client, mut phase) = (server.client().await, Phase::default());
    while !done.load(Ordering::Relaxed) {
        let started = Instant::now();
        let reply = client.plan(request.clone()).await.ok();
        phase.add(started, reply.map(|reply| holds_every_pod(&request, reply.get_ref())));
    }
    phase
}

fn holds_every_pod(request: &PlanRequest, plan: &PlanResponse) -> bool {
    let by_id =
        request.workloads.iter().map(|w| (format!("default/Workload/{}", w.name), w.clone()));
    let mut left: BTreeMap<_, _> = by_id.collect();
    for node in &plan.nodes {
        let (mut cpu, mut memory) = (0, 0);
        for placed in &node.pods {
            let Some(workload) = left.get_mut(&placed.workload) else { return false };
            workload.count -= (placed.count * node.count) as i32;
            cpu += workload.cpu_millis as u64 * u64::from(placed.count);
            memory += workload.memory_bytes as u64 * u64::from(placed.count);
        }
        let room = node.allocatable.unwrap_or_default();
        if cpu > room.cpu_millis || memory > room.memory_bytes {
            return false;
        }
    }
    left.values().all(|workload| workload.count == 0)
}
