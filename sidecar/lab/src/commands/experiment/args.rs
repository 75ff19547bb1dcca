//! The flags of `spotwright experiment`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use spotwright_server::flags::duration;

/// Bounds what a slip of the finger can cost.
const LONGEST_RUN: Duration = Duration::from_hours(24);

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
    /// The cluster with Karpenter and HPA alone; the file's current context is used
    #[arg(long, value_name = "FILE")]
    pub baseline_kubeconfig: PathBuf,
    /// The cluster that also runs Spotwright
    #[arg(long, value_name = "FILE")]
    pub experimental_kubeconfig: PathBuf,
    /// The NodePool to copy in each cluster; it is not changed or used itself
    #[arg(long, value_name = "NAME", default_value = "default")]
    pub node_pool: String,
    /// One run for each
    #[arg(long, value_name = "N", value_delimiter = ',', default_value = "1,2,3")]
    pub seeds: Vec<u32>,
    /// The longest that one run may last [default: 10m for a burst, 30m for a storm, 1h for a trace]
    #[arg(long, value_name = "DURATION", value_parser = run_length)]
    pub duration: Option<Duration>,
    /// Use Spotwright on neither side, to see how much the clusters differ by themselves
    #[arg(long)]
    pub control: bool,
    /// Agree to launch real machines, which cost money
    #[arg(long)]
    pub buy_nodes: bool,
    /// Prices and scores for both sides: a snapshot or a CSV of offers [default: the bundled estimates]
    #[arg(long, value_name = "FILE")]
    pub market: Option<PathBuf>,
    /// The market's region [default: the market's own]
    #[arg(long, value_name = "NAME")]
    pub region: Option<String>,
    /// A copy of Kubernetes's resource-consumer, which the pods run
    #[arg(
        long,
        value_name = "IMAGE",
        default_value = "registry.k8s.io/e2e-test-images/resource-consumer:1.13"
    )]
    pub image: String,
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

fn run_length(text: &str) -> Result<Duration, &'static str> {
    let length = duration(text)?;
    let allowed = Duration::from_secs(1)..=LONGEST_RUN;
    allowed.contains(&length).then_some(length).ok_or("write a time from 1s to 24h")
}

fn loopback(text: &str) -> Result<SocketAddr, &'static str> {
    let address = text.parse().ok().filter(|address: &SocketAddr| address.ip().is_loopback());
    address
        .ok_or("the page has no authentication, so write a loopback address such as 127.0.0.1:8481")
}
