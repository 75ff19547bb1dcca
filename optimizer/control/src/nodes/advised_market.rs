//! The market with the risk agent's advice in it.

use std::collections::BTreeMap;
use std::sync::Arc;

use spotwright_core::OfferingKey;
use spotwright_optimizer::{CapacityType, Market};

/// It is made anew only when the market or the advice changes.
#[derive(Default)]
pub struct AdvisedMarket {
    published: Arc<Market>,
    risks: BTreeMap<OfferingKey, f64>,
    advised: Arc<Market>,
}

impl AdvisedMarket {
    pub fn get(
        &mut self,
        published: &Arc<Market>,
        risks: &BTreeMap<OfferingKey, f64>,
    ) -> Arc<Market> {
        if !Arc::ptr_eq(published, &self.published) || *risks != self.risks {
            (self.published, self.risks) = (published.clone(), risks.clone());
            self.advised = published.clone();
            for (key, risk) in risks.iter().filter(|(_, risk)| (0.0..=1.0).contains(*risk)) {
                let types = Arc::make_mut(&mut self.advised).instance_types.iter_mut();
                let offerings = (types.filter(|t| t.name == key.instance_type))
                    .flat_map(|t| &mut t.offerings)
                    .filter(|o| (&o.zone, o.capacity_type) == (&key.zone, key.capacity_type));
                for offering in offerings.filter(|o| o.capacity_type == CapacityType::Spot) {
                    if *risk > offering.planned_risk() {
                        (offering.risk, offering.risk_estimated) = (Some(*risk), true);
                    }
                }
            }
        }
        self.advised.clone()
    }
}
