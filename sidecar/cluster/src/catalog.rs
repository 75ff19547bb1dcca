//! The link between a node's labels and the market.

use std::collections::HashMap;

use spotwright_board::OfferingKey;
use spotwright_optimizer::{CapacityType, InstanceType, Labels, Market, Offering, ZoneId, label};

/// A market, indexed by instance type.
pub(crate) struct Catalog<'a> {
    pub market: &'a Market,
    types: HashMap<&'a str, &'a InstanceType>,
}

impl<'a> Catalog<'a> {
    pub fn new(market: &'a Market) -> Self {
        Self { market, types: market.instance_types.iter().map(|t| (&*t.name, t)).collect() }
    }

    pub fn instance_type(&self, name: &str) -> Option<&'a InstanceType> {
        self.types.get(name).copied()
    }

    pub fn offering(&self, key: &OfferingKey) -> Option<&'a Offering> {
        let offerings = &self.instance_type(&key.instance_type)?.offerings;
        offerings.iter().find(|o| o.zone == key.zone && o.capacity_type == key.capacity_type)
    }

    /// What a node with these labels was bought as. A reservation counts as on-demand.
    pub fn key_of(&self, labels: &Labels) -> Option<OfferingKey> {
        let by_id = self.market.zone_id_label.as_ref().and_then(|key| labels.get(key));
        let zone = by_id.map(|id| ZoneId(id.clone())).or_else(|| {
            let name = labels.get(label::ZONE)?;
            Some(self.market.zones.iter().find(|zone| zone.name == *name)?.id.clone())
        })?;
        let capacity_type = match labels.get(label::CAPACITY_TYPE)?.as_str() {
            "spot" => CapacityType::Spot,
            _ => CapacityType::OnDemand,
        };
        let instance_type = labels.get(label::INSTANCE_TYPE)?.clone();
        Some(OfferingKey { instance_type, zone, capacity_type })
    }
}
