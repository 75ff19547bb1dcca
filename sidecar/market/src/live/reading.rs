//! What one source said, in typed values.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use spotwright_benchmarks_data::Spec;
use spotwright_optimizer::{UsdPerHour, ZoneId};

use crate::live::Failure;
use crate::live::price_history::{Changes, Pool};

/// The sound records of an answer, and how many were not.
#[derive(Debug)]
pub(crate) struct Reading {
    pub records: Records,
    pub malformed: usize,
}

impl Reading {
    /// From records of which the malformed are `None`.
    pub fn of<T, All: FromIterator<T>>(
        records: impl IntoIterator<Item = Option<T>>,
        kind: fn(All) -> Records,
    ) -> Self {
        let mut malformed = 0;
        let counted = records.into_iter().inspect(|r| malformed += usize::from(r.is_none()));
        let records = kind(counted.flatten().collect());
        Self { records, malformed }
    }

    pub fn unless_empty(self) -> Result<Self, Failure> {
        if self.records.is_empty() {
            return Err(Failure::Unusable("it has no sound record".into()));
        }
        Ok(self)
    }
}

#[derive(Debug)]
pub(crate) enum Records {
    /// Names by id.
    Zones(BTreeMap<ZoneId, String>),
    InstanceTypes(Vec<Spec>),
    Offerings(BTreeSet<Pool>),
    SpotPrices(BTreeMap<(String, ZoneRef), Changes>),
    OnDemandPrices(BTreeMap<String, UsdPerHour>),
    /// Monthly risk by type.
    Interruptions(BTreeMap<String, f64>),
    SpotLake(BTreeMap<Pool, PublishedCap>),
}

impl Records {
    fn is_empty(&self) -> bool {
        match self {
            Self::Zones(all) => all.is_empty(),
            Self::InstanceTypes(all) => all.is_empty(),
            Self::Offerings(all) => all.is_empty(),
            Self::SpotPrices(all) => all.is_empty(),
            Self::OnDemandPrices(all) => all.is_empty(),
            Self::Interruptions(all) => all.is_empty(),
            Self::SpotLake(all) => all.is_empty(),
        }
    }
}

#[derive(Debug)]
pub(crate) struct PriceChange {
    pub instance_type: String,
    pub zone: ZoneRef,
    pub at: DateTime<Utc>,
    pub price: UsdPerHour,
}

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
                Some(PriceChange { instance_type, zone, at, price }) => {
                    self.by_pool.entry((instance_type, zone)).or_default().push((at, price));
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
    let sound = text.starts_with(|c: char| c.is_ascii_lowercase()) && text.chars().all(allowed);
    (sound && text.len() <= 63).then(|| text.into())
}
