//! `spotwright replay market` in both regions, for the paper's scenarios and under several assumptions.

use serde_json::Value;
use spotwright_tests::paper::{self, Scenario};
use spotwright_tests::{shared_data, spotwright};

use crate::Filter;
use crate::measure::{median, table};

const REGIONS: [&str; 2] = ["eu-west-1", "us-east-1"];
/// The last four columns of every table: Spotwright's figure against that of `price-only`.
const FIGURES: [(&str, &str); 4] = [
    ("Pods interrupted", "interruptions"),
    ("Nodes interrupted", "nodeInterruptions"),
    ("Work per dollar", "workPerDollar"),
    ("Cost", "costUsd"),
];

pub fn run(filter: &Filter) {
    let advisor = data("market/availability/spot-advisor_2025-06.json.gz");
    let ireland = paper::ireland_offers().display().to_string();
    let traces = data("market/traces");
    let mut summary = Vec::new();
    for region in REGIONS {
        let mut settings = vec![
            ("bundled bands", vec![], &["1"][..]),
            ("2025 bands", vec!["--spot-advisor", &advisor], &["1", "1.5"]),
            ("bundled bands, actually 2025's", vec!["--actual-risk", &advisor], &["1"]),
        ];
        if region == "eu-west-1" {
            let aged = vec!["--spot-advisor", &advisor, "--actual-risk", &ireland];
            settings.push(("2025 bands, actually 2026's", aged, &["1", "1.5"]));
            settings.push(("2026 offers", vec!["--market", &ireland], &["1"]));
        }
        for (setting, flags, weights) in settings {
            for &weight in weights {
                let name = format!("{region}, {setting}, weight {weight}");
                if filter.keeps(&name) {
                    let flags = [&flags[..], &["--availability-weight", weight]].concat();
                    summary.push(each_demand(&name, region, &flags));
                }
            }
        }
    }
    table("Medians of the scenarios, and their range", &columns(&["Setting", "Meet the aim"]));
    summary.iter().for_each(|row| println!("{row}"));

    table(
        "100 × 1, 2 in us-east-1",
        &[
            "Variant",
            "Strategy",
            "Cost",
            "Of it churn",
            "Launches",
            "Pods interrupted",
            "Of them recorded",
            "Work per dollar",
        ],
    );
    for (name, flags) in [
        ("variant: none", vec![]),
        ("variant: daily reviews", vec!["--review-days", "1"]),
        (
            "variant: daily reviews, launches of 1 h",
            vec!["--review-days", "1", "--launch-time", "1h"],
        ),
        ("variant: traces", vec!["--availability", &traces]),
        (
            "variant: traces, two types",
            vec!["--availability", &traces, "--include", "r5.16xlarge,r6i.16xlarge"],
        ),
    ] {
        if !filter.keeps(name) {
            continue;
        }
        let strategies = replay("us-east-1", &pods(100, 1, 2), &flags);
        for own in strategies.iter().take(if flags.is_empty() { usize::MAX } else { 2 }) {
            print!("| {name} | `{}` |", own["name"].as_str().unwrap());
            for key in [
                "costUsd",
                "churnCostUsd",
                "nodeLaunches",
                "interruptions",
                "recordedInterruptions",
                "workPerDollar",
            ] {
                print!(" {:.0} |", own[key].as_f64().unwrap());
            }
            println!();
        }
    }
}

/// Prints a row for each demand, and returns one that sums them up.
fn each_demand(name: &str, region: &str, flags: &[&str]) -> String {
    table(name, &columns(&["Pods × vCPUs, GiB"]));
    let mut rows = Vec::new();
    for Scenario { pods: count, cpu, mem } in paper::scenarios() {
        let demand = format!("{count} × {cpu}, {mem}");
        let strategies = replay(region, &pods(count, cpu, mem), flags);
        let figure = |name: &str, key: &str| {
            strategies.iter().find(|s| s["name"] == name).unwrap()[key].as_f64().unwrap()
        };
        assert_eq!(
            figure("spotwright", "unplacedPodDays"),
            figure("price-only", "unplacedPodDays")
        );
        let changes = FIGURES
            .map(|(_, key)| 100.0 * (figure("spotwright", key) / figure("price-only", key) - 1.0));
        println!("| {demand} | {} |", changes.map(|change| format!("{change:+.0}%")).join(" | "));
        rows.push(changes);
    }
    let met = rows.iter().filter(|[pods, _, work, _]| *pods <= -30.0 && *work > 0.0).count();
    let spreads = (0..FIGURES.len()).map(|at| {
        let all = || rows.iter().map(move |row| row[at]);
        let (least, most) = (all().fold(f64::NAN, f64::min), all().fold(f64::NAN, f64::max));
        format!("{:+.0}% ({least:+.0} to {most:+.0})", median(all()))
    });
    format!("| {name} | {met} of {} | {} |", rows.len(), spreads.collect::<Vec<_>>().join(" | "))
}

fn replay(region: &str, demand: &[String], flags: &[&str]) -> Vec<Value> {
    let mut command = spotwright();
    command.args([
        "replay",
        "market",
        &data(&format!("market/prices/aws_spot_daily_{region}.csv.gz")),
    ]);
    command.args([
        "--on-demand-prices",
        &data(&format!("market/prices/aws_ondemand_changes_{region}.csv")),
    ]);
    let output = command
        .args(["--region", region, "--timeout", "1m", "-o", "json"])
        .args(demand)
        .args(flags)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice::<Value>(&output.stdout).unwrap()["strategies"]
        .as_array()
        .unwrap()
        .clone()
}

fn pods(count: u32, vcpus: u64, gib: u64) -> Vec<String> {
    vec![format!("--pods={count}"), format!("--cpu={vcpus}"), format!("--memory={gib}Gi")]
}

fn columns(first: &[&'static str]) -> Vec<&'static str> {
    [first, &FIGURES.map(|(name, _)| name)].concat()
}

fn data(relative: &str) -> String {
    shared_data(relative).display().to_string()
}
