//! Whole clusters with scheduling rules, running nodes and commitments, on Ireland's offers.

use std::fs;
use std::ops::Range;
use std::time::Instant;

use spotwright_optimizer::*;
use spotwright_tests::clusters::{Setting, draw};
use spotwright_tests::figures::{median, table};
use spotwright_tests::shapes::chosen_seeds;

use crate::suite::markets;
use crate::{Filter, bytedance};

/// The search was tuned on seeds below 100.
const SEEDS: Range<u64> = 101..103;
const OBJECTIVES: [Objective; 2] = [Objective::Auto, Objective::Cost];

/// A plan, and the seconds that it took.
fn timed(market: &Market, request: &Request, timeout: f64) -> (Plan, f64) {
    let started = Instant::now();
    let plan = plan(market, request, &|| started.elapsed().as_secs_f64() > timeout).unwrap();
    assert_eq!(plan.unplaced, []);
    (plan, started.elapsed().as_secs_f64())
}

fn with_objective(request: &Request, objective: Objective) -> Request {
    let mut request = request.clone();
    request.policy.objective = objective;
    request
}

fn most(figures: impl IntoIterator<Item = f64>) -> f64 {
    figures.into_iter().fold(f64::NAN, f64::max)
}

pub fn run(filter: &Filter) {
    let ([_, ireland], seeds) = (markets(), chosen_seeds().unwrap_or(SEEDS));
    gaps(&ireland.market, seeds.clone(), filter);
    if filter.keeps("bytedance") {
        real_cluster(&ireland.market);
    }
    if filter.keeps("overrun") {
        overruns(&ireland.market, seeds.start);
    }
    if filter.keeps("harder") {
        harder(&ireland.market, seeds);
    }
}

fn gaps(market: &Market, seeds: Range<u64>, filter: &Filter) {
    table(
        "Gaps, over both objectives and all seeds",
        "Workloads | Setting | Timeout s | Most pods | Most running nodes | Gap: median | Worst | Each | Longest s | Peak MiB so far",
    );
    for (workloads, timeout) in [(100, 5.0), (300, 5.0), (1_000, 5.0), (10_000, 10.0)] {
        for setting in Setting::ALL
            .into_iter()
            .filter(|s| filter.keeps(&format!("gaps {workloads}w {}", s.name())))
        {
            let (mut gaps, mut times, mut pods, mut nodes) = (Vec::new(), Vec::new(), 0, 0);
            for request in seeds.clone().map(|seed| draw(market, workloads, setting, seed)) {
                for objective in OBJECTIVES {
                    let (plan, seconds) =
                        timed(market, &with_objective(&request, objective), timeout);
                    gaps.push(100.0 * plan.gap);
                    times.push(seconds);
                }
                let running = request.running_nodes.iter().flat_map(|node| &node.pods);
                pods = pods.max(Workload::total(running.chain(&request.workloads)));
                nodes = nodes.max(request.running_nodes.len());
            }
            println!(
                "| {workloads} | {} | {timeout} | {pods} | {nodes} | {:.1}% | {:.1}% | {gaps:.1?} | {:.2} | {} |",
                setting.name(),
                median(gaps.clone()),
                most(gaps.clone()),
                most(times),
                peak_mib(),
            );
        }
    }
}

/// Of this process, its requests included.
fn peak_mib() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() / 1024
}

fn real_cluster(market: &Market) {
    table(
        "ByteDance's cluster, in 5 s",
        "Start | Today $/h | Planned $/h | Deleted | Launched | Gap | Seconds",
    );
    for (name, request) in
        ["No nodes", "Its own machines"].into_iter().zip(bytedance::requests(market))
    {
        let mut pinned = request.clone();
        pinned.running_nodes.iter_mut().for_each(|node| node.movable = false);
        let (today, (plan, seconds)) =
            (timed(market, &pinned, 0.0).0.running_cost.0, timed(market, &request, 5.0));
        let (paid, deleted) = (plan.running_cost.0 + plan.totals.bill().0, plan.delete.len());
        println!(
            "| {name} | {today:.2} | {paid:.2} | {deleted} | {} | {:.1}% | {seconds:.2} |",
            plan.totals.nodes,
            100.0 * plan.gap
        );
    }
}

fn overruns(market: &Market, seed: u64) {
    const TIMEOUTS: [f64; 4] = [0.0, 0.5, 1.0, 2.0];
    table(
        "Seconds from the call to stop to the plan, in the worst setting",
        "Workloads | At once | After 0.5 s | 1 s | 2 s",
    );
    for workloads in [300, 1_000, 10_000] {
        let requests = Setting::ALL.map(|setting| draw(market, workloads, setting, seed));
        let late = TIMEOUTS.map(|timeout| {
            most(requests.iter().map(|request| timed(market, request, timeout).1 - timeout))
        });
        println!(
            "| {workloads} | {} |",
            late.map(|seconds| format!("{:.2}", seconds.max(0.0))).join(" | ")
        );
    }
}

/// Each change can only raise the bill, so a fall shows how far from the optimum the cheapest plan was.
fn harder(market: &Market, seeds: Range<u64>) {
    table(
        "The bill against that of `--objective cost`, for 300 workloads in 5 s",
        "Seed | Half the offers | One more rule | Timeout 1 s | `work-per-dollar` | `auto`, none elastic | A commitment of half the on-demand spend",
    );
    for seed in seeds {
        let mut request =
            with_objective(&draw(market, 300, Setting::Committed, seed), Objective::Cost);
        let mut commitment = request.policy.commitments.remove(0);
        request.workloads.iter_mut().for_each(|workload| workload.elastic = None);
        let cheapest = timed(market, &request, 5.0).0;

        let (mut fewer, mut stricter, mut committed) =
            (market.clone(), request.clone(), request.clone());
        fewer.instance_types = fewer.instance_types.into_iter().step_by(2).collect();
        stricter
            .workloads
            .iter_mut()
            .step_by(100)
            .for_each(|workload| workload.pod.hardware.max_interruption = Some(0.1));
        let on_demand =
            cheapest.nodes.iter().filter(|group| group.capacity_type == CapacityType::OnDemand);
        let listed: f64 = on_demand.map(|group| group.price.0 * f64::from(group.count)).sum();
        commitment.covers =
            Coverage::Spend(UsdPerHour(commitment.rate.applied_to(UsdPerHour(listed)).0 / 2.0));
        committed.policy.commitments.push(commitment);
        let plans = [
            timed(&fewer, &request, 5.0),
            timed(market, &stricter, 5.0),
            timed(market, &request, 1.0),
            timed(market, &with_objective(&request, Objective::WorkPerDollar), 5.0),
            timed(market, &with_objective(&request, Objective::Auto), 5.0),
            timed(market, &committed, 5.0),
        ];
        let change = |(plan, _): (Plan, f64)| {
            format!("{:+.1}%", 100.0 * (plan.totals.bill().0 / cheapest.totals.bill().0 - 1.0))
        };
        println!("| {seed} | {} |", plans.map(change).join(" | "));
    }
}
