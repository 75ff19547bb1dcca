//! `spotwright audit`.

use std::path::PathBuf;
use std::time::Duration;

use chrono::Utc;
use clap::ArgGroup;
use indicatif::ProgressBar;
use spotwright_k8s::manifests::{Text, gather};
use spotwright_proto::v1::{AuditResponse, File, PlanRequest};
use spotwright_server::failure::Failure;
use spotwright_server::flags::duration;
use spotwright_server::query::audit::{DUMP_COMMAND, EXAMPLE, audit};
use spotwright_server::query::{Question, Stop};
use spotwright_server::{markets, prometheus, runtime, terminal};

use super::plan::{read_cluster, settings};
use crate::{client, report};

#[derive(Debug, clap::Args)]
#[command(group(ArgGroup::new("source").required(true).args(["paths", "cluster", "example"])))]
#[command(allow_negative_numbers = true, after_help = format!("To make a dump:\n  {DUMP_COMMAND}"))]
pub struct Args {
    /// A cluster's dump in JSON or YAML, gzipped or not: files, folders, or - for standard input
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Audit the current cluster. It is only read
    #[arg(long)]
    cluster: bool,
    /// Audit a made-up cluster
    #[arg(long)]
    example: bool,
    /// A snapshot, or a CSV of offers [default: the fetched snapshot of the nodes' region, or the bundled estimates for us-east-1]
    #[arg(long, value_name = "FILE")]
    market: Option<PathBuf>,
    /// The market's region [default: the nodes']
    #[arg(long, value_name = "NAME")]
    region: Option<String>,
    /// Take the NodePools in this file in place of the cluster's own of those names; repeatable
    #[arg(long, value_name = "FILE")]
    nodepool: Vec<PathBuf>,
    /// Settings, discounts and commitments, as a SpotPolicy
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// The unit of search time for each 3,000 pods. An audit takes about six [default: 2s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
    /// How to print the result
    #[arg(short, long, value_name = "FORMAT", default_value = "table", ignore_case = true)]
    output: Format,
    #[command(flatten)]
    prometheus: prometheus::Args,
    #[command(flatten)]
    settings: settings::Args,
    #[command(flatten)]
    client: client::Args,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Markdown,
    Html,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let request = args.request()?;
    let spinner = ProgressBar::new_spinner().with_message("solving the cluster and each option");
    spinner.enable_steady_tick(Duration::from_millis(250));
    let reply = match &args.client.server {
        Some(url) => args.client.ask(url, request, async |client, call| client.audit(call).await),
        None => args.answer_here(request),
    };
    spinner.finish_and_clear();
    let reply = reply?;
    let document = report::audit(&reply, Utc::now());
    let is_json = matches!(args.output, Format::Json);
    let warnings = if is_json { &reply.warnings } else { &document.warnings };
    warnings.iter().for_each(|warning| terminal::warn(warning));
    match args.output {
        Format::Table => terminal::print(&document.to_text()),
        Format::Json => terminal::print_json(&reply),
        Format::Markdown => terminal::print(&document.to_markdown()),
        Format::Html => terminal::print(&document.to_html()),
    }
}

impl Args {
    fn request(&self) -> Result<PlanRequest, Failure> {
        let file = |Text { name, text }| File { name, text };
        let example =
            self.example.then(|| File { name: "the example".into(), text: EXAMPLE.into() });
        let usage =
            self.prometheus.client()?.map(|client| runtime::block_on(prometheus::usage(&client)));
        let usage = usage.transpose()?;
        if usage.as_ref().is_some_and(Vec::is_empty) {
            terminal::warn(
                "--prometheus-url: it has none of cAdvisor's container metrics for the last week",
            );
        }
        Ok(PlanRequest {
            files: gather(&self.paths)?.into_iter().map(file).chain(example).collect(),
            node_pool_files: gather(&self.nodepool)?.into_iter().map(file).collect(),
            policy_file: self.policy.as_deref().map(Text::read).transpose()?.map(file),
            settings: Some(self.settings.message()),
            region: self.region.clone().unwrap_or_default(),
            timeout_seconds: self.timeout.map(|time| time.as_secs_f64()),
            usage: usage.unwrap_or_default(),
            ..PlanRequest::default()
        })
    }

    fn answer_here(&self, request: PlanRequest) -> Result<AuditResponse, Failure> {
        let cluster = self.cluster.then(|| read_cluster(true)).transpose()?;
        let question = Question::parse_audit(request, cluster)?;
        let markets = markets::load_for(self.market.as_deref(), &question)?;
        Ok(audit(&markets, &question, Stop::NEVER)?.reply)
    }
}
