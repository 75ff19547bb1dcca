//! The market as a strategy sees it on one day, and as its nodes are billed.

use std::collections::BTreeSet;

use chrono::NaiveDate;
use spotwright_optimizer::{
    CapacityType, InstanceType, Market, NodeGroup, Offering, Strategy, UsdPerHour, ZoneId, reprice,
};

use super::Replay;

/// A type with no spot price for this long is not on sale, as in `market import`.
const ON_SALE_DAYS: i64 = 7;
/// The live market plans on the higher of the last price and the mean of this many days.
const SMOOTHING_DAYS: i64 = 3;

pub(super) type Pools = BTreeSet<(String, ZoneId)>;

pub(super) struct DailyMarket<'a> {
    replay: &'a Replay<'a>,
    /// Rivals go by the last price alone, since smoothing is part of Spotwright.
    smoothed: bool,
    market: Market,
}

impl<'a> DailyMarket<'a> {
    pub fn new(replay: &'a Replay<'a>, strategy: Strategy) -> Self {
        Self { replay, smoothed: strategy == Strategy::Spotwright, market: replay.market.clone() }
    }

    /// What is for sale when `day` begins, less the spot pools in `set_aside`.
    pub fn on(&mut self, day: NaiveDate, set_aside: &Pools) -> &Market {
        let Replay { market, spot, on_demand, .. } = self.replay;
        let (spot, on_demand) = (spot.before(day), on_demand.map(|prices| prices.before(day)));
        for (shown, known) in self.market.instance_types.iter_mut().zip(&market.instance_types) {
            let name = &known.name;
            shown.offerings.clear();
            let Some(last) = spot.last_within(name, ON_SALE_DAYS) else { continue };
            let mean = spot.mean_within(name, SMOOTHING_DAYS).filter(|_| self.smoothed);
            let spot_price = mean.map_or(last, |mean| mean.max(last));
            let recorded_list_price = on_demand.map(|past| past.last(name));

            let is_set_aside =
                |zone: &ZoneId| set_aside.iter().any(|p| p.0 == *name && p.1 == *zone);
            for offering in &known.offerings {
                let mut offer = |capacity_type, price| {
                    let mut offered = match capacity_type == offering.capacity_type {
                        true => offering.clone(),
                        false => {
                            Offering::new(offering.zone.clone(), capacity_type, offering.price)
                        }
                    };
                    offered.price = UsdPerHour(price);
                    shown.offerings.push(offered);
                };
                if offering.capacity_type == CapacityType::Spot {
                    if !is_set_aside(&offering.zone) {
                        offer(CapacityType::Spot, spot_price);
                    }
                    if let Some(Some(price)) = recorded_list_price {
                        offer(CapacityType::OnDemand, price);
                    }
                // Spot never costs more than on-demand, so a lower list price is of another time or place.
                } else if recorded_list_price.is_none() && offering.price.0 >= last {
                    offer(offering.capacity_type, offering.price.0);
                }
            }
        }
        &self.market
    }

    /// What `nodes` cost an hour on `day`, under the policy's discounts, commitments and node charge.
    pub fn bill(&self, day: NaiveDate, nodes: &NodeGroup) -> UsdPerHour {
        let Replay { spot, on_demand, request, .. } = self.replay;
        let series =
            if nodes.capacity_type == CapacityType::Spot { Some(*spot) } else { *on_demand };
        // With no offering, `reprice` keeps the price that the nodes were bought at.
        let price = series.and_then(|series| series.paid(&nodes.instance_type, day));
        let offering =
            |price| Offering::new(nodes.zone.clone(), nodes.capacity_type, UsdPerHour(price));
        let mut billed = InstanceType::default();
        billed.name.clone_from(&nodes.instance_type);
        billed.offerings.extend(price.map(offering));
        let mut market = Market::default();
        market.instance_types.push(billed);
        reprice(&market, &request.policy, std::slice::from_ref(nodes)).cost
    }
}
