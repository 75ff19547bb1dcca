//! How much of the gain on CoreMark is left when the same plans are scored on other benchmarks.
//!
//! ffmpeg and Geekbench stop scaling on large machines, so each family counts as its size with four vCPUs.
//! Families that lack a measurement are taken off the market, for every strategy alike.

use std::collections::BTreeMap;

use spotwright_optimizer::{Market, Plan, Strategy, plan_with};
use spotwright_tests::figures::table;
use spotwright_tests::{csv_rows, paper, shared_data};

use crate::Filter;

const RIVALS: [Strategy; 3] = [Strategy::PriceOnly, Strategy::Cheapest, Strategy::Paper];

/// By family.
type Scores = BTreeMap<String, f64>;

pub fn run(filter: &Filter) {
    let others = [
        ("ffmpeg", scores("coremark_all_threads.csv", "ffmpeg_fps")),
        ("Geekbench, all cores", scores("sparecores_benchmarks.csv", "geekbench6_multi")),
        ("Geekbench, one core", scores("sparecores_benchmarks.csv", "geekbench6_single")),
    ];
    let columns =
        ["Market", "Rival", "CoreMark"].into_iter().chain(others.iter().map(|(name, _)| *name));
    table(
        "More work per dollar than the rival (share of the gain that survives; scenarios lost of 20)",
        &columns.collect::<Vec<_>>().join(" | "),
    );
    let mut coverage = Vec::new();
    for (name, mut market) in markets().into_iter().filter(|(name, _)| filter.keeps(name)) {
        let all = market.instance_types.len();
        market
            .instance_types
            .retain(|t| others.iter().all(|(_, scores)| scores.contains_key(&t.family)));
        coverage.push(format!(
            "{name}: {} of {all} types have every benchmark.",
            market.instance_types.len()
        ));
        let ours = plans(&market, Strategy::Spotwright);
        for rival in RIVALS {
            let theirs = plans(&market, rival);
            let gain = |value: &dyn Fn(&Plan) -> f64| {
                let logs: Vec<f64> =
                    ours.iter().zip(&theirs).map(|(a, b)| (value(a) / value(b)).ln()).collect();
                let lost = logs.iter().filter(|log| **log < -1e-9).count();
                (100.0 * (logs.iter().sum::<f64>() / logs.len() as f64).exp_m1(), lost)
            };
            let (planned, lost) = gain(&|plan| plan.totals.work_per_dollar);
            print!("| {name} | `{}` | {planned:+.1}% ({lost}) |", rival.as_str());
            for (_, scores) in &others {
                let (left, lost) = gain(&|plan| work_per_dollar(plan, &market, scores));
                // A share of next to nothing says nothing.
                let share = if planned > 2.0 {
                    format!("{:.0}%; ", 100.0 * left / planned)
                } else {
                    String::new()
                };
                print!(" {left:+.1}% ({share}{lost}) |");
            }
            println!();
        }
    }
    println!("\n{}", coverage.join("\n"));
}

/// Real prices only: the paper's offers, and the last week of each daily series with the bundled scores.
fn markets() -> Vec<(&'static str, Market)> {
    let series = |region| {
        let file = shared_data(&format!("market/prices/aws_spot_daily_{region}.csv.gz"));
        (region, spotwright_market::import(&[file], None, None).unwrap().snapshot.markets.remove(0))
    };
    vec![("Ireland's offers", paper::ireland()), series("eu-west-1"), series("us-east-1")]
}

fn plans(market: &Market, strategy: Strategy) -> Vec<Plan> {
    let plan = |scenario: paper::Scenario| {
        let plan = plan_with(market, &scenario.request(), strategy, &|| false).unwrap().plan;
        assert!(plan.unplaced.is_empty());
        plan
    };
    paper::scenarios().into_iter().map(plan).collect()
}

/// Up to a factor, since a scenario's pods are alike.
fn work_per_dollar(plan: &Plan, market: &Market, scores: &Scores) -> f64 {
    let work = plan.nodes.iter().map(|nodes| {
        let pods: u32 = nodes.pods.iter().map(|placed| placed.count).sum();
        f64::from(nodes.count * pods)
            * scores[&market.instance_type(&nodes.instance_type).unwrap().family]
    });
    work.sum::<f64>() / plan.totals.cost.0
}

fn scores(file: &str, column: &str) -> Scores {
    let path = shared_data(&format!("market/benchmarks/{file}"));
    let measured = csv_rows::<BTreeMap<String, String>>(&path).into_iter().filter_map(|row| {
        let spec = spotwright_benchmarks_data::spec(&row["instance_type"])?;
        let on_gpu = row.get("ffmpeg_cuda").is_some_and(|cuda| cuda == "True");
        let score =
            row[column].parse().ok().filter(|score| *score > 0.0 && spec.vcpus == 4 && !on_gpu)?;
        Some((spec.family().to_owned(), score))
    });
    measured.collect()
}
