//! The market behind `--market` and `--region`.

use std::path::Path;

use itertools::Itertools;
use spotwright_files::wording::{is_name, quoted};
use spotwright_optimizer::Market;

use crate::Error;
use crate::import::{self, UNKNOWN_REGION, region_name};

/// One region's market from a snapshot, a CSV of offers or a GCP or Azure price table, or the bundled market when there is no `path`.
///
/// `region` may be left out when there is only one.
pub fn load(path: Option<&Path>, region: Option<&str>) -> Result<Market, Error> {
    let markets = read(path, region)?;
    let place = path.map_or("the bundled market".into(), |path| path.display().to_string());
    choose(markets, region).map_err(|mut problem| {
        if path.is_none() {
            problem += ". For another, run `spotwright market fetch --public --region NAME`";
        }
        Error::at(place, problem)
    })
}

/// Every region's market, as for [`load`].
pub fn load_all(path: Option<&Path>) -> Result<Vec<Market>, Error> {
    read(path, None)
}

/// Whether `name` is the market's region, in any letter case or in another spelling of its cloud's.
pub fn is_of_region(market: &Market, name: &str) -> bool {
    market.region.eq_ignore_ascii_case(&region_name(&market.cloud, name))
}

fn read(path: Option<&Path>, region: Option<&str>) -> Result<Vec<Market>, Error> {
    match path {
        Some(path) => import::markets_in(path, region),
        None => Ok(vec![spotwright_benchmarks_data::market()]),
    }
}

pub(crate) fn choose(mut markets: Vec<Market>, region: Option<&str>) -> Result<Market, String> {
    let known = markets.iter().map(|market| &market.region).join(", ");
    match (region, markets.as_mut_slice()) {
        (None, [only]) => Ok(std::mem::take(only)),
        (None, _) => Err(format!("there are several regions; choose one of {known} with --region")),
        (Some(region), [only]) if only.region == UNKNOWN_REGION && is_name(region) => {
            only.region = region.into();
            Ok(std::mem::take(only))
        }
        (Some(region), _) => {
            let found = markets.into_iter().find(|m| is_of_region(m, region));
            found.ok_or_else(|| format!("there is no region {}, only {known}", quoted(region)))
        }
    }
}
