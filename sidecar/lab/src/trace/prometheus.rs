//! A trace from a range query of Prometheus, saved or live.

use std::path::{Path, PathBuf};
use std::time::Duration;

use chrono::{DateTime, Utc};
use spotwright_controllers::prometheus::{Error, Prometheus, Series, parse_reply};
use spotwright_server::failure::Failure;
use spotwright_server::flags::duration;
use spotwright_server::runtime;

use super::LoadedTrace;
use super::grid::{self, MAX_STEPS, Sample};

/// Prometheus refuses a query of over 11,000 steps.
const STEPS_PER_QUERY: u64 = 10_000;
/// Prometheus's own limit on a query.
const TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Debug, clap::Args)]
#[group(id = "live")]
pub(super) struct Args {
    /// Ask this Prometheus for the trace, in place of a file
    #[arg(long, value_name = "URL", requires = "query")]
    prometheus_url: Option<String>,
    /// A file with a bearer token for Prometheus
    #[arg(long, value_name = "FILE", requires = "prometheus_url")]
    prometheus_token_file: Option<PathBuf>,
    /// PromQL that gives one series, such as 'sum(rate(http_requests_total[1m]))'
    #[arg(long, value_name = "PROMQL", requires = "prometheus_url")]
    query: Option<String>,
    /// How far back from now to ask
    #[arg(long, value_name = "DURATION", default_value = "7d", value_parser = duration)]
    range: Duration,
    /// The time between the query's values, in whole seconds
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = duration)]
    step: Duration,
}

impl Args {
    pub fn fetch(&self) -> Result<LoadedTrace, Failure> {
        let (Some(url), Some(query)) = (&self.prometheus_url, &self.query) else {
            return Err(Failure::input("give a TRACE, or --prometheus-url and --query"));
        };
        let now = u64::try_from(Utc::now().timestamp()).unwrap_or_default();
        let step = self.step.as_secs();
        if step == 0 || self.step.subsec_nanos() > 0 {
            return Err(Failure::input("--step: write whole seconds, such as 15s or 1m"));
        }
        let steps = self.range.as_secs().min(now) / step;
        if !(1..MAX_STEPS as u64).contains(&steps) {
            return Err(Failure::input("--range must span from 1 to 2,000,000 times --step"));
        }
        // Steps start on the minute, as scheduled jobs do.
        let last = now / step;
        let time =
            |index: u64| DateTime::from_timestamp_secs((index * step) as i64).unwrap_or_default();
        let failure = |error: Error| match error {
            Error::Url(_) => Failure::input(format!("--prometheus-url: {error}")),
            Error::Token { .. } => Failure::input(format!("--prometheus-token-file: {error}")),
            Error::Refused(_) => Failure::input(format!("--query: {error}")),
            _ => Failure::failed(error),
        };
        let series = runtime::block_on(async {
            let client = Prometheus::new(url, self.prometheus_token_file.clone());
            let client = client.map_err(failure)?.with_timeout(TIMEOUT);
            let mut series = Vec::new();
            for first in (last - steps..=last).step_by(STEPS_PER_QUERY as usize) {
                let end = last.min(first + STEPS_PER_QUERY - 1);
                let part = client.query_range(query, time(first), time(end), self.step).await;
                series.extend(part.map_err(failure)?);
                only_one("--query", &series)?;
            }
            Ok(series)
        })?;
        align("--query", series)
    }
}

pub(super) fn saved(path: &Path, text: &str) -> Result<LoadedTrace, Failure> {
    let source = path.display().to_string();
    let series = parse_reply(text).map_err(|error| Failure::input(format!("{source}: {error}")))?;
    only_one(&source, &series)?;
    align(&source, series)
}

/// The parts of one series share their labels.
fn only_one(source: &str, parts: &[Series]) -> Result<(), Failure> {
    if parts.array_windows().any(|[a, b]| a.labels != b.labels) {
        let problem = "the query gives several series; add them up with sum(…)";
        return Err(Failure::input(format!("{source}: {problem}")));
    }
    Ok(())
}

fn align(source: &str, parts: Vec<Series>) -> Result<LoadedTrace, Failure> {
    if parts.is_empty() {
        let problem = "the query gives no series; check its metric, its labels and its range";
        return Err(Failure::input(format!("{source}: {problem}")));
    }
    let samples = parts.into_iter().flat_map(|part| part.samples).map(|sample| Sample {
        time: sample.at,
        value: Some(sample.value).filter(|value| value.is_finite()),
        line: None,
    });
    grid::align(source, samples.collect()).map_err(Failure::input)
}
