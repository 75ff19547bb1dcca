//! The feed behind AWS's Spot Instance Advisor.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use spotwright_optimizer::Offering;

use super::not_the_feed;
use crate::live::Failure;
use crate::live::records::{Fetched, Records, identifier};

pub(crate) const URL: &str = "https://spot-bid-advisor.s3.amazonaws.com/spot-advisor-data.json";

/// Other regions stay as text: the feed is large, and damage there is no concern.
#[derive(Deserialize)]
struct Feed<'a> {
    #[serde(borrow)]
    spot_advisor: BTreeMap<String, &'a RawValue>,
}

#[derive(Deserialize)]
struct Region<'a> {
    #[serde(borrow, rename = "Linux")]
    linux: BTreeMap<String, &'a RawValue>,
}

#[derive(Deserialize)]
struct Advice {
    /// The band, from 0 (under 5% a month) to 4 (over 20%).
    r: usize,
}

/// Each type's monthly risk in `region`, from a saved copy of the feed.
pub fn spot_advisor_risks(feed: &str, region: &str) -> Result<BTreeMap<String, f64>, Failure> {
    Ok(risks(feed, region)?.into_iter().flatten().collect())
}

pub(crate) fn parse(feed: &str, region: &str) -> Result<Fetched, Failure> {
    Fetched::of(risks(feed, region)?, Records::Interruptions)
}

/// A malformed entry is `None`.
fn risks(feed: &str, region: &str) -> Result<Vec<Option<(String, f64)>>, Failure> {
    let feed: Feed = serde_json::from_str(feed).map_err(|e| not_the_feed(&e))?;
    let types = (feed.spot_advisor.get(region))
        .and_then(|text| serde_json::from_str::<Region>(text.get()).ok())
        .ok_or_else(|| Failure::Unusable(format!("it has no Linux bands for {region}")))?;
    let risks = types.linux.iter().map(|(name, advice)| {
        let advice: Advice = serde_json::from_str(advice.get()).ok()?;
        Some((identifier(name)?, *Offering::BAND_RISK.get(advice.r)?))
    });
    Ok(risks.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    const FEED: &str = r#"{"spot_advisor": {"x": 7, "eu-west-1": {
        "Windows": {"a.large": {"r": 0}},
        "Linux": {"a.large": {"s": 70, "r": 4}, "b.large": {"r": 5}, "c.large": null}}}}"#;

    #[test]
    fn reads_the_linux_bands_and_skips_malformed_ones() {
        let Fetched { records: Records::Interruptions(risks), malformed } =
            parse(FEED, "eu-west-1").unwrap()
        else {
            panic!("not bands")
        };
        assert_eq!((risks, malformed), ([("a.large".into(), 0.25)].into(), 2));
    }

    #[test]
    fn names_a_missing_region_and_a_page_that_is_not_the_feed() {
        assert!(parse(FEED, "us-east-1").unwrap_err().to_string().contains("us-east-1"));
        assert!(parse("<html>", "x").unwrap_err().to_string().contains("line 1 column 1"));
    }
}
