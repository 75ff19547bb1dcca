//! Builds a market from the fetched records, filling their gaps from the last good market.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use chrono::{DateTime, Utc};
use itertools::chain;
use spotwright_benchmarks_data::{assumed_zones, instance_type, may_be_sold};
use spotwright_files::dates::rfc3339;
use spotwright_optimizer::{
    CapacityType, InstanceType, Market, Offering, UsdPerHour, Zone, ZoneId,
};

use super::Region;
use super::benchmarks::Benchmarks;
use super::provenance::Provenance;
use crate::builder::MarketBuilder;
use crate::live::Source;
use crate::live::price_history::{GRACE, Pool, PriceEstimate};
use crate::live::records::PublishedCap;
use crate::live::scores::caps::CapBounds;
use crate::live::scores::ledger::{Entry, Ledger, TRUSTED_FOR};

/// The bundled list prices, which stand in when the Pricing API has never answered.
static LIST_PRICES: LazyLock<BTreeMap<String, UsdPerHour>> = LazyLock::new(|| {
    let types = spotwright_benchmarks_data::market().instance_types.into_iter();
    types.filter_map(|t| Some((t.name.clone(), on_demand(&t)?.price))).collect()
});

impl Region {
    /// The best market that is known at `now`, if any is. Until spot prices have been read, that
    /// is the last good one.
    pub(crate) fn market(&self, ledger: &Ledger, now: DateTime<Utc>) -> Option<Market> {
        let Some(priced_at) = self.read_at(Source::SpotPrices) else {
            let mut market = self.last_good.clone();
            let notes = self.failure_notes(&market);
            market.notes.extend(notes);
            let sold = market.instance_types.iter().any(|t| !t.offerings.is_empty());
            return sold.then_some(market);
        };
        let used = Provenance::default();
        let mut assembly = Assembly { region: self, ledger, now, priced_at, used };
        let mut builder = MarketBuilder::new("aws", self.name(), Vec::new());
        (builder.market.as_of, builder.market.zones) = (Some(rfc3339(priced_at)), self.zones());
        if builder.market.zones.iter().all(|zone| zone.id.0.starts_with(self.name())) {
            builder.market.zone_id_label = None;
        }
        let benchmarks = Benchmarks::of(&self.last_good);
        benchmarks.describe(&mut builder.market);

        let last: BTreeMap<_, _> =
            self.last_good.instance_types.iter().map(|t| (&t.name, t)).collect();
        let priced = self.spot.pools().map(|(name, _)| name);
        let listed = self.on_demand.keys().filter(|_| self.is_public(Source::SpotPrices));
        let names: BTreeSet<_> =
            chain!(self.specs.keys(), last.keys().copied(), priced, listed).collect();
        for name in names {
            let last = last.get(name).copied();
            let live = self.specs.get(name).map(|spec| spec.instance_type());
            let Some(mut built) = live.or_else(|| last.cloned()).or_else(|| instance_type(name))
            else {
                assembly.used.unknown_types += 1;
                continue;
            };
            let imported = benchmarks.apply(&mut built);
            built.kubelet.observed_memory = last.and_then(|t| t.kubelet.observed_memory);
            let offerings = assembly.offerings(name, last, &builder.market.zones);
            // A type that is not on sale stays if it holds a user's own scores.
            if !offerings.is_empty() || imported {
                builder.add(name, Some(built), offerings);
            }
        }
        assembly.describe(&mut builder.market);
        Some(builder.market)
    }

    /// Local Zones are left out, as their list prices are not the region's. Only their ids have a
    /// second hyphen.
    fn zones(&self) -> Vec<Zone> {
        let priced = self.spot.pools().map(|(_, zone)| zone);
        let ids = self.zones.keys().chain(priced).map(|id| id.0.as_str());
        let is_by_name =
            |id: &str| id.strip_prefix(self.name()).is_some_and(|letter| letter.len() == 1);
        let mut zones =
            assumed_zones(ids.filter(|id| id.matches('-').count() < 2 || is_by_name(id)));
        for zone in &mut zones {
            if let Some(name) = self.zones.get(&zone.id) {
                (zone.name, zone.name_assumed) = (name.clone(), false);
            } else if let Some(last) = self.last_good.zones.iter().find(|last| last.id == zone.id) {
                zone.clone_from(last);
            } else {
                zone.name_assumed = true;
            }
        }
        zones
    }
}

/// Works out each type's offerings, and notes which fallbacks that took.
pub(super) struct Assembly<'a> {
    pub region: &'a Region,
    pub ledger: &'a Ledger,
    pub now: DateTime<Utc>,
    priced_at: DateTime<Utc>,
    pub used: Provenance,
}

impl Assembly<'_> {
    fn offerings(
        &mut self,
        name: &str,
        last: Option<&InstanceType>,
        zones: &[Zone],
    ) -> Vec<Offering> {
        let region = self.region;
        let entries = self.ledger.of_type(region.name(), name);
        let last_offerings = last.map_or(&[][..], |t| &t.offerings);
        let measured_risk =
            || last_offerings.iter().filter(|o| !o.risk_estimated).find_map(|o| o.risk);
        let risk = region.risks.get(name).copied().or_else(measured_risk);

        let (mut offerings, mut sold_in) = (Vec::new(), Vec::new());
        for zone in zones {
            let pool = (name.to_owned(), zone.id.clone());
            let mut last_here = last_offerings.iter().filter(|o| o.zone == zone.id);
            let last_spot = last_here.clone().find(|o| o.capacity_type == CapacityType::Spot);
            let estimate = region.spot.estimate(&pool).or_else(|| self.recent(last_spot?));
            let sold = match &region.offerings {
                Some(offered) => offered.contains(&pool),
                None if estimate.is_some() || last_here.next().is_some() => true,
                // The feeds do not say where a type is sold, and one with no spot price must still have its list price.
                None => region.is_public(Source::SpotPrices) && may_be_sold(name, &zone.id.0),
            };
            if !sold {
                continue;
            }
            sold_in.push(&zone.id);
            if let Some(PriceEstimate { price, volatility }) = estimate {
                let mut spot = Offering::new(zone.id.clone(), CapacityType::Spot, price);
                (spot.volatility, spot.risk) = (volatility, risk);
                (spot.cap, spot.placement_score) = self.cap(&pool, &entries, last_spot);
                offerings.push(spot);
            }
        }
        if let Some((price, estimated)) = self.list_price(name, last, &offerings) {
            self.used.estimated_list_prices |= estimated && !sold_in.is_empty();
            offerings.extend(sold_in.into_iter().map(|zone: &ZoneId| {
                let mut offering = Offering::new(zone.clone(), CapacityType::OnDemand, price);
                offering.price_estimated = estimated;
                offering
            }));
        }
        offerings
    }

    /// The last good price of a pool that the fetches lack, for as long as they would keep it.
    fn recent(&self, last: &Offering) -> Option<PriceEstimate> {
        let age = self.priced_at - self.region.last_fetched(Source::SpotPrices)?;
        (age <= GRACE).then_some(PriceEstimate { price: last.price, volatility: last.volatility })
    }

    /// The price, and whether it is an estimate.
    fn list_price(
        &self,
        name: &str,
        last: Option<&InstanceType>,
        spot: &[Offering],
    ) -> Option<(UsdPerHour, bool)> {
        let region = self.region;
        let earlier = last.and_then(on_demand).filter(|o| !o.price_estimated).map(|o| o.price);
        if let Some(price) = region.on_demand.get(name).copied().or(earlier) {
            return Some((price, false));
        }
        let source = Source::OnDemandPrices;
        if region.read_at(source).or(region.last_fetched(source)).is_some() {
            return None;
        }
        // Other regions are dearer than the bundled one, and no list price is below the spot price.
        let price = spot.iter().map(|o| o.price.0).fold(LIST_PRICES.get(name)?.0, f64::max);
        Some((UsdPerHour(price), true))
    }

    /// The cap, and the score of a single node.
    fn cap(
        &mut self,
        pool: &Pool,
        entries: &[&Entry],
        last: Option<&Offering>,
    ) -> (Option<u32>, Option<u8>) {
        let trusted = |published: &PublishedCap| self.now - published.at < TRUSTED_FOR;
        let own = CapBounds::of(entries, &pool.1, self.now);
        let spotlake = self.region.spotlake.get(pool).copied().filter(trusted);
        let carried = (last.filter(|_| own.since.is_none() && spotlake.is_none()))
            .and_then(|o| {
                let at = self.region.last_scored()?;
                Some(PublishedCap { cap: o.cap?, single_node: o.placement_score, at })
            })
            .filter(trusted);
        let earliest = |times: [Option<DateTime<Utc>>; 3]| times.into_iter().flatten().min();
        self.used.scores = earliest([self.used.scores, own.since, carried.map(|c| c.at)]);
        self.used.spotlake = earliest([self.used.spotlake, spotlake.map(|c| c.at), None]);
        self.used.own_scores |= own.since.is_some();
        let elsewhere = spotlake.or(carried);
        let single_node = own.single_node.or(elsewhere.and_then(|c| c.single_node));
        (own.cap(elsewhere.map(|c| c.cap)), single_node)
    }
}

fn on_demand(instance_type: &InstanceType) -> Option<&Offering> {
    instance_type.offerings.iter().find(|o| o.capacity_type == CapacityType::OnDemand)
}
