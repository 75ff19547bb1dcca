//! `spotwright speed`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use chrono::{DateTime, Utc};
use itertools::Itertools;
use serde::Serialize;
use spotwright_control::scaling::speed_check::{self, Basis, FamilySpeed, LEAST_READINGS, Usage};
use spotwright_controllers::scaling::speed_check::{PodQueries, STEP};
use spotwright_k8s::crds::predictive_scaler::Kind;
use spotwright_optimizer::{Market, Speeds};
use spotwright_server::failure::Failure;
use spotwright_server::{flags, markets, prometheus, runtime};

use super::format::Format;
use crate::report::Document;
use crate::report::document::{Block, TableOf};

const ANNOTATION: &str = "spotwright.io/speed";
/// Within the 11,000 steps that Prometheus answers at once.
const LONGEST_RANGE: Duration = Duration::from_hours(31 * 24);
/// Prometheus's own default limit.
const TIMEOUT: Duration = Duration::from_mins(2);

#[derive(Debug, clap::Args)]
#[command(mut_arg("prometheus_url", |url| url.required(true)))]
pub struct Args {
    /// NAMESPACE/NAME of a Deployment, or NAMESPACE/StatefulSet/NAME
    #[arg(value_parser = workload)]
    workload: Workload,
    #[command(flatten)]
    prometheus: prometheus::Args,
    /// How far back to look, up to 31d
    #[arg(long, value_name = "DURATION", default_value = "7d", value_parser = range)]
    range: Duration,
    /// Requests a second, with the label pod [default: Istio's]
    #[arg(long, value_name = "PROMQL")]
    requests_query: Option<String>,
    /// The vCPUs in use, with the label pod [default: cAdvisor's]
    #[arg(long, value_name = "PROMQL")]
    cpu_query: Option<String>,
    /// Series with the labels pod and instance_type [default: Karpenter's, kube-state-metrics' or cAdvisor's]
    #[arg(long, value_name = "PROMQL")]
    types_query: Option<String>,
    /// A snapshot or a CSV of offers, for the scores [default: the region's fetched snapshot, or the bundled market]
    #[arg(long, value_name = "FILE")]
    market: Option<PathBuf>,
    /// The market's region, if it has several
    #[arg(long, value_name = "NAME")]
    region: Option<String>,
    /// How to print the result
    #[arg(short = 'o', long = "output", value_enum, default_value_t)]
    format: Format,
}

#[derive(Debug, Clone)]
struct Workload {
    namespace: String,
    kind: Kind,
    name: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    workload: String,
    benchmark: String,
    /// The baseline first.
    families: Vec<Family>,
    /// Empty without two measured families.
    annotations: BTreeMap<&'static str, String>,
    notes: Vec<String>,
    queries: PodQueries,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Family {
    family: String,
    hours: f64,
    cpu_seconds_per_request: Option<f64>,
    basis: Basis,
    /// Speeds are over the baseline's.
    measured: Option<f64>,
    quartiles: Option<[f64; 2]>,
    predicted: Option<f64>,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let cached = args.region.as_deref().and_then(markets::cached);
    let path = args.market.as_deref().or(cached.as_deref());
    let market = spotwright_market::load(path, args.region.as_deref())?;
    let Workload { namespace, kind, name } = &args.workload;
    let usual = PodQueries::usual(namespace, *kind, name);
    let queries = PodQueries {
        requests: args.requests_query.unwrap_or(usual.requests),
        cpu: args.cpu_query.unwrap_or(usual.cpu),
        types: args.types_query.unwrap_or(usual.types),
    };
    // On whole steps, so that a second run reads the same moments.
    let now = Utc::now().timestamp();
    let end = DateTime::from_timestamp(now - now % STEP.as_secs() as i64, 0).unwrap_or_default();
    let span = [end - STEP * args.range.div_duration_f64(STEP).ceil() as u32, end];
    let (usage, empty) = runtime::block_on(async {
        let client = args.prometheus.client()?.ok_or(Failure::input("give --prometheus-url"))?;
        let client = client.with_timeout(TIMEOUT);
        let failed = |error| Failure::failed(format!("--prometheus-url: {error}"));
        let usage = queries.usage(&client, span).await.map_err(failed)?;
        let empty = match usage.is_empty() {
            true => queries.empty(&client, span).await.map_err(failed)?,
            false => Vec::new(),
        };
        Ok((usage, empty))
    })?;
    let families = beside_the_scores(speed_check::compare(&by_family(usage, &market)), &market);
    let measured = families.iter().filter_map(|own| Some((&own.family, own.measured?)));
    let speeds = measured.map(|(family, speed)| format!("{family}={speed:.2}")).join(",");
    let speeds = speeds.parse::<Speeds>().ok();
    let report = Report {
        workload: format!("{namespace}/{}/{name}", kind.as_str()),
        benchmark: market.cpu_benchmark.clone(),
        notes: notes(&families, speeds.is_some(), &empty),
        annotations: speeds.iter().map(|speeds| (ANNOTATION, speeds.to_string())).collect(),
        families,
        queries,
    };
    args.format.print(&report, document)
}

type UsageBy = BTreeMap<String, BTreeMap<i64, Usage>>;

fn by_family(by_type: UsageBy, market: &Market) -> UsageBy {
    let mut families = UsageBy::new();
    for (name, moments) in by_type {
        let known = market.instance_type(&name).map(|sold| &*sold.family);
        let family = known.or(name.split('.').next()).unwrap_or_default();
        let sums = families.entry(family.into()).or_default();
        for (at, used) in moments {
            let sum = sums.entry(at).or_default();
            sum.pods += used.pods;
            sum.vcpus += used.vcpus;
            sum.requests += used.requests;
        }
    }
    families
}

fn beside_the_scores(speeds: Vec<FamilySpeed>, market: &Market) -> Vec<Family> {
    let score = |own: &FamilySpeed| market.family_score(&own.family, |scores| scores.cpu);
    let baseline = speeds.first().and_then(score);
    let family = |own: FamilySpeed| Family {
        predicted: score(&own).zip(baseline).map(|(own, baseline)| own / baseline),
        hours: hours(own.readings),
        cpu_seconds_per_request: own.cpu_seconds_per_request,
        basis: own.basis,
        measured: own.speed.map(|[_, median, _]| median),
        quartiles: own.speed.map(|[low, _, high]| [low, high]),
        family: own.family,
    };
    speeds.into_iter().map(family).collect()
}

fn hours(readings: usize) -> f64 {
    readings as f64 * STEP.as_secs_f64() / 3600.0
}

/// `empty` names the queries that found no pod.
fn notes(families: &[Family], has_ratio: bool, empty: &[&str]) -> Vec<String> {
    let mut notes = Vec::new();
    if !has_ratio {
        let least = hours(LEAST_READINGS);
        notes.push(format!(
            "too little data: a ratio takes {least} hour of requests on each of two families"
        ));
    }
    notes.extend(empty.iter().map(|name| {
        format!("the {name} query finds no pod; check the workload's name, or give --{name}-query")
    }));
    let apart = families.iter().filter(|own| own.basis == Basis::DifferentTimes);
    notes.extend(apart.map(|Family { family, .. }| {
        format!("{family} ran at other times than the baseline, so another load or release may show as speed")
    }));
    notes
}

fn document(report: &Report) -> Document {
    let mut document = Document::default();
    document.title(format!("Speed of {} per vCPU, measured and as scored", report.workload));
    let ratio = |ratio: Option<f64>| ratio.map_or("-".into(), |ratio| format!("{ratio:.2}"));
    TableOf::all(&report.families)
        .text("Family", |own| own.family.clone())
        .number("Hours", |own| format!("{:.1}", own.hours))
        .number("CPU ms/request", |own| ratio(own.cpu_seconds_per_request.map(|s| s * 1000.0)))
        .number("Measured", |own| ratio(own.measured))
        .number("Quartiles", |own| {
            own.quartiles.map_or("-".into(), |[low, high]| format!("{low:.2}-{high:.2}"))
        })
        .number("Predicted", |own| ratio(own.predicted))
        .text("Basis", |own| {
            String::from(match own.basis {
                Basis::Baseline => "baseline",
                Basis::SideBySide => "side by side",
                Basis::DifferentTimes => "different times",
                Basis::TooLittleData => "too little data",
            })
        })
        .add_to(&mut document);
    document.facts(report.notes.iter().map(|note| ("Note", note.clone())));
    for (key, value) in &report.annotations {
        document.heading("To plan with these speeds, annotate the pod template");
        document.blocks.push(Block::Code(vec![format!("{key}: \"{value}\"")]));
    }
    document
}

fn workload(text: &str) -> Result<Workload, &'static str> {
    const FORM: &str = "write NAMESPACE/NAME for a Deployment, or NAMESPACE/StatefulSet/NAME";
    let (namespace, kind, name) = match text.split('/').collect_vec()[..] {
        [namespace, name] => (namespace, "Deployment", name),
        [namespace, kind, name] => (namespace, kind, name),
        _ => return Err(FORM),
    };
    let mut kinds = [Kind::Deployment, Kind::StatefulSet].into_iter();
    let kind = kinds.find(|known| known.as_str().eq_ignore_ascii_case(kind));
    let kind = kind.filter(|_| !namespace.is_empty() && !name.is_empty()).ok_or(FORM)?;
    Ok(Workload { namespace: namespace.into(), kind, name: name.into() })
}

fn range(text: &str) -> Result<Duration, &'static str> {
    let sensible = Duration::from_hours(1)..=LONGEST_RANGE;
    let range = flags::duration(text).ok().filter(|range| sensible.contains(range));
    range.ok_or("write a time from 1h to 31d")
}
