//! The command line.

mod doctor;
mod experiment;
mod forecast;
mod format;
mod market;
mod plan;
mod replay;
mod risk;
mod serve;
mod signals;

use std::time::Duration;

use clap::{CommandFactory, Parser, Subcommand};

use crate::failure::Failure;
use crate::terminal;

const EXIT_CODES: &str = "\
Exit codes:
  0  done
  1  failed
  2  bad usage or input
  3  some pods have no place, or the cheapest complete plan is over budget
  4  --fail-on-increase tripped";

#[derive(Debug, Parser)]
#[command(version, about, after_help = EXIT_CODES, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Find the best node mix for manifests, or for a number of identical pods
    Plan(Box<plan::Args>),
    /// Set that mix beside what other strategies would buy, and rank regions
    Compare(Box<plan::Args>),
    /// Answer over gRPC and, with --cluster, work beside Karpenter
    Serve(Box<serve::Args>),
    /// Show, import or fetch prices and scores
    Market(Box<market::Args>),
    /// Forecast a trace of requests as the scaler would, and measure the error
    Forecast(Box<forecast::Args>),
    /// Simulate strategies on a recorded trace
    Replay(Box<replay::Args>),
    /// Play one seeded load on two clusters, with and without Spotwright
    Experiment(Box<experiment::Args>),
    /// Train and evaluate models of failure and demand
    Risk(Box<risk::Args>),
    /// Name each missing AWS permission and unreachable source
    Doctor(Box<doctor::Args>),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

impl Cli {
    pub fn run(self) -> Result<(), Failure> {
        match self.command {
            Command::Plan(args) => plan::plan(*args),
            Command::Compare(args) => plan::compare(*args),
            Command::Serve(args) => serve::run(*args),
            Command::Market(args) => market::run(*args),
            Command::Forecast(args) => forecast::run(*args),
            Command::Replay(args) => replay::run(*args),
            Command::Experiment(args) => experiment::run(*args),
            Command::Risk(args) => risk::run(*args),
            Command::Doctor(args) => doctor::run(*args),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "spotwright", &mut script);
                terminal::print(&String::from_utf8_lossy(&script))
            }
        }
    }
}

/// Parses a flag's time, such as `2s` or `500ms`. A bare number is seconds.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = || Duration::try_from_secs_f64(text.parse().ok()?).ok();
    let time = humantime::parse_duration(text).ok().or_else(seconds);
    time.filter(|time| !time.is_zero()).ok_or("write a time above 0, such as 2s or 500ms")
}

/// As [`duration`], for a time that people think of in milliseconds.
pub fn short_duration(text: &str) -> Result<Duration, &'static str> {
    let time = duration(text)?;
    if text.parse().is_ok_and(|seconds: f64| seconds > 1.0) {
        terminal::warn(&format!("{text} is read as seconds; for milliseconds, write {text}ms"));
    }
    Ok(time)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_flag_is_well_defined() {
        Cli::command().debug_assert();
    }
}
