//! The optimizer's benchmarks. `tests/bench` builds and runs them.

mod audit;
mod bytedance;
mod checker;
mod clusters;
mod margins;
mod market_replay;
mod measure;
mod other_benchmarks;
mod scale;
mod speed;
mod suite;

use std::fs;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use spotwright_tests::shapes;

/// Measures the optimizer and prints Markdown tables.
#[derive(Parser)]
#[command(name = "tests/bench")]
struct Bench {
    #[command(subcommand)]
    part: Part,
}

#[derive(Subcommand)]
enum Part {
    /// Saving, gap and time of an audit: a made-up cluster, ten times that, and ByteDance's.
    Audit(Filter),
    /// One pod shape, side by side with the paper's method.
    Speed(Filter),
    /// Gap, time and memory for 10,000 and 100,000 pods in 100 shapes.
    Scale(Filter),
    /// Gap, time and memory for 100 to 10,000 workloads with rules, running nodes and commitments.
    Clusters(Filter),
    /// Cost and objective against the model of Karpenter.
    Margins(Filter),
    /// The time that checking a plan takes.
    Checker(Filter),
    /// Strategies over two years of daily prices.
    MarketReplay(Filter),
    /// Plans made on CoreMark, scored on ffmpeg and Geekbench.
    OtherBenchmarks(Filter),
    /// Writes the workloads of `scale` as manifests.
    Manifests { folder: PathBuf },
}

#[derive(Args)]
struct Filter {
    /// Runs only the rows whose name holds every word, as in `borg 10k ireland`.
    words: Vec<String>,
}

impl Filter {
    fn keeps(&self, name: &str) -> bool {
        self.words.iter().all(|word| name.contains(word))
    }
}

fn main() {
    match Bench::parse().part {
        Part::Audit(filter) => audit::run(&filter),
        Part::Speed(filter) => speed::run(&filter),
        Part::Scale(filter) => scale::run(&filter),
        Part::Clusters(filter) => clusters::run(&filter),
        Part::Margins(filter) => margins::run(&filter),
        Part::Checker(filter) => checker::run(&filter),
        Part::MarketReplay(filter) => market_replay::run(&filter),
        Part::OtherBenchmarks(filter) => other_benchmarks::run(&filter),
        Part::Manifests { folder } => {
            fs::create_dir_all(&folder).unwrap();
            for (name, request) in suite::traces() {
                let path = folder.join(name + ".json");
                fs::write(&path, shapes::manifests(&request.workloads)).unwrap();
                println!("{}", path.display());
            }
        }
    }
}
