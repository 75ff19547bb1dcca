//! The market that a price series is laid over, which gives the sizes, zones and scores.

use spotwright_benchmarks_data as bundled;
use spotwright_optimizer::Market;
use spotwright_server::failure::Failure;

use super::Args;
use crate::simulator::models::Prices;

/// The market of `--market`, or else the bundled one, moved to the region.
pub fn load(args: &Args, spot: &Prices, warnings: &mut Vec<String>) -> Result<Market, Failure> {
    let (region, file) = (args.region.as_str(), args.prices.display());
    let priced =
        |market: &Market| market.instance_types.iter().filter(|t| spot.has(&t.name)).count();
    let mut market = match &args.market {
        Some(path) => spotwright_market::load(Some(path), Some(region)).map_err(Failure::input)?,
        None => bundled_in(region),
    };
    if args.market.is_none() && priced(&market) == 0 {
        // Of GCP or Azure, whose price tables are markets in themselves.
        if let Some(own) =
            spotwright_market::load_all(Some(&args.prices)).ok().and_then(|mut all| all.pop())
        {
            market = own;
            warnings
                .push(format!("only the types with a price in the last week of {file} are known"));
        }
    }
    match priced(&market) {
        0 => Err(Failure::input(format!(
            "{file}: none of its instance types is in the market; give one that has them with --market"
        ))),
        known => {
            let (all, unknown) = (spot.types(), spot.types().saturating_sub(known));
            if unknown > 0 {
                warnings.push(format!("{unknown} of the {all} types in {file} are not in the market, and are never bought"));
            }
            Ok(market)
        }
    }
}

/// Another region is taken to sell every type in three zones, the fewest that AWS builds.
fn bundled_in(region: &str) -> Market {
    let mut market = bundled::market();
    if region == bundled::REGION {
        return market;
    }
    let names = ['a', 'b', 'c'].map(|letter| format!("{region}{letter}"));
    market.region = region.into();
    market.zones = bundled::assumed_zones(names.iter().map(String::as_str));
    for instance_type in &mut market.instance_types {
        let mut kinds = std::mem::take(&mut instance_type.offerings);
        kinds.sort_by_key(|offering| offering.capacity_type);
        kinds.dedup_by_key(|offering| offering.capacity_type);
        for zone in &market.zones {
            instance_type.offerings.extend(kinds.iter().cloned().map(|mut offering| {
                offering.zone = zone.id.clone();
                offering
            }));
        }
    }
    market
}
