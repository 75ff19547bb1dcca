//! SpotLake's table of the latest figures per pool, in which −1 is a missing value.

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::value::RawValue;
use spotwright_files::dates;
use spotwright_optimizer::ZoneId;

use super::not_the_feed;
use crate::live::Failure;
use crate::live::records::{Fetched, PublishedCap, Records, identifier};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Row {
    instance_type: String,
    region: String,
    #[serde(rename = "AZ")]
    zone: Option<String>,
    #[serde(rename = "SPS")]
    single_node: Option<f64>,
    t3: Option<f64>,
    time: Option<String>,
}

/// A row with no time of its own dates from `now`.
pub(crate) fn parse(feed: &str, region: &str, now: DateTime<Utc>) -> Result<Fetched, Failure> {
    let rows: Vec<&RawValue> = serde_json::from_str(feed).map_err(|e| not_the_feed(&e))?;
    let has_cap = |row: &Row| row.region == region && row.t3.is_some_and(|t3| t3 >= 0.0);
    let rows = rows.iter().map(|row| serde_json::from_str::<Row>(row.get()).ok());
    let caps = rows.filter(|row| row.as_ref().is_none_or(has_cap)).map(|row| {
        let row = row?;
        let published = PublishedCap {
            cap: row.t3? as u32,
            single_node: row.single_node.filter(|s| (1.0..=10.0).contains(s)).map(|s| s as u8),
            at: row.time.map_or(Ok(now), |text| dates::parse(&text, || None)).ok()?.min(now),
        };
        Some(((identifier(&row.instance_type)?, ZoneId(identifier(&row.zone?)?)), published))
    });
    Fetched::of(caps, Records::SpotLake)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::live::samples::{hour, pool};

    #[test]
    fn reads_one_region_s_caps_and_takes_minus_one_as_missing() {
        let feed = r#"[
            {"InstanceType": "a.large", "Region": "r", "AZ": "az1", "SPS": 3.0, "T3": 25, "Time": "2026-01-01 02:00:00"},
            {"InstanceType": "b.large", "Region": "r", "AZ": "az1", "SPS": -1, "T3": 0},
            {"InstanceType": "c.large", "Region": "r", "AZ": "az1", "SPS": -1, "T3": -1},
            {"InstanceType": "d.large", "Region": "other", "AZ": "az1", "T3": 5},
            {"InstanceType": 7}]"#;
        let Fetched { records: Records::SpotLake(caps), malformed } =
            parse(feed, "r", hour(5)).unwrap()
        else {
            panic!("not caps")
        };
        let expected = [
            (pool("a.large", "az1"), PublishedCap { cap: 25, single_node: Some(3), at: hour(2) }),
            (pool("b.large", "az1"), PublishedCap { cap: 0, single_node: None, at: hour(5) }),
        ];
        assert_eq!((caps, malformed), (expected.into(), 1));
    }
}
