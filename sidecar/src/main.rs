//! The `spotwright` command: plans in a terminal, answers over gRPC and works beside Karpenter.

mod agents;
mod client;
mod commands;
mod controller;
mod dashboard;
mod failure;
mod live_market;
mod markets;
mod query;
mod report;
mod runtime;
mod server;
mod shared;
mod terminal;
mod token;
mod trace;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    match commands::Cli::parse().run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            terminal::error(&failure.to_string());
            failure.exit_code()
        }
    }
}
