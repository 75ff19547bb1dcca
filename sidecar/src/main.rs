//! The `spotwright` command: plans in a terminal, answers over gRPC and works beside Karpenter.

mod commands;

use std::process::ExitCode;

use clap::Parser;
use spotwright_server::terminal;

fn main() -> ExitCode {
    match commands::Cli::parse().run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            terminal::error(&failure.to_string());
            failure.exit_code()
        }
    }
}
