//! What the cloud charges on each day, what a buyer can know of that beforehand, and what it takes back.

use std::collections::{BTreeMap, BTreeSet};

use spotwright_core::time::Time;
use spotwright_optimizer::{
    CapacityType, InstanceType, Market, NodeGroup, Offering, UsdPerHour, ZoneId, reprice,
};

use super::Scenario;
use super::cloud::Cloud;
use super::models::hazard::Hazard;
use super::models::{Prices, Recording};

/// A type with no spot price for this long is not on sale, as in `market import`.
const ON_SALE_DAYS: i64 = 7;
/// The live market plans on the higher of the last price and the mean of this many days.
const SMOOTHING_DAYS: i64 = 3;

/// By name.
pub(super) type Machines = BTreeMap<String, Machine>;
pub(super) type Pools = BTreeSet<(String, ZoneId)>;

pub(super) fn pool_of(nodes: &NodeGroup) -> (String, ZoneId) {
    (nodes.instance_type.clone(), nodes.zone.clone())
}

/// What is true of a node, and not known to any controller. With no cluster around them, identical nodes share one.
pub(super) struct Machine {
    /// Their kind and number, and the pods of nodes that are in no cluster.
    pub nodes: NodeGroup,
    /// The number of the day of their launch.
    pub since: u32,
    /// Of each, today.
    pub price: f64,
    /// `None` in a pool that has a recording.
    pub hazard: Option<Hazard>,
    /// When its warning comes.
    pub warned: Option<Time>,
    /// Once it is warned, when it is taken with whatever still runs on it.
    pub ends: Option<Time>,
}

impl Machine {
    pub fn count(&self) -> f64 {
        self.nodes.count.into()
    }

    /// On all of them.
    pub fn pods(&self) -> f64 {
        self.count() * self.nodes.pods.iter().map(|placed| f64::from(placed.count)).sum::<f64>()
    }

    /// Of each.
    pub fn interruptions_a_day(&self) -> f64 {
        self.hazard.unwrap_or_default().per_day
    }
}

impl<'a> Cloud<'a> {
    pub fn machine(&self, nodes: NodeGroup) -> Machine {
        let is_modelled = self.scenario.interrupts && self.recording(&nodes).is_none();
        let hazard = is_modelled.then(|| self.hazards.of(&(&nodes).into()));
        let (since, price) = (self.day(), self.bill(&nodes));
        Machine { nodes, since, price, hazard, warned: None, ends: None }
    }

    pub fn recording(&self, nodes: &NodeGroup) -> Option<&'a Recording> {
        let recording = self.scenario.recordings.get(&pool_of(nodes));
        recording.filter(|_| nodes.capacity_type == CapacityType::Spot)
    }

    /// Today's, for an offering that the scenario's market has at `listed`.
    pub fn list_price(&self, name: &str, kind: CapacityType, listed: Option<f64>) -> Option<f64> {
        let Scenario { prices, on_demand_prices, replaces_prices, .. } = self.scenario;
        let series = if kind == CapacityType::Spot { prices } else { on_demand_prices };
        let recorded = series.as_ref().and_then(|series| {
            let today = series.paid(name, self.date())?;
            let moved = || Some(listed? * (today / series.paid(name, self.first_date)?));
            if *replaces_prices { Some(today) } else { moved() }
        });
        recorded.or(listed)
    }

    /// What one of `nodes` costs an hour today, under the policy's discounts, commitments and node charge.
    pub fn bill(&self, nodes: &NodeGroup) -> f64 {
        let NodeGroup { instance_type: name, zone, capacity_type: kind, count, .. } = nodes;
        // Where the market lacks their own zone, the dearest stands in.
        let sold = self.catalog.instance_type(name).into_iter();
        let offerings = sold.flat_map(|sold| sold.offerings_of(*kind));
        let listed = offerings.max_by_key(|own| (own.zone == *zone, own.price.0.to_bits()));
        let price = self.list_price(name, *kind, listed.map(|own| own.price.0)).map(UsdPerHour);
        let (mut billed, mut market) = (InstanceType::default(), Market::default());
        billed.name.clone_from(name);
        billed.offerings.extend(price.map(|price| Offering::new(zone.clone(), *kind, price)));
        market.instance_types.push(billed);
        let all = reprice(&market, &self.scenario.policy, std::slice::from_ref(nodes));
        all.cost.0 / f64::from(*count)
    }

    /// Gives a copy of the scenario's market the prices of earlier days, and none of the spot pools in `set_aside`.
    pub fn show_past(&self, copy: &mut Market, is_smoothed: bool, set_aside: &Pools) {
        let Scenario { market, prices, on_demand_prices, .. } = self.scenario;
        let past = |prices: &'a Option<Prices>| Some(prices.as_ref()?.before(self.date()));
        let (Some(spot), on_demand) = (past(prices), past(on_demand_prices)) else { return };
        for (shown, known) in copy.instance_types.iter_mut().zip(&market.instance_types) {
            let name = &known.name;
            shown.offerings.clear();
            let Some(last) = spot.last_within(name, ON_SALE_DAYS) else { continue };
            let mean = spot.mean_within(name, SMOOTHING_DAYS).filter(|_| is_smoothed);
            let spot_price = mean.map_or(last, |mean| mean.max(last));
            let list_price = on_demand.map(|past| past.last(name));
            for offering in &known.offerings {
                let (zone, mut offered) = (&offering.zone, offering.clone());
                if offering.capacity_type == CapacityType::Spot {
                    offered.price = UsdPerHour(spot_price);
                    let is_open = !set_aside.iter().any(|pool| pool.0 == *name && pool.1 == *zone);
                    shown.offerings.extend(is_open.then_some(offered));
                    let listed = |usd| Offering::new(zone.clone(), CapacityType::OnDemand, usd);
                    shown.offerings.extend(list_price.flatten().map(UsdPerHour).map(listed));
                // Spot never costs more than on-demand, so a lower list price is of another time or place.
                } else if list_price.is_none() && offering.price.0 >= last {
                    shown.offerings.push(offered);
                }
            }
        }
    }
}
