//! What one source said, in typed values.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use spotwright_benchmarks_data::Spec;
use spotwright_optimizer::{UsdPerHour, ZoneId};

use crate::live::Failure;
use crate::live::price_history::{Changes, Pool};

/// The valid records of an answer, and how many were not.
#[derive(Debug)]
pub(crate) struct Fetched {
    pub records: Records,
    pub malformed: usize,
}

impl Fetched {
    /// From records of which the malformed are `None`. An answer with no valid one is a failure.
    pub fn of<T, All: FromIterator<T>>(
        records: impl IntoIterator<Item = Option<T>>,
        kind: fn(All) -> Records,
    ) -> Result<Self, Failure> {
        let mut malformed = 0;
        let counted = records.into_iter().inspect(|r| malformed += usize::from(r.is_none()));
        let mut valid = counted.flatten().peekable();
        valid.peek().ok_or_else(|| Failure::Unusable("it has no sound record".into()))?;
        Ok(Self { records: kind(valid.collect()), malformed })
    }
}

#[derive(Debug)]
pub(crate) enum Records {
    /// Names by id.
    Zones(BTreeMap<ZoneId, String>),
    InstanceTypes(Vec<Spec>),
    Offerings(BTreeSet<Pool>),
    SpotPrices(BTreeMap<(String, ZoneRef), Changes>),
    OnDemandPrices(Prices),
    /// From the public feeds, which know no zones.
    PublicSpotPrices(Prices),
    PublicOnDemandPrices(Prices),
    /// Monthly risk by type.
    Interruptions(BTreeMap<String, f64>),
    SpotLake(BTreeMap<Pool, PublishedCap>),
}

/// By instance type.
pub(crate) type Prices = BTreeMap<String, UsdPerHour>;

/// An instance type, a zone, and a price with the time that it took effect.
pub(crate) type PriceChange = (String, ZoneRef, (DateTime<Utc>, UsdPerHour));

/// Price changes gathered page by page. As a flat list, a large region's would take 12 MB.
#[derive(Debug, Default)]
pub(crate) struct PriceChanges {
    pub by_pool: BTreeMap<(String, ZoneRef), Changes>,
    pub malformed: usize,
}

impl Extend<Option<PriceChange>> for PriceChanges {
    fn extend<Page: IntoIterator<Item = Option<PriceChange>>>(&mut self, page: Page) {
        for record in page {
            match record {
                Some((name, zone, change)) => {
                    self.by_pool.entry((name, zone)).or_default().push(change)
                }
                None => self.malformed += 1,
            }
        }
    }
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ZoneRef {
    Id(ZoneId),
    Name(String),
}

/// A pool's availability as someone else measured it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct PublishedCap {
    pub cap: u32,
    pub single_node: Option<u8>,
    pub at: DateTime<Utc>,
}

/// `text`, if it can be the name of a region, zone or instance type.
pub(crate) fn identifier(text: &str) -> Option<String> {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '.';
    let valid = text.starts_with(|c: char| c.is_ascii_lowercase()) && text.chars().all(allowed);
    (valid && text.len() <= 63).then(|| text.into())
}
