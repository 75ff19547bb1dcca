//! What a cluster's present nodes cost on a market.

use std::collections::BTreeMap;

use spotwright_optimizer::{CapacityType, Market, Request, RunningNode, Zone, ZoneId, label};
use spotwright_proto::v1;

/// Labels with which Karpenter, EKS node groups, AKS and GKE mark a spot node.
const SPOT_LABELS: [(&str, &str); 4] = [
    (label::CAPACITY_TYPE, "spot"),
    ("eks.amazonaws.com/capacityType", "SPOT"),
    ("kubernetes.azure.com/scalesetpriority", "spot"),
    ("cloud.google.com/gke-spot", "true"),
];

pub fn fleet(
    market: &Market,
    request: &Request,
    nodes: &[RunningNode],
    warnings: &mut Vec<String>,
) -> v1::Fleet {
    let (policy, zones) = (&request.policy, request.zones(market));
    let mut groups = BTreeMap::<_, (u32, &RunningNode)>::new();
    for node in nodes {
        let overlay = policy.pricing_overlay(|key| node.labels.get(key).map(String::as_str));
        let key = (offering(market, &zones, node), overlay.map(|overlay| &overlay.name));
        groups.entry(key).or_insert((0, node)).0 += 1;
    }
    let (mut fleet, mut elsewhere, mut unpriced) = (v1::Fleet::default(), 0, 0);
    for (((instance_type, zone, capacity_type), _), (count, node)) in groups {
        let sold = market.instance_type(&instance_type).into_iter().flat_map(|t| &t.offerings);
        // Its own zone, or else any: a price from next door says more than none.
        let nearest =
            sold.filter(|o| o.capacity_type == capacity_type).min_by_key(|o| o.zone != zone);
        let label = |key: &str| node.labels.get(key).map(String::as_str);
        let price = nearest.map(|offering| policy.price_of_node(&instance_type, offering, label).0);
        match nearest {
            None => unpriced += count,
            Some(offering) if offering.zone != zone => elsewhere += count,
            Some(_) => {}
        }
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

fn offering(market: &Market, zones: &[Zone], node: &RunningNode) -> (String, ZoneId, CapacityType) {
    let value = |key: &str| node.labels.get(key).cloned();
    let name = value(label::ZONE).unwrap_or_default();
    let by_name = || zones.iter().find(|zone| zone.name == name).map(|zone| zone.id.clone());
    let zone = market.zone_id_label.as_deref().and_then(value).map(ZoneId).or_else(by_name);
    let spot = SPOT_LABELS.iter().any(|(key, spot)| value(key).as_deref() == Some(spot));
    (
        value(label::INSTANCE_TYPE).unwrap_or_default(),
        zone.unwrap_or(ZoneId(name)),
        if spot { CapacityType::Spot } else { CapacityType::OnDemand },
    )
}
