//! An earlier plan at today's prices.

use std::collections::BTreeMap;

use spotwright_core::{Catalog, OfferingKey};

use crate::model::cloud_label;
use crate::{CapacityType, Market, NodeGroup, Policy, UsdPerHour, ZoneId, label};

/// What an earlier plan's nodes cost now.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Repriced {
    /// Their cost at the prices that they carried.
    pub earlier_cost: UsdPerHour,
    /// Their cost today. Nodes whose offering is gone count at their earlier price.
    pub cost: UsdPerHour,
    /// Offerings that the market no longer has.
    pub gone: Vec<GoneOffering>,
}

/// An offering that an earlier plan bought and that is no longer for sale.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct GoneOffering {
    /// Instance type.
    pub instance_type: String,
    /// Zone.
    pub zone: ZoneId,
    /// Capacity type.
    pub capacity_type: CapacityType,
    /// Nodes of it in the earlier plan.
    pub count: u64,
}

/// Prices `nodes` on `market` with the discounts, overlays, commitments and node charge of `policy`.
///
/// Only each group's type, zone, capacity type, NodePool, labels, commitment, uncovered share, count and price are read. A commitment
/// that the policy no longer has gives way to the market's price.
pub fn reprice(market: &Market, policy: &Policy, nodes: &[NodeGroup]) -> Repriced {
    let (catalog, zones) = (Catalog::new(market), market.zones_named([]));
    let price_now = |group: &NodeGroup| {
        let sold = catalog.instance_type(&group.instance_type)?;
        let offering = sold.offering(&group.zone.0, group.capacity_type)?;
        let zone = zones
            .iter()
            .find(|zone| zone.id == group.zone)
            .map_or(&group.zone.0, |zone| &zone.name);
        let label = |key: &str| match (key, group.labels.get(key)) {
            (label::NODE_POOL, _) => group.node_pool.as_deref(),
            (_, Some(value)) => Some(value.as_str()),
            _ => cloud_label(key, market, sold, offering, zone, None),
        };
        let plain = policy.price_of_node(&sold.name, offering, label).0;
        let commitment =
            policy.commitments.iter().find(|c| Some(&c.name) == group.commitment.as_ref());
        let own = commitment.map_or(plain, |commitment| policy.price_under(commitment, offering).0);
        Some(UsdPerHour(own + group.uncovered_share * (plain - own)))
    };
    let (mut repriced, mut gone) = (Repriced::default(), BTreeMap::<OfferingKey, u64>::new());
    for group in nodes {
        let price = price_now(group).unwrap_or_else(|| {
            *gone.entry(group.into()).or_default() += u64::from(group.count);
            group.price
        });
        repriced.earlier_cost.0 += group.price.0 * f64::from(group.count);
        repriced.cost.0 += price.0 * f64::from(group.count);
    }
    for (OfferingKey { instance_type, zone, capacity_type }, count) in gone {
        repriced.gone.push(GoneOffering { instance_type, zone, capacity_type, count });
    }
    repriced
}
