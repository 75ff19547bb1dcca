//! An earlier plan at today's prices.

use std::collections::{BTreeMap, HashMap};

use crate::checker::{Machine, node_price};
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
/// Only each group's type, zone, capacity type, NodePool, labels, commitment, count and price are read. A commitment
/// that the policy no longer has gives way to the market's price.
pub fn reprice(market: &Market, policy: &Policy, nodes: &[NodeGroup]) -> Repriced {
    let types: HashMap<_, _> = market.instance_types.iter().map(|t| (&t.name, t)).collect();
    let mut repriced = Repriced::default();
    let mut gone: BTreeMap<_, u64> = BTreeMap::new();
    for group in nodes {
        let machine = types.get(&group.instance_type).and_then(|instance_type| {
            let mut offerings = instance_type.offerings.iter();
            let offering = offerings
                .find(|o| o.zone == group.zone && o.capacity_type == group.capacity_type)?;
            Some(Machine { market, zones: &market.zones, instance_type, offering, pool: None })
        });
        let price = match machine {
            Some(machine) => {
                let label = |key: &str| match key {
                    label::NODE_POOL => group.node_pool.as_deref(),
                    _ => group.labels.get(key).map(String::as_str).or(machine.label(key)),
                };
                let commitment = group.commitment.as_deref();
                node_price(policy, &group.instance_type, machine.offering, commitment, label)
            }
            None => {
                let key = (&group.instance_type, &group.zone, group.capacity_type);
                *gone.entry(key).or_default() += u64::from(group.count);
                group.price
            }
        };
        repriced.earlier_cost.0 += group.price.0 * f64::from(group.count);
        repriced.cost.0 += price.0 * f64::from(group.count);
    }
    repriced.gone.extend(gone.into_iter().map(|((instance_type, zone, capacity_type), count)| {
        GoneOffering {
            instance_type: instance_type.clone(),
            zone: zone.clone(),
            capacity_type,
            count,
        }
    }));
    repriced
}
