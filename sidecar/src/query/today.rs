//! What a cluster's present nodes cost on a market.

use std::collections::BTreeMap;

use spotwright_optimizer::{CapacityType, Market, Policy, RunningNode, ZoneId, label};
use spotwright_proto::v1;

use super::Question;

/// Labels with which Karpenter, EKS node groups, AKS and GKE mark a spot node.
const SPOT_LABELS: [(&str, &str); 4] = [
    (label::CAPACITY_TYPE, "spot"),
    ("eks.amazonaws.com/capacityType", "SPOT"),
    ("kubernetes.azure.com/scalesetpriority", "spot"),
    ("cloud.google.com/gke-spot", "true"),
];

/// Replaces assumed zone names with those of the cluster's account, as its nodes' labels show them.
pub fn adopt_zone_names(market: &mut Market, question: &Question) {
    let Some(id_label) = &market.zone_id_label else { return };
    for node in question.today.iter().flatten().chain(&question.request.running_nodes) {
        let (Some(id), Some(name)) = (node.labels.get(id_label), node.labels.get(label::ZONE))
        else {
            continue;
        };
        let Some(zone) = market.zones.iter_mut().find(|z| z.name_assumed && z.id.0 == *id) else {
            continue;
        };
        zone.name_assumed = false;
        let freed = std::mem::replace(&mut zone.name, name.clone());
        // Names stay unique: the zone that was assumed to have this one takes the freed one.
        if let Some(other) = market.zones.iter_mut().find(|z| z.id.0 != *id && z.name == *name) {
            other.name = freed;
        }
    }
}

pub fn fleet(
    market: &Market,
    policy: &Policy,
    nodes: &[RunningNode],
    warnings: &mut Vec<String>,
) -> v1::Fleet {
    let mut counts = BTreeMap::<_, u32>::new();
    for node in nodes {
        *counts.entry(offering(market, node)).or_default() += 1;
    }
    let (mut fleet, mut elsewhere, mut unpriced) = (v1::Fleet::default(), 0, 0);
    for ((instance_type, zone, capacity_type), count) in counts {
        let sold = market.instance_type(&instance_type).into_iter().flat_map(|t| &t.offerings);
        // Its own zone, or else any: a price from next door says more than none.
        let nearest =
            sold.filter(|o| o.capacity_type == capacity_type).min_by_key(|o| o.zone != zone);
        let price = nearest.map(|offering| policy.price_of(&instance_type, offering).0);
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
    let mut regions = nodes.iter().filter_map(|node| node.labels.get(label::REGION));
    if let Some(own) = regions.find(|own| *own != region) {
        warnings.push(format!(
            "the cluster is in {own}, but it is planned and priced as if in {region}; pass its own market with --market"
        ));
    } else if elsewhere > 0 {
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

fn offering(market: &Market, node: &RunningNode) -> (String, ZoneId, CapacityType) {
    let value = |key: &str| node.labels.get(key).cloned();
    let name = value(label::ZONE).unwrap_or_default();
    let by_name = || market.zones.iter().find(|zone| zone.name == name).map(|zone| zone.id.clone());
    let zone = market.zone_id_label.as_deref().and_then(value).map(ZoneId).or_else(by_name);
    let spot = SPOT_LABELS.iter().any(|(key, spot)| value(key).as_deref() == Some(spot));
    (
        value(label::INSTANCE_TYPE).unwrap_or_default(),
        zone.unwrap_or(ZoneId(name)),
        if spot { CapacityType::Spot } else { CapacityType::OnDemand },
    )
}
