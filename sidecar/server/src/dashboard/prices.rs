//! Which prices a figure rests on, so that a page can tell how old they are and when they have changed.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use spotwright_optimizer::{Market, Offering, Zone};

use crate::shared::Markets;

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Prices {
    region: String,
    /// Changes with any price, risk, cap or CPU score.
    pub version: String,
    as_of: Option<String>,
    estimated: bool,
    /// The monthly risk that plans count on where a spot pool has no published one.
    unknown_risk: f64,
    pub zones: Vec<Zone>,
}

impl Prices {
    pub fn of(market: &Market) -> Self {
        let mut hasher = DefaultHasher::new();
        for own in &market.instance_types {
            (&own.name, own.scores.cpu.map(|score| score.value.to_bits())).hash(&mut hasher);
            for Offering { zone, capacity_type, price, risk, cap, .. } in &own.offerings {
                (zone, capacity_type, price.0.to_bits(), risk.map(f64::to_bits), cap)
                    .hash(&mut hasher);
            }
        }
        Self {
            region: market.region.clone(),
            version: format!("{:016x}", hasher.finish()),
            as_of: market.as_of.clone(),
            estimated: market.estimated(),
            unknown_risk: Offering::BAND_RISK[4],
            zones: market.zones_named([]),
        }
    }
}

/// Every open page asks every few seconds, and the markets seldom change.
#[derive(Clone, Default)]
pub struct PricesCache(Arc<Mutex<(Arc<Markets>, Vec<Prices>)>>);

impl PricesCache {
    /// In the order of `markets`.
    pub fn of(&self, markets: &Arc<Markets>) -> Vec<Prices> {
        let mut last = self.0.lock();
        if !Arc::ptr_eq(&last.0, markets) {
            *last = (markets.clone(), markets.values().map(|market| Prices::of(market)).collect());
        }
        last.1.clone()
    }
}
