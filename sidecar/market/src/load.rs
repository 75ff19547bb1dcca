//! The market behind `--market` and `--region`.

use std::path::Path;

use spotwright_files::text;
use spotwright_files::wording::{is_name, quoted};
use spotwright_optimizer::Market;

use crate::offers::{self, UNKNOWN_REGION};
use crate::{Error, Snapshot, import};

/// One region's market from a snapshot, a CSV of offers or a GCP or Azure price table, or the bundled market when there is no `path`.
///
/// `region` may be left out when there is only one.
pub fn load(path: Option<&Path>, region: Option<&str>) -> Result<Market, Error> {
    let markets = read(path, region)?;
    let place = path.map_or("the bundled market".into(), |path| path.display().to_string());
    choose(markets, region).map_err(|mut problem| {
        if path.is_none() {
            problem += ". For another, run `spotwright market fetch --region NAME --output FILE` and pass --market FILE";
        }
        Error::at(place, problem)
    })
}

/// Every region's market, as for [`load`].
pub fn load_all(path: Option<&Path>) -> Result<Vec<Market>, Error> {
    read(path, None)
}

/// `region` names a price table's region when the table itself does not.
fn read(path: Option<&Path>, region: Option<&str>) -> Result<Vec<Market>, Error> {
    let Some(path) = path else { return Ok(vec![spotwright_benchmarks_data::market()]) };
    let text = text::read(path)?;
    if Snapshot::is_json(&text) {
        return Ok(Snapshot::parse(path, &text)?.markets);
    }
    let table = crate::table::parse(path, text)?;
    if import::is_of_another_cloud(&table) {
        import::regional_markets(&table, region)
    } else {
        offers::markets(&table)
    }
}

pub(crate) fn choose(mut markets: Vec<Market>, region: Option<&str>) -> Result<Market, String> {
    let known = markets.iter().map(|market| market.region.as_str()).collect::<Vec<_>>().join(", ");
    match (region, markets.as_mut_slice()) {
        (None, [only]) => Ok(std::mem::take(only)),
        (None, _) => Err(format!("there are several regions; choose one of {known} with --region")),
        (Some(region), [only]) if only.region == UNKNOWN_REGION && is_name(region) => {
            only.region = region.into();
            Ok(std::mem::take(only))
        }
        (Some(region), _) => {
            let found = markets
                .into_iter()
                .find(|market| market.region == import::region_name(&market.cloud, region));
            found.ok_or_else(|| format!("there is no region {}, only {known}", quoted(region)))
        }
    }
}
