//! The account's own prices, and the instance type patterns that they and the policy select by.

use wildmatch::WildMatch;

use crate::{Commitment, NodeOverlay, Offering, Policy, UsdPerHour};

pub fn matches_any(patterns: &[String], instance_type: &str) -> bool {
    patterns.iter().any(|pattern| WildMatch::new_case_insensitive(pattern).matches(instance_type))
}

/// As [`matches_any`], where no pattern means every type.
pub fn selects(patterns: &[String], instance_type: &str) -> bool {
    patterns.is_empty() || matches_any(patterns, instance_type)
}

impl Policy {
    /// Whether `include` and `exclude` let the type be bought.
    pub fn includes(&self, instance_type: &str) -> bool {
        selects(&self.include, instance_type) && !matches_any(&self.exclude, instance_type)
    }

    /// What one node of `offering` costs this account: its price after any discount, plus the node charge.
    pub fn price_of(&self, instance_type: &str, offering: &Offering) -> UsdPerHour {
        let discount = self.discounts.iter().find(|discount| {
            discount.capacity_type.is_none_or(|only| only == offering.capacity_type)
                && selects(&discount.instance_types, instance_type)
        });
        let rate = discount.map(|discount| discount.rate).unwrap_or_default();
        self.with_node_charge(rate.applied_to(offering.price))
    }

    /// As [`Policy::price_of`], for a node that `commitment` covers.
    pub fn price_under(&self, commitment: &Commitment, offering: &Offering) -> UsdPerHour {
        self.with_node_charge(commitment.rate.applied_to(offering.price))
    }

    fn with_node_charge(&self, price: UsdPerHour) -> UsdPerHour {
        UsdPerHour(price.0 + self.node_cost.0)
    }

    /// As [`Policy::price_of`], for a node whose labels tell which NodeOverlays apply to it.
    pub fn price_of_node<'a>(
        &self,
        instance_type: &str,
        offering: &Offering,
        label: impl Fn(&str) -> Option<&'a str>,
    ) -> UsdPerHour {
        match self.pricing_overlay(label).and_then(|overlay| overlay.price) {
            Some(change) => self.with_node_charge(change.applied_to(offering.price)),
            None => self.price_of(instance_type, offering),
        }
    }

    /// The NodeOverlay that sets the price of a node with these labels.
    pub fn pricing_overlay<'a>(
        &self,
        label: impl Fn(&str) -> Option<&'a str>,
    ) -> Option<&NodeOverlay> {
        self.overlays.iter().find(|overlay| overlay.price.is_some() && overlay.selects(&label))
    }
}
