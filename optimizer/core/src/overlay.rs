//! Karpenter's NodeOverlays: other prices and further resources for some nodes.

use std::collections::BTreeMap;

use super::{Requirement, UsdPerHour};

/// A NodeOverlay that is in force.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct NodeOverlay {
    /// Its name.
    pub name: String,
    /// It applies to the nodes that meet all of these.
    pub requirements: Vec<Requirement>,
    /// What it does to their price.
    pub price: Option<PriceChange>,
    /// Extended resources and huge pages that it gives them.
    pub capacity: BTreeMap<String, u64>,
}

/// A NodeOverlay's `price` or `priceAdjustment`.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum PriceChange {
    /// This price.
    Set(UsdPerHour),
    /// This much more, or less if it is negative.
    Add(UsdPerHour),
    /// This multiple of the price.
    Scale(f64),
}

impl PriceChange {
    /// Karpenter lets a price fall to 0. Work per dollar needs one above that.
    const LEAST: f64 = 1e-6;
    /// As the market's own prices are bounded, so that sums stay finite.
    const MOST: f64 = 1e9;

    pub fn applied_to(self, price: UsdPerHour) -> UsdPerHour {
        let changed = match self {
            Self::Set(price) => price.0,
            Self::Add(amount) => price.0 + amount.0,
            Self::Scale(factor) => price.0 * factor,
        };
        UsdPerHour(changed.clamp(Self::LEAST, Self::MOST))
    }
}

impl NodeOverlay {
    /// Whether it applies to a node with these labels.
    pub fn selects<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.requirements.iter().all(|rule| rule.allows(label(&rule.key)))
    }
}
