//! Hands each new market to the rest of `serve`, and saves it.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use spotwright_market::Snapshot;
use spotwright_market::live::{Collector, unscored_families};
use spotwright_optimizer::Market;
use tokio::sync::watch;
use tokio::time::Instant;

use super::metrics::Metrics;
use super::starting_point::saved_path;
use crate::shared::{Markets, Shared};

/// The first market waits this long for its slower sources, so that no plan is made on half of one.
const SETTLING: Duration = Duration::from_secs(30);
/// Readings that end this close together make one market.
const BATCH: Duration = Duration::from_millis(500);

pub struct Publisher<'a> {
    collector: &'a Collector,
    markets: &'a watch::Sender<Arc<Markets>>,
    folder: &'a Path,
    metrics: &'a Metrics,
    changed: Mutex<BTreeSet<String>>,
}

impl<'a> Publisher<'a> {
    pub fn new(
        collector: &'a Collector,
        shared: &'a Shared,
        folder: &'a Path,
        metrics: &'a Metrics,
    ) -> Self {
        Self { collector, markets: &shared.markets, folder, metrics, changed: Mutex::default() }
    }

    /// Has `region` published soon.
    pub fn mark(&self, region: &str) {
        self.changed.lock().unwrap_or_else(PoisonError::into_inner).insert(region.into());
    }

    pub async fn run(&self) {
        let start = Instant::now();
        loop {
            tokio::time::sleep(BATCH).await;
            let ready =
                |region: &String| start.elapsed() > SETTLING || self.collector.is_settled(region);
            let due: Vec<_> = {
                let mut changed = self.changed.lock().unwrap_or_else(PoisonError::into_inner);
                changed.extract_if(.., ready).collect()
            };
            due.iter().for_each(|region| self.publish(region));
        }
    }

    /// Swaps in the region's market. It is served even if it cannot be saved.
    pub fn publish(&self, region: &str) {
        let live = self.collector.is_live(region);
        let Some(market) = self.collector.market(region) else { return };
        self.metrics.set_configurations(self.collector.spent());
        if self.metrics.set_unscored(region, unscored_families(&market).len())
            && let Some(warning) = unscored_warning(&market)
        {
            tracing::warn!("{warning}");
        }
        let mut snapshot = Snapshot::new(vec![market]);
        if live {
            // Should this fail, so does the write, with a message that names the file.
            let _ = std::fs::create_dir_all(self.folder);
            if let Err(error) = snapshot.write(&saved_path(self.folder, region)) {
                tracing::warn!(region, "cannot save the market: {error}");
            }
        }
        let fresh = snapshot.markets.pop().map(|market| (region.to_owned(), Arc::new(market)));
        self.markets.send_modify(|markets| Arc::make_mut(markets).extend(fresh));
    }
}

/// Names the families that plans cannot value, if there are any.
pub fn unscored_warning(market: &Market) -> Option<String> {
    let families = Vec::from_iter(unscored_families(market));
    (!families.is_empty()).then(|| {
        format!(
            "{}: no CPU score is known for {}. They count as the slowest type until `spotwright market import` gives them one.",
            market.region,
            families.join(", ")
        )
    })
}
