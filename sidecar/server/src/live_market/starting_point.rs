//! What a region's market is before AWS has answered.

use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use spotwright_market::Snapshot;
use spotwright_market::live::Region;
use spotwright_optimizer::Market;

use crate::failure::Failure;

/// Where the last good market of `region` is kept.
pub fn saved_path(folder: &Path, region: &str) -> PathBuf {
    folder.join(format!("{region}.json"))
}

/// The markets of `--market`.
pub fn given(file: Option<&Path>) -> Result<Vec<Market>, Failure> {
    let Some(file) = file else { return Ok(Vec::new()) };
    let markets = spotwright_market::load_all(Some(file)).map_err(Failure::input)?;
    match markets.iter().find(|market| market.cloud != "aws") {
        Some(other) => Err(Failure::input(format!(
            "{}: --live works on AWS only, and this market is of {:?}",
            file.display(),
            other.cloud
        ))),
        None => Ok(markets),
    }
}

/// Prices from the newer of the saved and the given market; benchmark scores from the given one.
pub fn region(name: &str, folder: &Path, given: &[Market]) -> Region {
    let own = given.iter().find(|market| market.region == name);
    let date = |market: &Market| market.as_of.as_ref()?.parse::<DateTime<Utc>>().ok();
    let last_good = own.cloned().into_iter().chain(saved(folder, name)).max_by_key(date);
    let mut region = Region::new(name, last_good);
    if let Some(scores) = own.or(given.first()) {
        region.use_scores_of(scores);
    }
    region
}

fn saved(folder: &Path, region: &str) -> Option<Market> {
    let path = Some(saved_path(folder, region)).filter(|path| path.exists())?;
    let snapshot = Snapshot::read(&path)
        .inspect_err(|error| tracing::warn!("starting without the saved market: {error}"));
    snapshot.ok()?.markets.into_iter().find(|market| market.region == region)
}
