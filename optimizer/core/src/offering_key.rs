//! The name of an offering. The controller's stored history holds it, so its serde form must stay.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{CapacityType, ZoneId};

/// An instance type in a zone with a capacity type.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OfferingKey {
    pub instance_type: String,
    pub zone: ZoneId,
    pub capacity_type: CapacityType,
}

impl fmt::Display for OfferingKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} in {}", self.capacity_type.as_str(), self.instance_type, self.zone)
    }
}
