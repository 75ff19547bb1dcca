//! The markets behind `--market` and `--region`.

use std::path::Path;
use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use itertools::Itertools;
use spotwright_market::is_of_region;
use spotwright_optimizer::Market;

use crate::failure::Failure;
use crate::shared::Markets;

/// The named regions of a file or of the bundled market, or all of them when none is named.
pub fn load(file: Option<&Path>, regions: &[String]) -> Result<Markets, Failure> {
    let loaded = match regions {
        [region] => spotwright_market::load(file, Some(region)).map(|market| vec![market]),
        _ => spotwright_market::load_all(file),
    };
    let keyed = |market: Arc<Market>| (market.region.clone(), market);
    let all: Markets =
        loaded.map_err(Failure::input)?.into_iter().map(Arc::new).map(keyed).collect();
    if regions.is_empty() {
        return Ok(all);
    }
    regions.iter().map(|region| choose(&all, Some(region)).cloned().map(keyed)).collect()
}

/// The market of `region`, which may be left out when there is only one.
pub fn choose<'a>(markets: &'a Markets, region: Option<&str>) -> Result<&'a Arc<Market>, Failure> {
    let found = match region {
        Some(region) => markets.values().find(|market| is_of_region(market, region)),
        None => markets.values().next().filter(|_| markets.len() == 1),
    };
    found.ok_or_else(|| {
        let known = markets.keys().join(", ");
        Failure::input(match region {
            Some(region) => format!("region: the market has no {region:?}, only {known}"),
            None => format!("region: the market has several; choose one of {known}"),
        })
    })
}

/// The day of an RFC 3339 time.
pub fn day(as_of: &str) -> &str {
    as_of.get(..10).unwrap_or(as_of)
}

/// The time from an RFC 3339 date to `now`. Never negative, though another machine's clock may be ahead.
pub fn age(as_of: &str, now: DateTime<Utc>) -> Option<TimeDelta> {
    Some((now - spotwright_core::time::parse(as_of)?).max(TimeDelta::zero()))
}
