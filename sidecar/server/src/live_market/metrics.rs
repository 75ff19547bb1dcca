//! The collector's metrics.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use spotwright_market::live::Source;

type Labels<const N: usize> = [(&'static str, String); N];

#[derive(Clone, Default)]
pub struct Metrics {
    failures: Family<Labels<2>, Counter>,
    unscored: Family<Labels<1>, Gauge>,
    configurations: Gauge,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        let Self { failures, unscored, configurations } = metrics.clone();
        registry.register("market_refresh_failures", "Failed readings of a source", failures);
        registry.register(
            "unscored_families",
            "Instance families on sale with no CPU score",
            unscored,
        );
        let help = "New placement score configurations in the last 24 hours";
        registry.register("score_configurations", help, configurations);
        metrics
    }

    /// A success adds nothing, but starts the series at 0.
    pub fn count(&self, region: &str, source: Source, failed: bool) {
        let labels = [("region", region.to_owned()), ("source", source.to_string())];
        self.failures.get_or_create(&labels).inc_by(failed.into());
    }

    pub fn set_configurations(&self, count: usize) {
        self.configurations.set(count.try_into().unwrap_or(i64::MAX));
    }

    /// True when the count has changed.
    pub fn set_unscored(&self, region: &str, count: usize) -> bool {
        let count = count.try_into().unwrap_or(i64::MAX);
        self.unscored.get_or_create(&[("region", region.to_owned())]).set(count) != count
    }
}
