//! Risk bands from a file: AWS's Spot Advisor feed, or another market.

use std::path::Path;

use spotwright_files::text;
use spotwright_optimizer::{CapacityType, Market};
use spotwright_server::failure::Failure;

/// `market` with the bands of `--spot-advisor` in place of its own.
pub fn advised(path: &Path, market: Market) -> Result<Market, Failure> {
    from_feed(path, &text::read(path).map_err(Failure::input)?, market)
}

/// The market of `--actual-risk`, which may be the feed too.
pub fn actual(path: &Path, market: &Market) -> Result<Market, Failure> {
    // A pipe can be read only once, so it is taken to hold a market.
    let content = path.is_file().then(|| text::read(path)).transpose().map_err(Failure::input)?;
    if let Some(feed) = content.filter(|content| content.contains(r#""spot_advisor""#)) {
        return from_feed(path, &feed, market.clone());
    }
    let own = spotwright_market::load(Some(path), Some(&market.region)).map_err(Failure::input)?;
    if !any_in(&own) {
        return Err(Failure::input(format!(
            "{}: no pool has a risk band; a CSV of offers gives them in the column IF",
            path.display()
        )));
    }
    Ok(own)
}

pub fn any_in(market: &Market) -> bool {
    market.instance_types.iter().flat_map(|t| &t.offerings).any(|pool| pool.risk.is_some())
}

fn from_feed(path: &Path, feed: &str, mut market: Market) -> Result<Market, Failure> {
    let unusable = |problem: &dyn std::fmt::Display| {
        Failure::input(format!("{}: {problem}; give the Spot Advisor's feed", path.display()))
    };
    let risks =
        spotwright_market::live::spot_advisor_risks(feed, &market.region).map_err(|e| match e {
            spotwright_market::live::Failure::Unusable(problem) => unusable(&problem),
            other => unusable(&other),
        })?;
    for sold in &mut market.instance_types {
        let pools = sold.offerings.iter_mut().filter(|o| o.capacity_type == CapacityType::Spot);
        for pool in pools {
            (pool.risk, pool.risk_estimated) = (risks.get(&sold.name).copied(), false);
        }
    }
    if !any_in(&market) {
        return Err(unusable(&"it has a band for none of the market's types"));
    }
    // The feed carries no date, and the market's is of other bands.
    market.sources.retain(|source| source.name != "interruptions");
    Ok(market)
}
