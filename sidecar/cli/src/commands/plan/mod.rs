//! `spotwright plan` and `spotwright compare`: flags to a request, a reply to output and an exit code.

mod args;
pub mod demand;
mod exit_code;
pub mod settings;

use chrono::Utc;
use futures::TryFutureExt;
use serde::Serialize;
use spotwright_k8s::inventory::{self, Inventory};
use spotwright_proto::v1::{PlanRequest, PlanResponse};
use spotwright_server::failure::Failure;
use spotwright_server::query::{Question, Solver, Stop};
use spotwright_server::{markets, query, runtime, terminal};

pub use self::args::Args;
use self::args::Format;
use crate::report::{self, Document};

pub fn plan(args: Args) -> Result<(), Failure> {
    let request = args.request()?;
    let reply = match &args.client.server {
        Some(url) => args.client.ask(url, request, async |client, call| client.plan(call).await)?,
        None => answer_here(&args, request, query::plan)?,
    };
    finish(&args, &reply, &reply.warnings, &reply, report::plan(&reply, Utc::now()))
}

pub fn compare(args: Args) -> Result<(), Failure> {
    let request = args.request()?;
    let reply = match &args.client.server {
        Some(url) => {
            args.client.ask(url, request, async |client, call| client.compare(call).await)?
        }
        None => answer_here(&args, request, query::compare)?,
    };
    let own = query::own_plan(&reply).ok_or_else(|| Failure::failed("the reply holds no plan"))?;
    finish(&args, &reply, &reply.warnings, own, report::compare(&reply, Utc::now()))
}

fn answer_here<T>(args: &Args, request: PlanRequest, solver: Solver<T>) -> Result<T, Failure> {
    let cluster = args.cluster.then(|| read_cluster(false)).transpose()?;
    let question = Question::parse(request, cluster)?;
    let markets = markets::load_for(args.market.as_deref(), &question)?;
    Ok(solver(&markets, &question, Stop::NEVER)?.reply)
}

/// What the current cluster runs, read once and read-only.
pub(super) fn read_cluster(audit: bool) -> Result<Inventory, Failure> {
    runtime::block_on(inventory::read(audit).map_err(|error| match error {
        inventory::Error::List { .. } => Failure::failed(error),
        inventory::Error::Context(_) => Failure::input(error),
    }))
}

/// Prints the reply in any case. The exit code then depends on `plan`.
fn finish(
    args: &Args,
    reply: &impl Serialize,
    warnings: &[String],
    plan: &PlanResponse,
    document: Document,
) -> Result<(), Failure> {
    let is_report = matches!(args.output, Format::Table | Format::Markdown);
    let warnings = if is_report { &document.warnings } else { warnings };
    warnings.iter().for_each(|warning| terminal::warn(warning));
    match args.output {
        Format::Table => terminal::print(&document.to_text()),
        Format::Json => terminal::print_json(reply),
        Format::Markdown => terminal::print(&document.to_markdown()),
        Format::Karpenter => terminal::print(plan.karpenter_yaml.as_deref().unwrap_or_default()),
    }?;
    exit_code::check(plan, args.fail_on_increase, args.fail_on_increase_usd)
}
