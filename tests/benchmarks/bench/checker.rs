//! The checker runs inside every solve, so its time is part of theirs.

use spotwright_optimizer::{check, plan};
use spotwright_tests::figures::table;
use spotwright_tests::paper::Scenario;

use crate::Filter;
use crate::measure::median_seconds;
use crate::suite::{markets, traces};

pub fn run(filter: &Filter) {
    let [bundled, _] = markets();
    let mut suite = vec![("one-shape".into(), Scenario { pods: 100, cpu: 1, mem: 2 }.request())];
    suite.extend(traces().into_iter().filter(|(name, _)| name.contains("-seed1-")));
    table("The checker, on the bundled market", "Workload | Node groups | Microseconds");
    for (name, request) in suite.iter().filter(|(name, _)| filter.keeps(name)) {
        let plan = plan(&bundled.market, request, &|| false).unwrap();
        let seconds = median_seconds(21, || check(&bundled.market, request, &plan));
        println!("| {name} | {} | {:.0} |", plan.nodes.len(), seconds * 1e6);
    }
}
