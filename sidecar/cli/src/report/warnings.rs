//! Which of a reply's warnings call for action.
//!
//! A report for people warns only of what its reader can change. What a plan merely had to assume is listed at its
//! end. JSON keeps both in `warnings`.

use chrono::{DateTime, TimeDelta, Utc};
use spotwright_proto::v1::MarketSummary;
use spotwright_server::markets;

use super::document::Document;

/// Spot prices move daily, and a fetched market stays in the cache for good.
const OLD_PRICES: TimeDelta = TimeDelta::days(7);

/// Words that mark an assumption. A reply may come from a server of another release, so its text is all that there is
/// to go by, and a sentence that is not known here stays a warning.
const ASSUMPTIONS: &[&str] = &[
    "every node is assumed to run ",
    " leaves out types with no measured score",
    " leaves out spot pools with no risk band",
    " is inferred, not measured",
    "zone names differ between accounts; ",
    "costs are at the prices of NodeOverlay ",
    "Spot prices are those of the region's cheapest zone",
    "so it is planned as one zone",
    "Types left out as their specs are unknown",
    "Malformed records of ",
    "both bills leave out ",
    " in their own zone count as the dearest of their type",
];

fn is_assumption(warning: &str) -> bool {
    ASSUMPTIONS.iter().any(|words| warning.contains(words))
}

/// Estimates have a warning of their own, and only AWS's prices can be fetched.
fn old_prices(market: Option<&MarketSummary>, now: DateTime<Utc>) -> Option<String> {
    let market = market.filter(|market| !market.estimated && market.cloud == "aws")?;
    let age = markets::age(&market.as_of, now).filter(|age| *age > OLD_PRICES)?;
    Some(format!(
        "the prices are {} days old; `spotwright market fetch --public --region {}` gets today's",
        age.num_days(),
        market.region
    ))
}

/// An empty document with those of `warnings` that the reader can act on.
pub fn document(
    warnings: &[String],
    market: Option<&MarketSummary>,
    now: DateTime<Utc>,
) -> Document {
    let own = warnings.iter().filter(|own| !is_assumption(own)).cloned();
    let warnings = old_prices(market, now).into_iter().chain(own).collect();
    Document { warnings, ..Document::default() }
}

/// Lists the others.
pub fn assumptions(document: &mut Document, warnings: &[String]) {
    let assumed = warnings.iter().filter(|own| is_assumption(own));
    document.facts(assumed.map(|text| ("Note", text.clone())));
}
