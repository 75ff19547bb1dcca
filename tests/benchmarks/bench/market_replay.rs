//! `spotwright replay market` in both regions, for the paper's scenarios and under several assumptions.

use serde_json::Value;
use spotwright_tests::figures::{median, table};
use spotwright_tests::paper::{self, Scenario};
use spotwright_tests::{Json, Run, shared_data, spotwright};

use crate::Filter;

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
            ("bundled bands", vec![]),
            ("2025 bands", vec!["--spot-advisor", &advisor]),
            ("bundled bands, actually 2025's", vec!["--actual-risk", &advisor]),
        ];
        if region == "eu-west-1" {
            let aged = vec!["--spot-advisor", &advisor, "--actual-risk", &ireland];
            settings.push(("2025 bands, actually 2026's", aged));
            settings.push(("2026 offers", vec!["--market", &ireland]));
        }
        for (setting, flags) in settings {
            let name = format!("{region}, {setting}");
            if filter.keeps(&name) {
                summary.push(each_demand(&name, region, &flags));
            }
        }
    }
    table(
        "Medians of the scenarios, and their range",
        &columns("Setting | 30% fewer pods interrupted | And more work per dollar"),
    );
    summary.iter().for_each(|row| println!("{row}"));

    table(
        "100 × 1, 2 in us-east-1",
        "Variant | Strategy | Cost | Of it churn | Launches | Pods interrupted | Of them recorded | Work per dollar",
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
        let strategies = replay("us-east-1", Scenario { pods: 100, cpu: 1, mem: 2 }, &flags);
        for own in strategies.iter().take(if flags.is_empty() { usize::MAX } else { 2 }) {
            print!("| {name} | `{}` |", own["name"].text());
            for key in [
                "costUsd",
                "churnCostUsd",
                "nodeLaunches",
                "interruptions",
                "recordedInterruptions",
                "workPerDollar",
            ] {
                print!(" {:.0} |", own[key].number());
            }
            println!();
        }
    }
}

/// Prints a row for each demand, and returns one that sums them up.
fn each_demand(name: &str, region: &str, flags: &[&str]) -> String {
    table(name, &columns("Pods × vCPUs, GiB"));
    let mut rows = Vec::new();
    for scenario in paper::scenarios() {
        let demand = format!("{} × {}, {}", scenario.pods, scenario.cpu, scenario.mem);
        let strategies = replay(region, scenario, flags);
        let figure = |name: &str, key: &str| {
            strategies.iter().find(|s| s["name"] == name).unwrap()[key].number()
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
    let calm = rows.iter().filter(|[pods, ..]| *pods <= -30.0);
    let (met, both) = (calm.clone().count(), calm.filter(|[_, _, work, _]| *work > 0.0).count());
    let spreads = (0..FIGURES.len()).map(|at| {
        let all = || rows.iter().map(move |row| row[at]);
        let (least, most) = (all().fold(f64::NAN, f64::min), all().fold(f64::NAN, f64::max));
        format!("{:+.0}% ({least:+.0} to {most:+.0})", median(all()))
    });
    format!(
        "| {name} | {met} of {} | {both} | {} |",
        rows.len(),
        spreads.collect::<Vec<_>>().join(" | ")
    )
}

fn replay(region: &str, scenario: Scenario, flags: &[&str]) -> Vec<Value> {
    let spot = data(&format!("market/prices/aws_spot_daily_{region}.csv.gz"));
    let on_demand = data(&format!("market/prices/aws_ondemand_changes_{region}.csv"));
    let mut command = spotwright();
    command.args(["replay", "market", &spot, "--on-demand-prices", &on_demand, "--region", region]);
    command.words("--timeout 1m -o json").args(scenario.flags()).args(flags);
    command.json()["strategies"].items().to_vec()
}

fn columns(first: &str) -> String {
    format!("{first} | {}", FIGURES.map(|(name, _)| name).join(" | "))
}

fn data(relative: &str) -> String {
    shared_data(relative).display().to_string()
}
