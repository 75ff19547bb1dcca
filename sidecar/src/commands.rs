//! The command line.

use clap::{CommandFactory, Parser, Subcommand};
use spotwright_cli::commands::{audit, doctor, market, plan, speed};
#[cfg(feature = "lab")]
use spotwright_lab::commands::{experiment, forecast, replay, risk};
use spotwright_server::failure::Failure;
use spotwright_server::{serve, terminal};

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
    /// Show what a cluster costs, what it could cost, and what to change
    Audit(Box<audit::Args>),
    /// Find the best node mix for manifests, or for a number of identical pods
    Plan(Box<plan::Args>),
    /// Set that mix beside what other strategies would buy, and rank regions
    Compare(Box<plan::Args>),
    /// Measure a workload's speed on the instance families that it has run on, beside their scores
    Speed(Box<speed::Args>),
    /// Answer over gRPC and, with --cluster, work beside Karpenter
    Serve(Box<serve::Args>),
    /// Show, import or fetch prices and scores
    Market(Box<market::Args>),
    /// Forecast a trace of requests as the scaler would, and measure the error
    #[cfg(feature = "lab")]
    Forecast(Box<forecast::Args>),
    /// Simulate strategies on a recorded trace
    #[cfg(feature = "lab")]
    Replay(Box<replay::Args>),
    /// Play one seeded load on two clusters, with and without Spotwright
    #[cfg(feature = "lab")]
    Experiment(Box<experiment::Args>),
    /// Train and evaluate models of failure and demand
    #[cfg(feature = "lab")]
    Risk(Box<risk::Args>),
    /// Name each missing AWS permission and unreachable source
    Doctor(Box<doctor::Args>),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

impl Cli {
    pub fn run(self) -> Result<(), Failure> {
        match self.command {
            Command::Audit(args) => audit::run(*args),
            Command::Plan(args) => plan::plan(*args),
            Command::Compare(args) => plan::compare(*args),
            Command::Speed(args) => speed::run(*args),
            Command::Serve(args) => serve::run(*args, spotwright_cli::download),
            Command::Market(args) => market::run(*args),
            #[cfg(feature = "lab")]
            Command::Forecast(args) => forecast::run(*args),
            #[cfg(feature = "lab")]
            Command::Replay(args) => replay::run(*args),
            #[cfg(feature = "lab")]
            Command::Experiment(args) => experiment::run(*args),
            #[cfg(feature = "lab")]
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_flag_is_well_defined() {
        Cli::command().debug_assert();
    }
}
