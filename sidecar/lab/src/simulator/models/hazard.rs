//! The model of interruptions, for pools that have no recording.

use spotwright_core::{Catalog, OfferingKey};
use spotwright_optimizer::{CapacityType, InstanceType, Market, Offering};

const DAYS_A_MONTH: f64 = 730.0 / 24.0;
/// A risk of 1 would be an infinite rate.
const HIGHEST_RISK: f64 = 0.999;

/// How often one node is interrupted.
#[derive(Debug, Clone, Copy, Default)]
pub struct Hazard {
    pub per_day: f64,
    /// True when the pool's own band was not published.
    pub assumed: bool,
}

pub struct Hazards<'a> {
    catalog: Catalog<'a>,
    /// For a pool with no band. Plans count the worst band there, but interrupting it at that rate would
    /// punish the strategies that ignore bands on no evidence.
    mean: f64,
}

impl<'a> Hazards<'a> {
    pub fn new(market: &'a Market) -> Self {
        let known: Vec<f64> =
            market.instance_types.iter().filter_map(|t| banded(t).next()?.risk).collect();
        let mean = match known.len() {
            0 => Offering::BAND_RISK[2],
            types => known.iter().sum::<f64>() / types as f64,
        };
        Self { catalog: Catalog::new(market), mean }
    }

    pub fn of(&self, node: &OfferingKey) -> Hazard {
        if node.capacity_type != CapacityType::Spot {
            return Hazard::default();
        }
        let pools = self.catalog.instance_type(&node.instance_type).into_iter().flat_map(banded);
        let pool = pools.min_by_key(|pool| pool.zone != node.zone);
        let risk = pool.and_then(|pool| pool.risk).unwrap_or(self.mean);
        Hazard {
            per_day: -(-risk.clamp(0.0, HIGHEST_RISK)).ln_1p() / DAYS_A_MONTH,
            assumed: pool.is_none_or(|pool| pool.risk_estimated),
        }
    }
}

fn banded(instance_type: &InstanceType) -> impl Iterator<Item = &Offering> {
    let offerings = instance_type.offerings.iter();
    offerings.filter(|o| o.capacity_type == CapacityType::Spot && o.risk.is_some())
}
