//! Markdown tables of the saved runs, beside the offline optimum.

use spotwright_optimizer::{CapacityType, Market, Plan, plan};
use spotwright_tests::paper;

use crate::run::{Half, Outcome};
use crate::scenario::{Scenario, Types};

/// The share of the offline optimum that the nodes launched must reach in every scenario.
const TARGET: f64 = 0.99;

/// A run, valued by where kube-scheduler really put the pods.
struct Valued {
    nodes: usize,
    karpenters_nodes: usize,
    cost: f64,
    work: f64,
    /// Work discounted by interruption risk, which is what the policy optimises.
    discounted_work: f64,
    seconds: f64,
}

impl Valued {
    fn new(market: &Market, scenario: &Scenario, outcome: &Outcome) -> Self {
        let (mut work, mut discounted_work) = (0.0, 0.0);
        for node in &outcome.nodes {
            let machine = market.instance_type(&node.instance_type).expect("it was on sale");
            let zone =
                market.zones.iter().find(|zone| zone.name == node.zone).expect("it is listed");
            let mut offerings = machine.offerings.iter();
            let pool =
                offerings.find(|o| o.zone == zone.id && o.capacity_type == CapacityType::Spot);
            let score = machine.scores.cpu.expect("the offers give every type a score").value;
            let done = (u64::from(node.pods) * scenario.demand.cpu) as f64 * score;
            work += done;
            discounted_work += done * (1.0 - pool.expect("it was on sale").planned_risk());
        }
        Self {
            nodes: outcome.nodes.len(),
            karpenters_nodes: outcome.nodes.iter().filter(|n| !n.claimed_by_spotwright).count(),
            cost: outcome.nodes.iter().map(|node| node.price).sum(),
            work,
            discounted_work,
            seconds: outcome.seconds_to_bind,
        }
    }

    fn work_per_dollar(&self) -> f64 {
        self.work / self.cost
    }

    /// The share of the work that is expected to be interrupted in a month.
    fn risk(&self) -> f64 {
        1.0 - self.discounted_work / self.work
    }

    fn cells(&self) -> String {
        format!("{} | {:.3} | {:.2} | {:.0}", self.nodes, self.cost, self.work / 1e6, self.seconds)
    }
}

struct Row {
    scenario: Scenario,
    alone: Valued,
    ours: Valued,
    optimum: Plan,
}

impl Row {
    fn new(market: &Market, scenario: &Scenario) -> Option<Self> {
        let valued = |half: Half| Some(Valued::new(market, scenario, &half.load(scenario)?));
        let (alone, ours) = (valued(Half::Alone)?, valued(Half::Spotwright)?);
        let optimum = plan(market, &scenario.request(), &|| false).expect("it is solved");
        Some(Self { scenario: *scenario, alone, ours, optimum })
    }

    fn gain(&self) -> f64 {
        self.ours.work_per_dollar() / self.alone.work_per_dollar() - 1.0
    }

    fn saving(&self) -> f64 {
        1.0 - self.ours.cost / self.alone.cost
    }

    /// Measured against the proven bound, so that an unclosed gap counts against us.
    fn share_of_optimum(&self) -> f64 {
        let bound = self.optimum.objective_value * (1.0 + self.optimum.gap);
        self.ours.discounted_work / self.ours.cost / bound
    }
}

/// Prints the tables, and tells whether every scenario has run and reached the target.
pub fn print(market: &Market, scenarios: &[Scenario]) -> bool {
    let rows: Vec<Row> =
        scenarios.iter().filter_map(|scenario| Row::new(market, scenario)).collect();
    for (types, title) in [(Types::Every, "Every type"), (Types::Typical, "Typical NodePool")] {
        let rows: Vec<&Row> = rows.iter().filter(|row| row.scenario.types == types).collect();
        if !rows.is_empty() {
            println!("### {title}\n");
            table(&rows);
            summary(&rows);
        }
    }
    let reached = rows.iter().filter(|row| row.share_of_optimum() >= TARGET).count();
    println!(
        "{} of {} scenarios have both runs, and {reached} reach {:.0}% of the optimum. The cloud is simulated.",
        rows.len(),
        scenarios.len(),
        TARGET * 100.0
    );
    reached == scenarios.len()
}

fn table(rows: &[&Row]) {
    println!(
        "| Pods × vCPUs, GiB | Alone: nodes | $/h | work | s | With Spotwright: nodes | $/h | work | s | Gain | Of optimum |"
    );
    println!("|---|{}", "--:|".repeat(10));
    for row in rows {
        let paper::Scenario { pods, cpu, mem } = row.scenario.demand;
        println!(
            "| {pods} × {cpu}, {mem} | {} | {} | {:+.1}% | {:.1}% |",
            row.alone.cells(),
            row.ours.cells(),
            row.gain() * 100.0,
            row.share_of_optimum() * 100.0,
        );
    }
    println!();
}

fn summary(rows: &[&Row]) {
    let spread = |title: &str, figure: fn(&Row) -> f64| {
        let percents = || rows.iter().map(|row| figure(row) * 100.0);
        println!(
            "- {title}: mean {:.1}%, from {:.1}% to {:.1}%",
            percents().sum::<f64>() / rows.len() as f64,
            percents().fold(f64::INFINITY, f64::min),
            percents().fold(f64::NEG_INFINITY, f64::max),
        );
    };
    spread("Gain in work per dollar", Row::gain);
    spread("Gain in risk-discounted work per dollar", |row| {
        (1.0 + row.gain()) * (1.0 - row.ours.risk()) / (1.0 - row.alone.risk()) - 1.0
    });
    spread("Saving in cost", Row::saving);
    spread("Work interrupted in a month, alone", |row| row.alone.risk());
    spread("Work interrupted in a month, with Spotwright", |row| row.ours.risk());
    spread("Share of the optimum", Row::share_of_optimum);
    let added: usize = rows.iter().map(|row| row.ours.karpenters_nodes).sum();
    println!("- Nodes that Karpenter added to Spotwright's: {added}\n");
}
