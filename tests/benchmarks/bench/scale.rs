//! Whole clusters through the binary: gap, time and memory.

use std::fs;

use serde_json::Value;
use spotwright_tests::figures::{median, table};
use spotwright_tests::{Json, paper, shapes};

use crate::Filter;
use crate::measure::{PlanRun, paper_seconds};
use crate::suite::{markets, traces};

pub fn run(filter: &Filter) {
    let scenarios = paper::scenarios();
    let paper = median(scenarios.into_iter().step_by(4).map(paper_seconds));
    table(
        &format!("Scale: the whole process, against the paper's {paper:.2} s for one shape"),
        "Workload and market | Shapes | Unplaced | $/h | Gap | Solve s | Process s | Of the paper's | Peak MiB | Time, memory over 10k",
    );
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("workloads.json");
    let traces = traces();
    for market in markets() {
        let mut tenth: Option<(String, PlanRun)> = None;
        for (workload, request) in &traces {
            let name = format!("{workload} {}", market.name);
            if !filter.keeps(&name) {
                continue;
            }
            fs::write(&file, shapes::manifests(&request.workloads)).unwrap();
            let mut arguments = vec![file.display().to_string()];
            arguments.extend(market.path.iter().map(|path| format!("--market={}", path.display())));
            if workload.ends_with("-100k") {
                // These must finish by themselves, so the deadline is put out of the way.
                arguments.push("--timeout=10m".into());
            }
            let run = PlanRun::plan(&arguments);
            let growth = tenth.filter(|(small, _)| small.replace("-10k", "-100k") == name);
            let growth = growth.map(|(_, small)| {
                let (time, memory) = (run.seconds / small.seconds, run.peak_mib / small.peak_mib);
                format!("{time:.1}x, {memory:.1}x")
            });
            let number = |field: &str| run.plan[field].number();
            let unplaced = run.plan["unplaced"].items().iter().map(|pods| &pods["count"]);
            println!(
                "| {name} | {} | {} | {:.2} | {:.2}% | {:.3} | {:.3} | {:.2}x | {:.0} | {} |",
                request.workloads.len(),
                unplaced.filter_map(Value::as_u64).sum::<u64>(),
                number("hourlyCostUsd"),
                number("gap") * 100.0,
                number("solveSeconds"),
                run.seconds,
                run.seconds / paper,
                run.peak_mib,
                growth.unwrap_or_default(),
            );
            tenth = Some((name, run));
        }
    }
}
