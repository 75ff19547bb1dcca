//! Prometheus metrics of the service and the market, and the log line of each call.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use chrono::Utc;
use itertools::Itertools;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use tokio::sync::watch;
use tonic::{Code, Status};
use tracing::Span;

use crate::markets;
use crate::shared::{Markets, Shared};

type MethodLabel = [(&'static str, &'static str); 1];

pub struct Metrics {
    calls: Family<[(&'static str, String); 2], Counter>,
    seconds: Family<MethodLabel, Histogram>,
    pub watches: Gauge,
}

impl Metrics {
    pub fn new(registry: &mut Registry, shared: &Shared) -> Self {
        let from_1_ms_to_65_s = || Histogram::new(exponential_buckets(0.001, 4.0, 9));
        let this = Self {
            calls: Family::default(),
            seconds: Family::new_with_constructor(from_1_ms_to_65_s),
            watches: Gauge::default(),
        };
        registry.register("grpc_requests", "Calls by how they ended", this.calls.clone());
        let help = "Time from a call to its reply, or to a watch's first plan";
        registry.register("grpc_request_seconds", help, this.seconds.clone());
        registry.register("watches", "Open WatchPlan streams", this.watches.clone());
        registry.register_collector(Box::new(SourceAges(shared.markets.subscribe())));
        this
    }

    pub fn record(&self, method: &'static str, span: Span) -> CallRecord<'_> {
        CallRecord { metrics: self, method, span, started: Instant::now(), code: Code::Cancelled }
    }
}

/// Counts and logs a call when dropped, so that one whose caller left is counted too.
pub struct CallRecord<'a> {
    metrics: &'a Metrics,
    method: &'static str,
    span: Span,
    started: Instant,
    code: Code,
}

impl CallRecord<'_> {
    pub fn end(&mut self, error: Option<&Status>) {
        self.code = error.map_or(Code::Ok, Status::code);
        // Other errors quote the caller's input, which is not ours to keep.
        if let Some(status) = error.filter(|status| status.code() == Code::Internal) {
            tracing::error!(parent: &self.span, error = status.message(), "a call failed");
        }
    }
}

impl Drop for CallRecord<'_> {
    fn drop(&mut self) {
        let (code, seconds) = (format!("{:?}", self.code), self.started.elapsed().as_secs_f64());
        tracing::info!(parent: &self.span, code, seconds, "answered");
        self.metrics.calls.get_or_create(&[("method", self.method.into()), ("code", code)]).inc();
        self.metrics.seconds.get_or_create(&[("method", self.method)]).observe(seconds);
    }
}

/// Adds one to a gauge for as long as it lives.
pub struct GaugeGuard(Gauge);

impl GaugeGuard {
    pub fn new(gauge: &Gauge) -> Self {
        gauge.inc();
        Self(gauge.clone())
    }
}

impl Drop for GaugeGuard {
    fn drop(&mut self) {
        self.0.dec();
    }
}

/// Computed at each scrape, so that an age keeps rising when refreshes have stopped.
#[derive(Debug)]
struct SourceAges(watch::Receiver<Arc<Markets>>);

impl Collector for SourceAges {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let (all, now) = (self.0.borrow().clone(), Utc::now());
        // A kind of figure can have several origins; the oldest sorts last, and stays.
        let ages = all.values().flat_map(|market| {
            market.sources.iter().filter_map(move |source| {
                let age = markets::age(source.as_of.as_ref()?, now)?.num_seconds();
                Some(([("region", label(&market.region)), ("source", label(&source.name))], age))
            })
        });
        let oldest: BTreeMap<_, _> = ages.sorted().collect();
        let help = "Age of each dated source of a market";
        let mut family = encoder.encode_descriptor(
            "market_source_age_seconds",
            help,
            None,
            MetricType::Gauge,
        )?;
        oldest.iter().try_for_each(|(labels, seconds)| {
            ConstGauge::new(*seconds).encode(family.encode_family(labels)?)
        })
    }
}

/// These names come from a file, and must not break out of their quotes.
fn label(name: &str) -> String {
    name.replace(|c: char| c.is_control() || c == '"' || c == '\\', "_")
}
