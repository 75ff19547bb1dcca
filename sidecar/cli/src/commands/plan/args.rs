//! The flags of `plan` and `compare`, and the request that they make.

use std::path::PathBuf;

use clap::ArgGroup;
use spotwright_proto::v1::PlanRequest;
use spotwright_server::failure::Failure;
use spotwright_server::query::read_saved_plan;

use super::{demand, settings};
use crate::client;

#[derive(Debug, clap::Args)]
#[command(group(ArgGroup::new("demand").required(true).args(["paths", "pods", "cluster"])))]
#[command(allow_negative_numbers = true)]
pub struct Args {
    #[command(flatten)]
    demand: demand::Args,
    /// Plan for the pods and NodePools of the current cluster, and show today's nodes beside the mix
    #[arg(long, conflicts_with_all = ["cpu", "memory", "gpus"])]
    pub cluster: bool,

    /// A snapshot, or a CSV of offers [default: the region's fetched snapshot, or the bundled estimates for us-east-1]
    #[arg(long, value_name = "FILE")]
    pub market: Option<PathBuf>,
    /// The market's region; `compare` ranks several
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    region: Vec<String>,

    /// How to print the result
    #[arg(short, long, value_name = "FORMAT", default_value = "table", ignore_case = true)]
    #[arg(help_heading = "Output")]
    pub output: Format,
    /// Name the rule that excludes an instance type, or what forcing it would cost; repeatable
    #[arg(long, value_name = "TYPE", value_delimiter = ',', help_heading = "Output")]
    why_not: Vec<String>,
    /// Price each binding constraint, and show the frontier of cost and work
    #[arg(long, help_heading = "Output")]
    explain: bool,
    /// Start from a plan saved with -o json, and show the change against it on this market
    #[arg(long, value_name = "PLAN.json", help_heading = "Output")]
    baseline: Option<PathBuf>,
    /// Exit with 4 when the bill rises by more than this
    #[arg(long, value_name = "PERCENT", requires = "baseline", value_parser = settings::percent)]
    #[arg(help_heading = "Output")]
    pub fail_on_increase: Option<f64>,
    /// Exit with 4 when the bill rises by more than this many dollars a month
    #[arg(long, value_name = "USD", requires = "baseline", value_parser = settings::monthly_dollars)]
    #[arg(help_heading = "Output")]
    pub fail_on_increase_usd: Option<f64>,

    #[command(flatten)]
    settings: settings::Args,
    #[command(flatten)]
    pub client: client::Args,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Table,
    Json,
    Markdown,
    Karpenter,
}

impl Args {
    /// Reads every file but the market, so that a server can answer as well as this process.
    pub fn request(&self) -> Result<PlanRequest, Failure> {
        let demand = self.demand.request(self.baseline.as_deref())?;
        let (region, rank_regions) = match self.region.as_slice() {
            [only] => (only.clone(), Vec::new()),
            several => (String::new(), several.to_vec()),
        };
        Ok(PlanRequest {
            settings: Some(self.settings.message()),
            region,
            rank_regions,
            why_not: self.why_not.clone(),
            explain: self.explain,
            baseline: self.baseline.as_deref().map(read_saved_plan).transpose()?,
            karpenter: self.output == Format::Karpenter,
            ..demand
        })
    }
}
