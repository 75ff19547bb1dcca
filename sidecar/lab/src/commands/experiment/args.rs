//! The flags of `spotwright experiment`.

use std::net::SocketAddr;
use std::path::PathBuf;

use crate::experiment::Design;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    pub(super) command: Command,
}

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// Scale from 0 to 130 replicas, which must spread evenly over zones
    Burst(Flags),
    /// Play recorded requests to HPA on one side, and to a PredictiveScaler on the other
    Trace {
        /// A `timestamp,requests` file; each seed draws a stretch of it
        trace: PathBuf,
        /// Play it this many times faster than it was recorded
        #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
        speed: u32,
        #[command(flatten)]
        flags: Flags,
    },
    /// Take away half of the spot pools in use, three times
    Storm(Flags),
    /// Judge and show a saved experiment again; needs no cluster
    Report {
        /// What --save wrote
        file: PathBuf,
        #[command(flatten)]
        output: Output,
    },
}

#[derive(Debug, clap::Args)]
pub(super) struct Flags {
    #[command(flatten)]
    pub design: Design,
    /// Keep the results in this JSON file after each seed; seeds that it holds are not run again
    #[arg(long, value_name = "FILE")]
    pub save: Option<PathBuf>,
    /// Where to serve the live page; port 0 takes a free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0", value_parser = loopback)]
    pub http: SocketAddr,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Debug, clap::Args)]
pub(super) struct Output {
    /// Write the report as one HTML file
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// How to print the result
    #[arg(short = 'o', long = "output", value_name = "FORMAT", default_value = "table")]
    pub format: Format,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub(super) enum Format {
    Table,
    Json,
    Markdown,
}

fn loopback(text: &str) -> Result<SocketAddr, &'static str> {
    let address = text.parse().ok().filter(|address: &SocketAddr| address.ip().is_loopback());
    address
        .ok_or("the page has no authentication, so write a loopback address such as 127.0.0.1:8481")
}
