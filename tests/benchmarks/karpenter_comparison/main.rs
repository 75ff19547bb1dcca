//! Real Karpenter alone against real Karpenter with Spotwright, on the KubePACS paper's 20 scenarios.
//!
//! ```text
//! tests/tools cluster && cargo build -p spotwright
//! cargo run -p spotwright-tests --example karpenter_comparison [-- alone|spotwright|report [FILTER]]
//! ```
//!
//! With no argument it runs both halves and prints the report. Each run is saved in
//! `target/karpenter-comparison/` and skipped from then on; delete its file to repeat it.
//! `FILTER` is part of a scenario's name, such as `cmr-100x`.

mod report;
mod run;
mod scenario;

use std::process::ExitCode;

use run::{Half, Runner};
use scenario::Scenario;
use spotwright_tests::paper;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let halves: &[Half] = match arguments.first().map(String::as_str) {
        None => &[Half::Alone, Half::Spotwright],
        Some("alone") => &[Half::Alone],
        Some("spotwright") => &[Half::Spotwright],
        Some("report") => &[],
        Some(other) => {
            eprintln!("{other} is not one of alone, spotwright and report");
            return ExitCode::from(2);
        }
    };
    let market = paper::ireland();
    let mut scenarios = Scenario::all();
    scenarios.retain(|scenario| arguments.get(1).is_none_or(|part| scenario.name().contains(part)));

    let mut runner = Runner { market: &market, empty: None };
    for &half in halves {
        for scenario in scenarios.iter().filter(|scenario| half.load(scenario).is_none()) {
            let outcome = runner.run(half, scenario);
            let (nodes, seconds) = (outcome.nodes.len(), outcome.seconds_to_bind);
            eprintln!("{half:?} {}: {nodes} nodes, {seconds:.0} s", scenario.name());
            half.save(scenario, &outcome);
        }
    }
    drop(runner);
    if halves.len() == 1 || report::print(&market, &scenarios) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
