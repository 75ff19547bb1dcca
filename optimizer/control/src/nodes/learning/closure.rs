//! Failures that are not one offering's: a full subnet or a zonal shift closes a zone, and a missing role or a
//! quota closes all of spot. Trying the offerings one by one would keep pods waiting for minutes.

use std::fmt;

use itertools::Itertools;
use spotwright_core::OfferingKey;
use spotwright_core::cluster::StateNode;
use spotwright_optimizer::{CapacityType, ZoneId};

use super::Loss;

/// Two types can be short at once by chance.
const LEAST_TYPES: usize = 3;

#[derive(Debug, Clone, PartialEq)]
pub enum Closure {
    Zone(ZoneId),
    Spot,
}

impl Closure {
    pub fn covers(&self, key: &OfferingKey) -> bool {
        match self {
            Self::Zone(zone) => key.zone == *zone,
            Self::Spot => key.capacity_type == CapacityType::Spot,
        }
    }
}

impl fmt::Display for Closure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Zone(zone) => write!(f, "the zone {zone}"),
            Self::Spot => f.write_str("all of spot"),
        }
    }
}

/// Those in which several types have failed lately, and nothing has launched since the first did.
pub(super) fn of(failures: Vec<&Loss>, fleet: &[StateNode]) -> Vec<Closure> {
    let has_failed = |closure: &Closure, least_zones: usize| {
        let own = || failures.iter().filter(|loss| closure.covers(&loss.offering));
        let first = own().map(|loss| loss.at).min();
        let mut within = fleet
            .iter()
            .filter(|node| node.offering.as_ref().is_some_and(|key| closure.covers(key)));
        own().unique_by(|loss| &loss.offering.instance_type).count() >= LEAST_TYPES
            && own().unique_by(|loss| &loss.offering.zone).count() >= least_zones
            && !within.any(|node| node.claim.as_ref().is_some_and(|claim| claim.launched >= first))
    };
    if has_failed(&Closure::Spot, 2) {
        return vec![Closure::Spot];
    }
    let zones = failures.iter().map(|loss| &loss.offering.zone).unique();
    zones.map(|zone| Closure::Zone(zone.clone())).filter(|zone| has_failed(zone, 1)).collect()
}
