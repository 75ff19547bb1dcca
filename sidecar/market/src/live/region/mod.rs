//! Everything known of one region: the last good market, and what was fetched since.
//!
//! A fetch only adds to what is known, or is rejected whole. [`Region::market`] lays the
//! records over the last good market, so a source that fails keeps its old figures and their date.

mod assemble;
mod benchmarks;
mod provenance;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

pub use benchmarks::unscored_families;
use chrono::{DateTime, TimeDelta, Utc};
use itertools::iproduct;
use spotwright_benchmarks_data::{Spec, aws_market, may_be_sold, zone_ids};
use spotwright_optimizer::{CapacityType, Market, UsdPerHour, ZoneId};

use crate::live::price_history::{Changes, Pool, PriceHistory};
use crate::live::records::{Fetched, PublishedCap, Records, ZoneRef, identifier};
use crate::live::{Failure, Source};

/// A listing that has lost half its pools is taken for a fault, until it has said so for this long.
const SHRINKAGE_REJECTED_FOR: TimeDelta = TimeDelta::days(1);

/// The latest records of each source, for one region.
#[derive(Debug, Default)]
pub struct Region {
    last_good: Market,
    zones: BTreeMap<ZoneId, String>,
    specs: BTreeMap<String, Spec>,
    offerings: Option<BTreeSet<Pool>>,
    spot: PriceHistory,
    on_demand: BTreeMap<String, UsdPerHour>,
    risks: BTreeMap<String, f64>,
    spotlake: BTreeMap<Pool, PublishedCap>,
    health: BTreeMap<Source, Health>,
}

#[derive(Debug, Default)]
struct Health {
    read_at: Option<DateTime<Utc>>,
    /// Pools in the last accepted listing.
    pools: usize,
    malformed: usize,
    /// That listing came from a public feed.
    is_public: bool,
    /// Of the last attempt.
    failure: Option<Failure>,
}

/// Whether `name` has the form of an AWS region's, and so is safe in a host or file name.
pub fn is_region_name(name: &str) -> bool {
    let mut parts = name.rsplit('-');
    let numbered = parts.next().is_some_and(|number| number.parse::<u8>().is_ok());
    identifier(name).is_some() && !name.contains('.') && numbered && parts.count() >= 2
}

impl Region {
    /// Starts from `last_good`, which must be of this region, or from nothing.
    pub fn new(name: &str, last_good: Option<Market>) -> Self {
        let bundled = aws_market(name);
        let last_good = last_good.unwrap_or_else(|| bundled.clone());
        let mut region = Self { last_good, ..Self::default() };
        if benchmarks::outdated(&region.last_good, &bundled) {
            region.use_scores_of(&bundled);
        }
        region
    }

    pub(crate) fn name(&self) -> &str {
        &self.last_good.region
    }

    pub(crate) fn spot_prices_wanted_from(&self, now: DateTime<Utc>) -> DateTime<Utc> {
        // The feed's prices are no part of the account's history.
        let unread = PriceHistory::default();
        if self.is_public(Source::SpotPrices) { &unread } else { &self.spot }.wanted_from(now)
    }

    pub(crate) fn read_at(&self, source: Source) -> Option<DateTime<Utc>> {
        self.health.get(&source)?.read_at
    }

    /// Whether the figures of `source` came from a public feed.
    pub(crate) fn is_public(&self, source: Source) -> bool {
        self.health.get(&source).is_some_and(|health| health.is_public)
    }

    pub(crate) fn tried(&self, source: Source) -> bool {
        self.health.contains_key(&source)
    }

    /// Takes in the result of an attempt that began at `now`, and says whether it was of use.
    pub(crate) fn record(
        &mut self,
        source: Source,
        result: Result<Fetched, Failure>,
        now: DateTime<Utc>,
    ) -> Result<(), Failure> {
        let outcome = result.and_then(|fetched| self.accept(source, fetched, now));
        self.set_outcome(source, &outcome);
        outcome
    }

    pub(crate) fn set_outcome(&mut self, source: Source, outcome: &Result<(), Failure>) {
        self.health.entry(source).or_default().failure = outcome.clone().err();
    }

    fn accept(
        &mut self,
        source: Source,
        fetched: Fetched,
        now: DateTime<Utc>,
    ) -> Result<(), Failure> {
        let Fetched { records, mut malformed } = fetched;
        let is_public =
            matches!(records, Records::PublicSpotPrices(_) | Records::PublicOnDemandPrices(_));
        match records {
            Records::Zones(zones) => self.zones.extend(zones),
            Records::InstanceTypes(specs) => {
                self.specs.extend(specs.into_iter().map(|spec| (spec.name.clone(), spec)));
            }
            Records::Offerings(mut pools) => {
                self.check_size(source, pools.len(), now)?;
                if malformed > 0 {
                    // Any pool that is missing may be one of the malformed.
                    pools.extend(self.offerings.take().unwrap_or_else(|| self.last_pools(None)));
                }
                self.offerings = Some(pools);
            }
            Records::SpotPrices(changes) => {
                let pools = self.by_pool(changes, &mut malformed)?;
                self.check_size(source, pools.len(), now)?;
                if self.is_public(source) {
                    self.spot = PriceHistory::default();
                }
                self.spot.add(pools, now);
            }
            Records::PublicSpotPrices(prices) => {
                let zones = self.assumed_zone_ids();
                let pools = iproduct!(&prices, &zones)
                    .filter(|((name, _), zone)| may_be_sold(name, &zone.0));
                let pools: BTreeMap<_, _> = pools
                    .map(|((name, price), zone)| {
                        ((name.clone(), zone.clone()), vec![(now, *price)])
                    })
                    .collect();
                self.check_size(source, pools.len(), now)?;
                self.spot.add(pools, now);
            }
            Records::OnDemandPrices(prices) | Records::PublicOnDemandPrices(prices) => {
                self.on_demand.extend(prices)
            }
            Records::Interruptions(risks) => self.risks.extend(risks),
            Records::SpotLake(caps) => self.spotlake.extend(caps),
        }
        let health = self.health.entry(source).or_default();
        (health.read_at, health.malformed, health.is_public) = (Some(now), malformed, is_public);
        if self.read_at(Source::SpotPrices).is_some() {
            // Labels are half of a market's memory, and live specs now supply them.
            let superseded = self.last_good.instance_types.iter_mut();
            superseded.filter(|t| self.specs.contains_key(&t.name)).for_each(|t| t.labels.clear());
        }
        Ok(())
    }

    /// The account's zones if it has named them, or else the region's bundled ones, or else three by name.
    fn assumed_zone_ids(&self) -> Vec<ZoneId> {
        let by_name = ['a', 'b', 'c'].map(|letter| ZoneId(format!("{}{letter}", self.name())));
        let known = [self.zones.keys().cloned().collect(), zone_ids(self.name())];
        known.into_iter().find(|ids: &Vec<_>| !ids.is_empty()).unwrap_or(by_name.into())
    }

    fn by_pool(
        &self,
        fetched: BTreeMap<(String, ZoneRef), Changes>,
        malformed: &mut usize,
    ) -> Result<BTreeMap<Pool, Changes>, Failure> {
        // Names differ between accounts, and a snapshot may come from another: use only live ones.
        let ids: BTreeMap<_, _> = self.zones.iter().map(|(id, name)| (name, id)).collect();
        let mut pools = BTreeMap::<_, Changes>::new();
        for ((instance_type, zone), changes) in fetched {
            let id = match zone {
                ZoneRef::Id(id) => Some(id),
                ZoneRef::Name(name) => ids.get(&name).copied().cloned(),
            };
            match id {
                Some(id) => pools.entry((instance_type, id)).or_default().extend(changes),
                None => *malformed += changes.len(),
            }
        }
        if pools.is_empty() {
            return Err(Failure::Unusable("it names zones whose ids could not be read".into()));
        }
        Ok(pools)
    }

    fn check_size(
        &mut self,
        source: Source,
        pools: usize,
        now: DateTime<Utc>,
    ) -> Result<(), Failure> {
        let earlier = match self.health.get(&source) {
            Some(&Health { read_at: Some(at), pools, .. }) => Some((at, pools)),
            _ => (self.last_fetched(source))
                .map(|at| (at, self.last_pools(Some(CapacityType::Spot)).len())),
        };
        if let Some((at, before)) = earlier
            && now - at < SHRINKAGE_REJECTED_FOR
            && pools < before.div_ceil(2)
        {
            return Err(Failure::Unusable(format!("it lists {pools} pools, down from {before}")));
        }
        self.health.entry(source).or_default().pools = pools;
        Ok(())
    }

    /// When the last good market read `source` from AWS, if that is where it had it from.
    fn last_fetched(&self, source: Source) -> Option<DateTime<Utc>> {
        let entry = source
            .entry_in(&self.last_good)
            .filter(|s| s.origin == source.origin() || Some(&*s.origin) == source.feed())?;
        entry.as_of.as_ref()?.parse().ok()
    }

    fn last_pools(&self, only: Option<CapacityType>) -> BTreeSet<Pool> {
        let pools = self.last_good.instance_types.iter().flat_map(|t| {
            let sold =
                t.offerings.iter().filter(move |o| only.is_none_or(|c| c == o.capacity_type));
            sold.map(|offering| (t.name.clone(), offering.zone.clone()))
        });
        pools.collect()
    }
}
