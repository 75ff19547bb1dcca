//! Which offering a node is, and what it costs.

use std::collections::HashMap;

use crate::{
    CapacityType, InstanceType, Labels, Market, Offering, OfferingKey, Policy, UsdPerHour, Zone,
    ZoneId, label,
};

/// Labels with which Karpenter, EKS node groups, AKS and GKE mark a spot node.
const SPOT_LABELS: [(&str, &str); 4] = [
    (label::CAPACITY_TYPE, "spot"),
    ("eks.amazonaws.com/capacityType", "SPOT"),
    ("kubernetes.azure.com/scalesetpriority", "spot"),
    ("cloud.google.com/gke-spot", "true"),
];

/// A market, indexed by instance type.
pub struct Catalog<'a> {
    pub market: &'a Market,
    /// The zones under the names that nodes know them by, which differ between accounts.
    pub zones: &'a [Zone],
    types: HashMap<&'a str, &'a InstanceType>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct NodePrice {
    pub hourly: UsdPerHour,
    /// False when the market lacks the node's own offering, and the dearest of its type and capacity type stands in.
    pub is_exact: bool,
}

impl<'a> Catalog<'a> {
    pub fn new(market: &'a Market) -> Self {
        let types = market.instance_types.iter().map(|t| (&*t.name, t)).collect();
        Self { market, zones: &market.zones, types }
    }

    #[must_use]
    pub fn with_zones(self, zones: &'a [Zone]) -> Self {
        Self { zones, ..self }
    }

    pub fn instance_type(&self, name: &str) -> Option<&'a InstanceType> {
        self.types.get(name).copied()
    }

    pub fn offering(&self, key: &OfferingKey) -> Option<&'a Offering> {
        self.instance_type(&key.instance_type)?.offering(&key.zone.0, key.capacity_type)
    }

    /// What a node with these labels was bought as. `None` until they name a type and a zone.
    pub fn key_of(&self, labels: &Labels) -> Option<OfferingKey> {
        Some(OfferingKey {
            instance_type: labels.get(label::INSTANCE_TYPE)?.clone(),
            zone: self.zone_of(labels)?,
            capacity_type: CapacityType::of_node(labels),
        })
    }

    /// The zone's id, or its name where the market does not know it.
    pub fn zone_of(&self, labels: &Labels) -> Option<ZoneId> {
        let by_id = self.market.zone_id_label.as_ref().and_then(|key| labels.get(key));
        let by_name = || {
            let name = labels.get(label::ZONE)?;
            Some(self.zones.iter().find(|zone| zone.name == *name).map_or(name, |zone| &zone.id.0))
        };
        by_id.or_else(by_name).cloned().map(ZoneId)
    }

    /// With the policy's discounts, overlays and node charge. A stand-in errs high, so that budgets hold and savings are not overstated.
    pub fn price(&self, labels: &Labels, policy: &Policy) -> Option<NodePrice> {
        let instance_type = self.instance_type(labels.get(label::INSTANCE_TYPE)?)?;
        let (zone, capacity_type) = (self.zone_of(labels), CapacityType::of_node(labels));
        let label = |key: &str| labels.get(key).map(String::as_str);
        let prices = instance_type.offerings_of(capacity_type).map(|offering| NodePrice {
            hourly: policy.price_of_node(&instance_type.name, offering, label),
            is_exact: Some(&offering.zone) == zone.as_ref(),
        });
        prices.max_by(|a, b| a.is_exact.cmp(&b.is_exact).then(a.hourly.0.total_cmp(&b.hourly.0)))
    }
}

impl CapacityType {
    /// Of a node with these labels. A reservation counts as on-demand.
    pub fn of_node(labels: &Labels) -> Self {
        let is_spot =
            SPOT_LABELS.iter().any(|(key, spot)| labels.get(*key).is_some_and(|own| own == spot));
        if is_spot { Self::Spot } else { Self::OnDemand }
    }
}
