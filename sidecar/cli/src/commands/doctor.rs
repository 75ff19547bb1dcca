//! `spotwright doctor`.

use futures::future::join_all;
use itertools::iproduct;
use serde::Serialize;
use serde_json::json;
use spotwright_market::live::{Access, Source, Upstream};
use spotwright_server::failure::Failure;
use spotwright_server::live_market::SourceFlags;
use spotwright_server::{runtime, terminal};

use super::format::Format;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// An AWS region; repeatable
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    #[arg(env = "AWS_REGION", default_value = "us-east-1")]
    region: Vec<String>,
    /// The form of the report
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
    #[command(flatten)]
    sources: SourceFlags,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Check {
    region: String,
    source: &'static str,
    ok: bool,
    problem: Option<String>,
    missing_permission: Option<&'static str>,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let (aws, regions) = args.sources.connect(&args.region, Access::Account)?;
    let checks = iproduct!(&regions, aws.sources()).map(|(name, source)| check(&aws, name, source));
    let checks = runtime::block_on(async { Ok(join_all(checks).await) })?;
    let (failed, all) = (checks.iter().filter(|check| !check.ok).count(), checks.len());
    let denied = checks.iter().any(|check| check.missing_permission.is_some());
    match args.output {
        Format::Table => terminal::print(&table(&checks))?,
        Format::Json => terminal::print_json(&json!({"ok": failed == 0, "checks": checks}))?,
    }
    let advice =
        if denied { "; deploy/iam-policy.json grants every permission that is needed" } else { "" };
    match failed {
        0 => Ok(()),
        _ => Err(Failure::failed(format!("{failed} of {all} checks failed{advice}"))),
    }
}

async fn check(aws: &Upstream, region: &str, source: Source) -> Check {
    let failure = aws.check(source, region).await.err();
    Check {
        region: region.into(),
        source: source.name(),
        ok: failure.is_none(),
        problem: failure.as_ref().map(ToString::to_string),
        missing_permission: match failure {
            Some(spotwright_market::live::Failure::Denied(action)) => Some(action),
            _ => None,
        },
    }
}

fn table(checks: &[Check]) -> String {
    let width = checks.iter().map(|check| check.region.len()).max().unwrap_or(0);
    let lines = checks.iter().map(|Check { region, source, problem, .. }| {
        let result =
            problem.as_ref().map_or("ok".into(), |p| format!("FAILED: {}", terminal::plain(p)));
        format!("{region:width$}  {source:16}  {result}\n")
    });
    lines.collect()
}
