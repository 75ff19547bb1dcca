//! Plays the day under real Karpenter, with and without Spotwright, and prints Markdown. Not part of CI.
//!
//! ```text
//! cargo run -p spotwright-tests --example day -- [--seconds 600] [--seeds 1,2,3] [--strategies defaults,balanced,spotwright] [--simulate RUNS]
//! ```
//!
//! Each strategy's seeds run side by side. Results are kept in `target/day`, and the table shows all that are there.

mod run;
mod simulated;

use std::path::PathBuf;
use std::time::Duration;
use std::{fs, thread};

use clap::{Parser, ValueEnum};
use spotwright_tests::day::{Day, LEVELS};
use spotwright_tests::figures::header;
use spotwright_tests::paper::ireland_offers;
use spotwright_tests::{Json, Run, flag, repository, spotwright, temporary_file};

use self::run::{Outcome, Strategy};

#[derive(Parser)]
struct Args {
    /// At each level of load
    #[arg(long, default_value_t = 600)]
    seconds: u64,
    /// Every third one has nodes of at most 32 vCPUs
    #[arg(long, value_delimiter = ',', default_value = "1,2,3")]
    seeds: Vec<u64>,
    /// With no value, only the table is printed
    #[arg(long, value_delimiter = ',', num_args = 0.., default_value = "defaults,balanced,spotwright")]
    strategies: Vec<Strategy>,
    /// Start no cluster. Simulate each day this many times, and compare the mean with the results that are kept
    #[arg(long, value_name = "RUNS")]
    simulate: Option<u64>,
}

impl Args {
    fn path(&self, strategy: Strategy, seed: u64) -> PathBuf {
        repository().join(format!("target/day/{strategy:?}-{seed}-{}.json", self.seconds))
    }

    fn kept(&self, strategy: Strategy, seed: u64) -> Option<Outcome> {
        let text = fs::read_to_string(self.path(strategy, seed)).ok()?;
        Some(serde_json::from_str(&text).expect("an earlier run wrote it"))
    }
}

fn main() {
    let args = &Args::parse();
    if let Some(runs) = args.simulate {
        return compare_simulator(args, runs);
    }
    fs::create_dir_all(repository().join("target/day")).expect("target/ is writable");
    for &strategy in &args.strategies {
        thread::scope(|scope| {
            for &seed in &args.seeds {
                scope.spawn(move || {
                    let level = Duration::from_secs(args.seconds);
                    let outcome = run::play(&Day::new(seed), strategy, level);
                    let text = serde_json::to_string(&outcome).expect("it is plain data");
                    fs::write(args.path(strategy, seed), text).expect("target/ is writable");
                });
            }
        });
    }
    header(
        "Seed | Strategy | Dollars an hour at each level's end | Sum | Whole bill | Pods restarted | Pod-seconds waited | Largest pool's share | Over the budget",
    );
    args.seeds.iter().for_each(|seed| report(args, &Day::new(*seed)));
}

fn report(args: &Args, day: &Day) {
    let row = |name: &str, bills: &[f64], rest: String| {
        let each: Vec<_> = bills.iter().map(|bill| format!("{bill:.2}")).collect();
        let sum: f64 = bills.iter().sum();
        println!("| {} | {name} | {} | {sum:.1} | {rest} |", day.seed, each.join(", "));
    };
    for strategy in Strategy::value_variants() {
        let Some(own) = args.kept(*strategy, day.seed) else { continue };
        let share = own.pool_shares.iter().copied().fold(0.0, f64::max) * 100.0;
        let rest = format!(
            "${:.2} | {} | {:.0} | {share:.0}% | {}",
            own.dollars, own.restarts, own.waited_seconds, own.over_budget
        );
        row(&format!("{strategy:?}"), &own.bills, rest);
    }
    row("A fresh plan", &LEVELS.map(|level| fresh_plan(day, level)), " | | | |".into());
}

fn compare_simulator(args: &Args, runs: u64) {
    header(
        "Seed | Strategy | Dollars an hour at each level's end | Largest pool's share | Pods restarted | Whole bill | Against the real day's",
    );
    for &seed in &args.seeds {
        for &strategy in &args.strategies {
            let play = |run| {
                simulated::play(&Day::new(seed), strategy, Duration::from_secs(args.seconds), run)
            };
            let outcomes = Vec::from_iter((0..runs).map(play));
            let mean = |figure: &dyn Fn(&Outcome) -> f64| {
                outcomes.iter().map(figure).sum::<f64>() / runs as f64
            };
            let bills = Vec::from_iter(
                (0..LEVELS.len()).map(|level| format!("{:.2}", mean(&|own| own.bills[level]))),
            );
            let (dollars, restarts) = (mean(&|own| own.dollars), mean(&|own| own.restarts as f64));
            let share = 100.0 * mean(&|own| own.pool_shares.iter().copied().fold(0.0, f64::max));
            let error = args
                .kept(strategy, seed)
                .map(|real| format!("{:+.1}%", 100.0 * (dollars / real.dollars - 1.0)));
            println!(
                "| {seed} | {strategy:?} | {} | {share:.0}% | {restarts:.0} | ${dollars:.2} | {} |",
                bills.join(", "),
                error.unwrap_or_default()
            );
        }
    }
}

fn fresh_plan(day: &Day, level: f64) -> f64 {
    let manifests = temporary_file(day.manifests(level).to_string());
    let mut plan = spotwright();
    plan.words("plan -o json").arg(flag("market", ireland_offers())).arg(manifests.path());
    plan.json()["hourlyCostUsd"].number()
}
