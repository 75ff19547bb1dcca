//! One pod shape on a whole region, side by side with the paper's method.

use spotwright_optimizer::{Elasticity, Market, Policy, Request, plan};
use spotwright_tests::figures::{median, table};
use spotwright_tests::paper::{self, Scenario};

use crate::Filter;
use crate::measure::{PlanRun, median_seconds, paper_seconds};
use crate::suite::markets;

pub fn run(filter: &Filter) {
    let [bundled, ireland] = markets();
    let solve = |market: &Market, request: Request| {
        median_seconds(11, || plan(market, &request, &|| false).unwrap())
    };
    table(
        "One shape: milliseconds, and times faster than the paper's method on the Ireland offers",
        "Pods x vCPUs x GiB | Paper's method | Ireland, paper's flags | Ireland, default flags | Bundled, default flags | Whole process, bundled | Peak MiB",
    );
    let mut rows = Vec::new();
    for scenario in paper::scenarios() {
        let name = format!("{}x{}x{}", scenario.pods, scenario.cpu, scenario.mem);
        if !filter.keeps(&name) {
            continue;
        }

        let runs: Vec<_> = (0..5).map(|_| PlanRun::plan(&scenario.flags())).collect();
        let ours = [
            solve(&ireland.market, scenario.request_as_in_paper()),
            solve(&ireland.market, at_default_flags(scenario)),
            solve(&bundled.market, at_default_flags(scenario)),
            median(runs.iter().map(|run| run.seconds)),
        ];
        let paper = paper_seconds(scenario);
        let peak_mib = runs.iter().map(|run| run.peak_mib).fold(0.0, f64::max);
        let row = Row { paper, ours: ours.map(|seconds| (seconds, paper / seconds)), peak_mib };
        row.print(&name);
        rows.push(row);
    }
    let of = |figure: &dyn Fn(&Row) -> f64| median(rows.iter().map(figure));
    let ours = [0, 1, 2, 3].map(|i| (of(&|row| row.ours[i].0), of(&|row| row.ours[i].1)));
    Row { paper: of(&|row| row.paper), ours, peak_mib: of(&|row| row.peak_mib) }
        .print("**Median**");
}

fn at_default_flags(scenario: Scenario) -> Request {
    let mut request = scenario.request();
    request.policy = Policy::default();
    request.workloads[0].elastic = Some(Elasticity::Given);
    request
}

struct Row {
    paper: f64,
    /// Seconds, and the paper's over them.
    ours: [(f64, f64); 4],
    peak_mib: f64,
}

impl Row {
    fn print(&self, name: &str) {
        let ours = self.ours.map(|(seconds, ratio)| format!("{:.2} ({ratio:.0}x)", seconds * 1e3));
        let (paper, peak_mib) = (self.paper * 1e3, self.peak_mib);
        println!("| {name} | {paper:.0} | {} | {peak_mib:.1} |", ours.join(" | "));
    }
}
