//! Our plans against the model of Karpenter's choice. Like the model, ours keep no safety rule here.

use std::time::Instant;

use spotwright_optimizer::{Objective, Plan, Strategy, plan, plan_with};
use spotwright_tests::figures::{median, table};
use spotwright_tests::shapes::real_manifests;

use crate::Filter;
use crate::suite::{markets, traces};

pub fn run(filter: &Filter) {
    for (title, suite) in [("real manifests", real_manifests()), ("traces", traces())] {
        table(
            &format!("Margins over a model of Karpenter: {title}"),
            "Workload and market | Model's $/h | `--objective cost` saves | Default's objective is higher by | Note",
        );
        let (mut savings, mut gains) = (Vec::new(), Vec::new());
        for market in markets() {
            for (workload, request) in &suite {
                let name = format!("{workload} {}", market.name);
                if !filter.keeps(&name) {
                    continue;
                }
                let (market, mut request) = (&market.market, request.clone());
                request.policy.drop_safety_rules();
                let request = &request;
                let modelled =
                    plan_with(market, request, Strategy::KarpenterModel, &|| false).unwrap();
                let (model, mut on_cost) = (modelled.plan, request.clone());
                on_cost.policy.objective = Objective::Cost;
                let [ours, cheapest] =
                    [request, &on_cost].map(|own| plan(market, own, &within_seconds(2.0)).unwrap());
                let cost = model.totals.cost.0;
                let left = [&ours, &cheapest, &model].map(unplaced);
                if cost == 0.0 || left != [left[0]; 3] {
                    println!(
                        "| {name} | {cost:.4} | | | unplaced by default, cost and model: {left:?} |"
                    );
                    continue;
                }
                let saving = 100.0 * (1.0 - cheapest.totals.cost.0 / cost);
                let gain = 100.0 * (ours.objective_value / model.objective_value - 1.0);
                let note = if modelled.within_caps { "" } else { "the model exceeds a cap" };
                println!("| {name} | {cost:.4} | {saving:.1}% | {gain:.1}% | {note} |");
                savings.push(saving);
                gains.push(gain);
            }
        }
        let least = |all: &[f64]| all.iter().copied().fold(f64::NAN, f64::min);
        println!("| **Least** | | {:.1}% | {:.1}% | |", least(&savings), least(&gains));
        println!("| **Median** | | {:.1}% | {:.1}% | |", median(savings), median(gains));
    }
}

fn within_seconds(timeout: f64) -> impl Fn() -> bool {
    let started = Instant::now();
    move || started.elapsed().as_secs_f64() > timeout
}

fn unplaced(plan: &Plan) -> u32 {
    plan.unplaced.iter().map(|pods| pods.count).sum()
}
