//! Quantities that must not be mixed up.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Thousandths of a vCPU.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Millicores(pub u64);

impl Millicores {
    /// Whole vCPUs.
    pub const fn from_vcpus(vcpus: u64) -> Self {
        Self(vcpus.saturating_mul(1000))
    }

    /// As a number of vCPUs.
    pub fn vcpus(self) -> f64 {
        self.0 as f64 / 1000.0
    }
}

/// Memory or storage.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Bytes(pub u64);

impl Bytes {
    /// Whole mebibytes.
    pub const fn from_mib(mib: u64) -> Self {
        Self(mib.saturating_mul(1 << 20))
    }

    /// Whole gibibytes.
    pub const fn from_gib(gib: u64) -> Self {
        Self(gib.saturating_mul(1 << 30))
    }

    /// As a number of gibibytes.
    pub fn gib(self) -> f64 {
        self.0 as f64 / f64::from(1 << 30)
    }
}

/// A price or a cost.
#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct UsdPerHour(pub f64);

impl UsdPerHour {
    /// Dollars for the 730 hours of an average month.
    pub fn monthly(self) -> f64 {
        self.0 * 730.0
    }
}

/// A zone's identity in every account, such as `use1-az1`. Zone names differ between accounts.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ZoneId(pub String);

impl fmt::Display for ZoneId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
