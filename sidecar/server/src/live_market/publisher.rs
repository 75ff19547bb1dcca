//! Hands each new market to the rest of `serve`, saves it, and keeps the collector's metrics.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use spotwright_market::Snapshot;
use spotwright_market::live::{Attempt, Collector, unscored_families};
use spotwright_optimizer::Market;
use tokio::time::Instant;

use super::starting_point::saved_path;
use crate::shared::Shared;

/// The first market waits this long for its slower sources, so that no plan is made on half of one.
const SETTLING: Duration = Duration::from_secs(30);
/// Fetches that end this close together make one market.
const BATCH: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Publisher {
    pub shared: Shared,
    pub folder: PathBuf,
    /// Regions that are to be published soon.
    changed: Mutex<BTreeSet<String>>,
    failures: Family<[(&'static str, String); 2], Counter>,
    unscored: Family<[(&'static str, String); 1], Gauge>,
    configurations: Gauge,
}

impl Publisher {
    pub fn new(shared: Shared, folder: PathBuf, registry: &mut Registry) -> Self {
        let this = Self { shared, folder, ..Self::default() };
        let help = "Failed readings of a source";
        registry.register("market_refresh_failures", help, this.failures.clone());
        let help = "Instance families on sale with no CPU score";
        registry.register("unscored_families", help, this.unscored.clone());
        let help = "New placement score configurations in the last 24 hours";
        registry.register("score_configurations", help, this.configurations.clone());
        this
    }

    pub fn observe(&self, Attempt { region, source, outcome }: Attempt) {
        match outcome {
            Ok(()) => tracing::debug!(region, %source, "read a source"),
            Err(failure) => tracing::warn!(region, %source, "cannot read a source: {failure}"),
        }
        // A success adds nothing, but starts the series at 0.
        let labels = [("region", region.to_owned()), ("source", source.to_string())];
        self.failures.get_or_create(&labels).inc_by(outcome.is_err().into());
        self.changed.lock().insert(region.into());
    }

    pub async fn run(&self, collector: &Collector) {
        let start = Instant::now();
        loop {
            tokio::time::sleep(BATCH).await;
            let ready = |name: &String| start.elapsed() > SETTLING || collector.is_settled(name);
            let due = self.changed.lock().extract_if(.., ready).collect_vec();
            due.iter().for_each(|region| self.publish(collector, region));
        }
    }

    /// Swaps in the region's market. It is served even if it cannot be saved.
    pub fn publish(&self, collector: &Collector, region: &str) {
        let live = collector.is_live(region);
        let Some(market) = collector.market(region) else { return };
        self.configurations.set(collector.spent() as i64);
        let unscored = unscored_families(&market).len() as i64;
        let before = self.unscored.get_or_create(&[("region", region.to_owned())]).set(unscored);
        if let Some(warning) = unscored_warning(&market).filter(|_| unscored != before) {
            tracing::warn!("{warning}");
        }
        let mut snapshot = Snapshot::new(vec![market]);
        if live {
            // Should this fail, so does the write, with a message that names the file.
            let _ = std::fs::create_dir_all(&self.folder);
            if let Err(error) = snapshot.write(&saved_path(&self.folder, region)) {
                tracing::warn!(region, "cannot save the market: {error}");
            }
        }
        let fresh = snapshot.markets.pop().map(|market| (region.to_owned(), Arc::new(market)));
        self.shared.markets.send_modify(|markets| Arc::make_mut(markets).extend(fresh));
    }
}

/// Names the families that plans cannot value, if there are any.
pub fn unscored_warning(market: &Market) -> Option<String> {
    let (region, families) = (&market.region, unscored_families(market).iter().join(", "));
    (!families.is_empty()).then(|| format!(
        "{region}: no CPU score is known for {families}. They count as the slowest type until `spotwright market import` gives them one."
    ))
}
