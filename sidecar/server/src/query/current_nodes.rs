//! What a cluster's present nodes cost on a market.

use std::collections::BTreeMap;

use spotwright_core::Catalog;
use spotwright_optimizer::{CapacityType, Market, Request, RunningNode, label};
use spotwright_proto::v1;

pub fn priced(
    market: &Market,
    request: &Request,
    nodes: &[RunningNode],
    warnings: &mut Vec<String>,
) -> v1::Fleet {
    let (policy, zones) = (&request.policy, request.zones(market));
    let catalog = Catalog::new(market).with_zones(&zones);
    let mut groups = BTreeMap::<_, (u32, &RunningNode)>::new();
    for node in nodes {
        let labels = &node.labels;
        let overlay = policy.pricing_overlay(|key| labels.get(key).map(String::as_str));
        let instance_type = labels.get(label::INSTANCE_TYPE).cloned().unwrap_or_default();
        let zone = catalog.zone_of(labels).unwrap_or_default();
        let key = (instance_type, zone, CapacityType::of_node(labels), overlay.map(|o| &o.name));
        groups.entry(key).or_insert((0, node)).0 += 1;
    }
    let (mut fleet, mut elsewhere, mut unpriced) = (v1::Fleet::default(), 0, 0);
    for ((instance_type, zone, capacity_type, _), (count, node)) in groups {
        let price = catalog.price(&node.labels, policy);
        match price {
            None => unpriced += count,
            Some(price) if !price.is_exact => elsewhere += count,
            Some(_) => {}
        }
        let price = price.map(|price| price.hourly.0);
        fleet.hourly_cost_usd += price.unwrap_or(0.0) * f64::from(count);
        fleet.nodes.push(v1::FleetGroup {
            instance_type,
            zone: zone.0,
            capacity_type: capacity_type.as_str().into(),
            count,
            hourly_price_usd: price,
        });
    }
    let region = &market.region;
    let in_region =
        |node: &RunningNode| node.labels.get(label::REGION).is_none_or(|own| own == region);
    if elsewhere > 0 && nodes.iter().all(in_region) {
        warnings.push(format!(
            "{elsewhere} of today's nodes are priced as in another zone, since their own has no price"
        ));
    }
    if unpriced > 0 {
        warnings.push(format!(
            "{unpriced} of today's nodes have no price in {region}, and today's cost leaves them out"
        ));
    }
    fleet
}
