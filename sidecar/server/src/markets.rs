//! The markets behind `--market` and `--region`.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use itertools::Itertools;
use spotwright_market::is_of_region;
use spotwright_market::live::is_region_name;
use spotwright_optimizer::Market;

use crate::failure::Failure;
use crate::query::{Question, input_region};
use crate::shared::Markets;

/// Where `market fetch --public` keeps a region's snapshot. `None` with no home folder, or for no region's name.
pub fn cache_path(region: &str) -> Option<PathBuf> {
    let folder = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = folder("XDG_CACHE_HOME").or_else(|| Some(folder("HOME")?.join(".cache")))?;
    let region = region.trim().to_ascii_lowercase();
    is_region_name(&region).then(|| cache.join(format!("spotwright/{region}.json")))
}

/// That snapshot, if there is one.
pub fn cached(region: &str) -> Option<PathBuf> {
    cache_path(region).filter(|path| path.exists())
}

/// The named regions of a file, or all of them when none is named. With no file, a named region comes from the
/// cache, or else from the bundled market.
pub fn load(file: Option<&Path>, regions: &[String]) -> Result<Markets, Failure> {
    if file.is_some() || regions.is_empty() {
        return load_from(file, regions);
    }
    let each =
        regions.iter().map(|name| load_from(cached(name).as_deref(), std::slice::from_ref(name)));
    each.flatten_ok().collect()
}

/// The markets for a question that is asked in this process. With no file and no region, the input's own
/// region is taken if it is in the cache.
pub fn load_for(file: Option<&Path>, question: &Question) -> Result<Markets, Failure> {
    let mut regions: Vec<_> =
        question.region.iter().chain(&question.rank_regions).cloned().collect();
    if file.is_none() && regions.is_empty() {
        let own =
            input_region(question).unwrap_or_else(|| spotwright_benchmarks_data::REGION.into());
        regions.extend(cached(&own).map(|_| own));
    }
    load(file, &regions)
}

fn load_from(file: Option<&Path>, regions: &[String]) -> Result<Markets, Failure> {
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
