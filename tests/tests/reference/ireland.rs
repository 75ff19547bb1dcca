//! The paper's 20 scenarios against the answers of an independent exact solver.

use serde::Deserialize;
use spotwright_optimizer::{Market, Objective, Plan, Request, Strategy, compare, plan};
use spotwright_tests::paper::{self, Scenario};
use spotwright_tests::{csv_rows, fixture, shared_data};

#[derive(Debug, Deserialize)]
struct Row {
    pods: u32,
    cpu: u64,
    mem: u64,
    strategy: String,
    work_per_dollar: f64,
    usd_per_hour: f64,
}

impl Row {
    fn request(&self) -> Request {
        Scenario { pods: self.pods, cpu: self.cpu, mem: self.mem }.request_as_in_paper()
    }

    fn assert_work_per_dollar(&self, plan: &Plan) {
        let ours = plan.totals.work_per_dollar;
        assert!((ours - self.work_per_dollar).abs() < 0.001, "{ours} for {self:?}");
    }

    fn assert_cost(&self, plan: &Plan) {
        let ours = plan.totals.cost.0;
        assert!((ours - self.usd_per_hour).abs() < 0.00006, "${ours} for {self:?}");
    }
}

/// A market, and what the independent solver buys there.
struct Reference {
    market: Market,
    rows: Vec<Row>,
}

impl Reference {
    fn made_up() -> Self {
        Self { market: paper::made_up_ireland(), rows: csv_rows(&fixture("made-up/answers.csv")) }
    }

    fn rows(&self, strategy: &str) -> Vec<&Row> {
        let rows: Vec<_> = self.rows.iter().filter(|row| row.strategy == strategy).collect();
        assert_eq!(rows.len(), 20);
        rows
    }

    fn for_each_plan(&self, strategy: &str, edit: fn(&mut Request), assert: fn(&Row, &Plan)) {
        for row in self.rows(strategy) {
            let mut request = row.request();
            edit(&mut request);
            let plan = plan(&self.market, &request, &|| false).unwrap();
            assert!(plan.unplaced.is_empty() && plan.gap < 1e-9, "gap {} for {row:?}", plan.gap);
            assert(row, &plan);
        }
    }

    fn assert_optima(&self) {
        let undiscounted = |request: &mut Request| request.policy.availability_weight = 0.0;
        self.for_each_plan("optimum", undiscounted, Row::assert_work_per_dollar);
        self.for_each_plan("optimum-availability-1", |_| (), Row::assert_work_per_dollar);
        self.for_each_plan("cheapest", |r| r.policy.objective = Objective::Cost, Row::assert_cost);
    }

    fn assert_baselines(&self) {
        let plans =
            |s: &Scenario| compare(&self.market, &s.request_as_in_paper(), &|| false).unwrap();
        let comparisons: Vec<_> = paper::scenarios().iter().map(plans).collect();
        for strategy in [
            Strategy::Cheapest,
            Strategy::PriceOnly,
            Strategy::SpotVerseNode,
            Strategy::SpotVersePod,
            Strategy::Paper,
        ] {
            for (row, all) in self.rows(strategy.as_str()).iter().zip(&comparisons) {
                let plan = &all.iter().find(|c| c.strategy == strategy).unwrap().plan;
                row.assert_cost(plan);
                // Mixes of equal cost can differ in work, so only the paper's is pinned on both.
                if strategy == Strategy::Paper {
                    row.assert_work_per_dollar(plan);
                }
            }
        }
    }
}

#[test]
fn each_objective_finds_its_optimum() {
    Reference::made_up().assert_optima();
}

#[test]
fn baselines_cost_what_the_published_methods_do() {
    Reference::made_up().assert_baselines();
}

#[test]
#[ignore = "needs ../shared/data"]
fn optima_and_baselines_hold_on_the_papers_own_offers() {
    let rows = csv_rows(&shared_data("market/reference_eu-west-1.csv"));
    let reference = Reference { market: paper::ireland(), rows };
    reference.assert_optima();
    reference.assert_baselines();
}
