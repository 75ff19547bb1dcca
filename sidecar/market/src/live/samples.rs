//! Small values for the unit tests.

use chrono::{DateTime, TimeDelta, Utc};
use spotwright_optimizer::{
    Bytes, CapacityType, InstanceType, Market, Millicores, NodeGroup, Offering, Plan, Score,
    UsdPerHour, Zone, ZoneId,
};

use crate::live::price_history::Pool;

pub const REGION: &str = "eu-west-1";

/// So many hours into 2026.
pub fn hour(hours: i64) -> DateTime<Utc> {
    "2026-01-01T00:00:00Z".parse::<DateTime<Utc>>().unwrap() + TimeDelta::hours(hours)
}

pub fn pool(instance_type: &str, zone: &str) -> Pool {
    (instance_type.into(), ZoneId(zone.into()))
}

/// Types of 2 vCPUs and 8 GiB at the given spot prices, in the zone `az1`.
pub fn market(types: &[(&str, f64)]) -> Market {
    let mut zone = Zone::default();
    zone.id = ZoneId("az1".into());
    let mut market = Market::default();
    (market.cloud, market.region) = ("aws".into(), REGION.into());
    for (name, price) in types {
        let mut t = InstanceType::default();
        (t.name, t.arch) = ((*name).into(), "amd64".into());
        t.family = name.split('.').next().unwrap().into();
        (t.cpu, t.memory) = (Millicores::from_vcpus(2), Bytes::from_gib(8));
        (t.kubelet.capacity.cpu, t.kubelet.capacity.memory) = (t.cpu, t.memory);
        t.scores.cpu = Some(Score::measured(100.0));
        t.offerings.push(Offering::new(zone.id.clone(), CapacityType::Spot, UsdPerHour(*price)));
        market.instance_types.push(t);
    }
    market.zones.push(zone);
    market
}

/// Spot nodes in `az1`, as type, count and cap.
pub fn plan(nodes: &[(&str, u32, u32)]) -> Plan {
    let mut plan = Plan::default();
    for (name, count, cap) in nodes {
        let mut group = NodeGroup::default();
        (group.instance_type, group.zone) = pool(name, "az1");
        (group.count, group.cap, group.price) = (*count, Some(*cap), UsdPerHour(0.1));
        group.allocatable.cpu = Millicores::from_vcpus(2);
        plan.nodes.push(group);
    }
    plan
}
