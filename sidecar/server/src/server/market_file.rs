//! Reads `--market` again when it changes, so that a scheduled `market fetch` keeps a server current.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use prometheus_client::metrics::counter::Counter;
use prometheus_client::registry::Registry;
use spotwright_optimizer::Market;

use crate::failure::Failure;
use crate::markets;
use crate::shared::{Markets, Shared};

/// Polling also sees the swapped links of a mounted ConfigMap, which file events miss.
const INTERVAL: Duration = Duration::from_secs(1);

/// A new file with less than this share of a region's offerings is refused.
const LEAST_KEPT: f64 = 0.5;
/// One with less than this is taken, and each plan says so.
const USUALLY_KEPT: f64 = 0.9;

/// Spawns the task, if there is a file. A file that cannot be read, or is much shorter, leaves the last good market in place.
pub fn follow_market_file(shared: &Shared, registry: &mut Registry) {
    let Some(path) = shared.market_file.clone() else { return };
    let failures: Counter = Counter::default();
    let help = "Changes to the market file that could not be read, or lost over half of a region's offerings";
    registry.register("market_reload_failures", help, failures.clone());

    let state = shared.clone();
    let mut read = version(&path);
    shared.spawn_until_shutdown(async move {
        let mut seen = read;
        loop {
            tokio::time::sleep(INTERVAL).await;
            let before = std::mem::replace(&mut seen, version(&path));
            // Half of a CSV is a valid market, so a file is read only once it has stopped changing.
            if seen == read || seen != before {
                continue;
            }
            read = seen;
            let (file, regions) = (path.clone(), state.regions.clone());
            let load = tokio::task::spawn_blocking(move || markets::load(Some(&file), &regions));
            let loaded = load.await.map_err(Failure::failed).flatten();
            let old = state.markets.borrow().clone();
            match loaded.and_then(|new| reject_truncated(new, &old)) {
                Ok(markets) => {
                    state.markets.send_replace(Arc::new(markets));
                    tracing::info!("read the market file again");
                }
                Err(error) => {
                    failures.inc();
                    tracing::warn!(error = error.to_string(), "keeping the last good market");
                }
            }
        }
    });
}

/// A file that was cut at the end of a row is still a valid market, so only its size gives it away.
fn reject_truncated(mut new: Markets, old: &Markets) -> Result<Markets, Failure> {
    let size =
        |market: &Market| market.instance_types.iter().map(|t| t.offerings.len()).sum::<usize>();
    for (region, before) in old.iter().map(|(region, market)| (region, size(market))) {
        let after = new.get(region).map_or(0, |market| size(market));
        let kept_under = |share| (after as f64) < before as f64 * share;
        let shrunk =
            format!("the market file has {after} offerings in {region}, where it had {before}");
        if kept_under(LEAST_KEPT) {
            return Err(Failure::input(format!("{shrunk}; if that is meant, restart the server")));
        }
        if let Some(market) = new.get_mut(region).filter(|_| kept_under(USUALLY_KEPT)) {
            tracing::warn!("{shrunk}");
            Arc::make_mut(market).notes.push(shrunk);
        }
    }
    Ok(new)
}

fn version(path: &Path) -> Option<(SystemTime, u64)> {
    let metadata = path.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}
