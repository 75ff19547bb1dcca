//! `spotwright experiment` on two local clusters. `deploy/experiment` installs what it needs and runs it.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Parser, Subcommand};
use spotwright_tests::cluster::free_port;
use spotwright_tests::experiment::{ClusterPair, Conditions};
use spotwright_tests::repository;
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};

/// Played at the trace's speed.
const TRACE_BOOT_DELAY: Duration = Duration::from_mins(1);
/// Longer than Karpenter's batch window, so that Karpenter gets its turn while nodes boot, as on EC2.
const BOOT_DELAY: Duration = Duration::from_secs(12);

/// Plays one stimulus on two real control planes with simulated machines. Nothing is bought.
#[derive(Parser)]
#[command(name = "deploy/experiment", bin_name = "deploy/experiment")]
struct Args {
    #[command(subcommand)]
    stimulus: Stimulus,
    /// What the simulated cloud sells [default: the bundled estimates]
    #[arg(long, global = true, value_name = "FILE")]
    market: Option<PathBuf>,
    /// One run for each
    #[arg(long, global = true, value_delimiter = ',', default_value = "1,2,3")]
    seeds: Vec<u32>,
    /// The longest that one run may last [default: 5m, or 3m for a trace]
    #[arg(long, global = true)]
    duration: Option<String>,
    /// Set both clusters up as the baseline
    #[arg(long, global = true)]
    control: bool,
    /// Where results go; seeds that are there already are not run again [default: target/experiment]
    #[arg(long, global = true, value_name = "FOLDER")]
    results: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Stimulus {
    /// 130 replicas at once
    Burst,
    /// A stretch of a `timestamp,requests` file
    Trace {
        file: PathBuf,
        /// Play it this many times faster than it was recorded
        #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=60))]
        speed: u32,
    },
    /// Three waves of interruptions
    Storm,
}

#[tokio::main]
async fn main() -> ExitCode {
    let args = Args::parse();
    let (name, usual_duration, trace, speed) = match &args.stimulus {
        Stimulus::Burst => ("burst", "5m", None, None),
        Stimulus::Trace { file, speed } => ("trace", "3m", Some(file), Some(*speed)),
        Stimulus::Storm => ("storm", "5m", None, None),
    };
    let duration = args.duration.as_deref().unwrap_or(usual_duration);
    if let Some(missing) = trace.into_iter().chain(&args.market).find(|file| !file.is_file()) {
        eprintln!("error: {} is not a file", missing.display());
        return ExitCode::from(2);
    }
    let folder = args.results.clone().unwrap_or_else(|| repository().join("target/experiment"));
    std::fs::create_dir_all(&folder).expect("the folder for results can be made");
    let stem = folder.join(if args.control { format!("{name}-control") } else { name.into() });
    let (json, html) = (stem.with_extension("json"), stem.with_extension("html"));

    eprintln!(
        "Starting two clusters with real Karpenter and HPA. Machines and pod metrics are simulated."
    );
    let mut clusters = ClusterPair::start(Conditions {
        market_file: args.market.clone(),
        boot_delay: speed.map_or(BOOT_DELAY, |speed| TRACE_BOOT_DELAY / speed),
        speed,
        control: args.control,
    });
    let mut interrupt = signal(SignalKind::interrupt()).expect("Ctrl-C can be caught");
    let http = format!("--http=127.0.0.1:{}", free_port());
    // Both sides remember a storm, so each of its seeds gets controllers that have seen none.
    let together = if name == "storm" { 1 } else { args.seeds.len() };
    let batches: Vec<_> = args.seeds.chunks(together).collect();
    for (index, seeds) in batches.iter().enumerate() {
        if index > 0 {
            clusters.forget();
        }
        let mut command = Command::from(clusters.command(name));
        command.args(trace).args([&http, "--duration", duration]).kill_on_drop(true);
        command.args(seeds.iter().map(|seed| format!("--seeds={seed}")));
        command.arg("--save").arg(&json).arg("--html").arg(&html);
        if index + 1 < batches.len() {
            command.stdout(std::process::Stdio::null());
        }
        // Ctrl-C reaches the clusters too, which leaves nothing to clean up in them.
        let status = tokio::select! {
            status = command.status() => status.expect("spotwright starts"),
            _ = interrupt.recv() => return ExitCode::FAILURE,
        };
        if !status.success() {
            return ExitCode::from(status.code().map_or(1, |code| code as u8));
        }
    }
    eprintln!("The report is {}", html.display());
    ExitCode::SUCCESS
}
