//! A simulated week on an offers file for Ireland, with the real collector, SDK and solver on a made-up clock.
//!
//! Every three hours some of the paper's 20 scenarios are planned and the collector has a few
//! rounds. Every 15 hours it is restarted from its files. After days 1, 3 and 7 all scenarios are planned
//! and launched against the true caps: pods on nodes that a pool cannot supply go on-demand.
//! Prices and true caps hold still all week, as the data is of one day.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use chrono::{TimeDelta, Utc};
use spotwright_market::live::{
    Access, Collector, Endpoints, LedgerFile, Pace, RecentPlans, Region, Scoring, Source, Upstream,
};
use spotwright_optimizer::{CapacityType, Market, Plan, Request};
use spotwright_tests::aws::{FakeAws, Quota, Stock, aim_at};
use spotwright_tests::paper::{Scenario, ireland_offers, scenarios};
use spotwright_tests::{Run, made_up_offers};

const BUDGET: u32 = 28;
/// In Ireland the best pools happen to be deep. Moving each cap this many rows on undoes that.
const SHIFT: usize = 800;
const CHILD: &str = "SPOTWRIGHT_TEST_LISTENER_ON_STDIN";

#[test]
#[ignore = "needs ../shared/data"]
fn a_week_on_ireland_s_caps_stays_within_the_quota() {
    let Some(week) = simulate(&ireland_offers(), Quota::New(28), 0) else { return };
    assert_eq!(week.refusals, 0);
    assert!(week.last.work_per_dollar > 0.97 && week.last.supplied > 0.97);
}

#[test]
#[ignore = "needs ../shared/data"]
fn a_week_finds_the_caps_when_the_best_pools_are_not_the_deepest() {
    let Some(week) = simulate(&ireland_offers(), Quota::New(28), SHIFT) else { return };
    assert_eq!(week.refusals, 0);
    assert!(week.last.work_per_dollar > 0.9 && week.last.supplied > 0.9);
}

#[test]
fn a_week_still_learns_if_repeats_count_against_the_quota() {
    let Some(week) = simulate(&made_up_offers(), Quota::Distinct(28), SHIFT) else { return };
    assert!(week.refusals <= 7 * 8, "a refusal must pause spending");
}

struct Week {
    refusals: usize,
    last: Means,
}

/// Over the scenarios.
struct Means {
    /// Risk-discounted work per dollar as launched, over that of the plan that knows every score.
    work_per_dollar: f64,
    /// Share of the pods whose planned nodes can be had.
    supplied: f64,
}

/// The SDK takes its endpoint from the environment, so the test runs again in a child that has it.
/// Only the child gets the result.
fn simulate(offers: &Path, quota: Quota, shift: usize) -> Option<Week> {
    let (mut stock, scenarios) = (Stock::read(offers, ""), scenarios());
    let scenarios: Vec<_> = scenarios.into_iter().map(Scenario::request).collect();
    let caps: Vec<_> = stock.offers.iter().map(|offer| offer.t3).collect();
    stock.offers.iter_mut().zip(caps.iter().cycle().skip(shift)).for_each(|(o, cap)| o.t3 = *cap);
    if std::env::var_os(CHILD).is_some() {
        let listener = std::io::stdin().as_fd().try_clone_to_owned().unwrap();
        let aws = Arc::new(FakeAws::start(Some(listener.into()), stock));
        aws.account().quota = quota;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        return Some(runtime.block_on(week(&aws, &scenarios)));
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut child = Command::new(std::env::current_exe().unwrap());
    aim_at(child.env_clear(), &format!("http://{}", listener.local_addr().unwrap()));
    child.words("--include-ignored --exact --nocapture").env(CHILD, "1");
    child.arg(std::thread::current().name().unwrap());
    let printed = child.stdin(OwnedFd::from(listener)).succeeds();
    assert!(printed.contains("day 7"), "{printed}");
    println!("{printed}");
    None
}

async fn week(aws: &Arc<FakeAws>, scenarios: &[Request]) -> Week {
    let (folder, start) = (tempfile::tempdir().unwrap(), Utc::now());
    let stock = aws.account().stock.clone();
    let (mut collector, mut plans) = restart(aws, folder.path(), None).await;
    let mut market = collector.market(Stock::REGION).unwrap();
    let with_caps = |cap: &dyn Fn(&str, &str) -> Option<u32>| {
        let mut market = market.clone();
        for t in &mut market.instance_types {
            let pools = t.offerings.iter_mut().filter(|o| o.capacity_type == CapacityType::Spot);
            pools.for_each(|pool| pool.cap = cap(&t.name, &pool.zone.0));
        }
        market
    };
    let (blind, truth) = (with_caps(&|_, _| None), with_caps(&|t, z| Some(stock.offer(t, z)?.t3)));
    let best: Vec<_> = scenarios.iter().map(|s| launch(&plan(&truth, s), s, &truth).0).collect();
    let report = |when: &str, market: &Market| {
        let mut sum = Means { work_per_dollar: 0.0, supplied: 0.0 };
        for (scenario, best) in scenarios.iter().zip(&best) {
            let (work_per_dollar, supplied) = launch(&plan(market, scenario), scenario, &truth);
            sum.work_per_dollar += work_per_dollar / best / scenarios.len() as f64;
            sum.supplied += supplied / scenarios.len() as f64;
        }
        let (work, supplied) = (100.0 * sum.work_per_dollar, 100.0 * sum.supplied);
        println!(
            "{when:9}  {work:5.1}% of the work per dollar with every score, {supplied:5.1}% of pods supplied"
        );
        sum
    };
    println!("Simulation, {:?}, budget {BUDGET}", aws.account().quota);
    let none = report("no scores", &blind);

    let (mut turns, mut last) = (scenarios.iter().cycle().step_by(7), None);
    for hour in (3..=7 * 24).step_by(3) {
        aws.account().time = Some(start + TimeDelta::hours(hour));
        if hour % 15 == 0 {
            (collector, plans) = restart(aws, folder.path(), Some(market.clone())).await;
        }
        for scenario in turns.by_ref().take(2) {
            let now = aws.account().now();
            plans.record_beside(Stock::REGION, &plan(&market, scenario), &[], now);
            assert!(collector.score(&|_| ()).await);
            market = collector.market(Stock::REGION).unwrap();
        }
        if [24, 3 * 24, 7 * 24].contains(&hour) {
            last = Some(report(&format!("day {}", hour / 24), &market));
        }
    }
    let (account, last) = (aws.account(), last.unwrap());
    let (asked, busiest) = (account.new_configurations.len(), account.busiest_day());
    println!(
        "{asked} new configurations, at most {busiest} in 24 hours; {} refused",
        account.refusals
    );
    assert!(busiest <= BUDGET as usize);
    assert!(last.work_per_dollar > none.work_per_dollar);
    Week { refusals: account.refusals, last }
}

/// A new collector that knows only the ledger's file and the last good market.
async fn restart(
    aws: &Arc<FakeAws>,
    folder: &Path,
    last_good: Option<Market>,
) -> (Collector, RecentPlans) {
    let plans = RecentPlans::default();
    let store = Arc::new(LedgerFile::in_folder(folder));
    let scoring = Scoring { budget: BUDGET, pace: Pace::Spread, store, plans: plans.clone() };
    let timeout = Duration::from_mins(2);
    let endpoints = Endpoints {
        mirror: None,
        spot_advisor_url: Some(aws.spot_advisor_url()),
        spotlake_url: None,
        timeout,
    };
    let (first, server) = (last_good.is_none(), aws.clone());
    let regions = vec![Region::new(Stock::REGION, last_good)];
    let sdk = Upstream::new(Stock::REGION, endpoints, Access::Account).unwrap();
    let collector = Collector::new(sdk, regions, scoring, move || server.account().now());
    if first {
        collector.round(&|attempt| assert_eq!(*attempt.outcome, Ok(()))).await;
    } else {
        // The other sources are slow to parse, and say nothing new.
        for source in [Source::Zones, Source::SpotPrices] {
            assert!(collector.read(Stock::REGION, source, &|_| ()).await);
        }
    }
    (collector, plans)
}

fn plan(market: &Market, request: &Request) -> Plan {
    spotwright_optimizer::plan(market, request, &|| false).unwrap()
}

/// The work per dollar and the share of pods supplied, when `planned` meets the true caps.
fn launch(planned: &Plan, request: &Request, truth: &Market) -> (f64, f64) {
    let workload = &request.workloads[0];
    let (mut work, mut cost, mut short) = (0.0, 0.0, 0);
    let mut left = BTreeMap::new();
    for group in &planned.nodes {
        let sold = &truth.instance_type(&group.instance_type).unwrap().offerings;
        let offering =
            sold.iter().find(|o| o.zone == group.zone && o.capacity_type == group.capacity_type);
        let key = (&group.instance_type, &group.zone, group.capacity_type);
        let left = left.entry(key).or_insert(offering.unwrap().cap.unwrap_or(u32::MAX));
        let (launched, pods) = (group.count.min(*left), group.pods[0].count);
        *left -= launched;
        short += (group.count - launched) * pods;
        let vcpus = f64::from(launched * pods) * workload.pod.requests.cpu.vcpus();
        work += vcpus * group.cpu_score * (1.0 - group.risk);
        cost += f64::from(launched) * group.price.0;
    }
    if short > 0 {
        let mut rest = request.clone();
        (rest.workloads[0].count, rest.policy.capacity_types) =
            (short, vec![CapacityType::OnDemand]);
        let fallback = plan(truth, &rest).totals;
        (work, cost) = (work + fallback.work, cost + fallback.cost.0);
    }
    (work / cost, 1.0 - f64::from(short) / f64::from(workload.count))
}
