//! Karpenter's NodeOverlays.

use std::cmp::Reverse;

use serde_json::Value;
use spotwright_optimizer::{NodeOverlay, PriceChange, UsdPerHour};

use crate::manifests::error::{Error, quoted};
use crate::manifests::object::Object;
use crate::manifests::resource_list::ResourceList;
use crate::manifests::selector;

/// A NodeOverlay, with what decides whether and when it applies.
#[derive(Debug, Clone, PartialEq)]
pub struct Overlay {
    overlay: NodeOverlay,
    weight: i32,
    /// Karpenter has found it invalid, or in conflict with another.
    pub(crate) rejected: bool,
}

impl Overlay {
    /// Converts a NodeOverlay.
    pub fn of(object: &Value) -> Result<Self, Error> {
        Object::with_json(object, "NodeOverlay", Self::read)
    }

    pub(crate) fn read(object: Object) -> Result<Self, Error> {
        let fields = ["capacity", "price", "priceAdjustment", "requirements", "weight"];
        let spec = object.at("spec")?.only(&fields)?;
        let (price, adjustment) = (spec.get("price")?, spec.get("priceAdjustment")?);
        if price.exists() && adjustment.exists() {
            return Err(adjustment.refuse("cannot stand beside price; keep one"));
        }
        let mut overlay = NodeOverlay::default();
        overlay.name = object.name()?.into();
        overlay.requirements = spec.get("requirements")?.each(selector::node_pool_requirement)?;
        overlay.price = price.parse(absolute)?.or(adjustment.parse(relative)?);
        let capacity = spec.get("capacity")?;
        overlay.capacity = ResourceList::read(capacity)?.into_amounts();
        let standard = ["cpu", "memory", "ephemeral-storage", "pods"];
        if let Some(name) = standard.into_iter().find(|name| overlay.capacity.contains_key(*name)) {
            return Err(capacity.refuse(format!("may add extended resources only, not {name}")));
        }
        let mut rejected = false;
        for condition in object.at("status.conditions")?.items()? {
            rejected |= condition.get("type")?.text()? == Some("ValidationSucceeded")
                && condition.get("status")?.text()? == Some("False");
        }
        Ok(Self { overlay, weight: spec.get("weight")?.int32()?.unwrap_or(0), rejected })
    }

    /// Those that Karpenter applies, in its order: by falling weight, and then by falling name.
    pub fn in_force<'a>(all: impl Iterator<Item = &'a Self>) -> Vec<NodeOverlay> {
        let mut valid: Vec<_> = all.filter(|own| !own.rejected).collect();
        valid.sort_by_key(|own| Reverse((own.weight, &own.overlay.name)));
        valid.into_iter().map(|own| own.overlay.clone()).collect()
    }
}

fn number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.abs() < 1e9)
}

fn absolute(text: &str) -> Result<PriceChange, String> {
    let price = number(text).filter(|price| *price >= 0.0);
    let price = price.ok_or_else(|| format!("{} is not a price; write \"0.25\"", quoted(text)))?;
    Ok(PriceChange::Set(UsdPerHour(price)))
}

fn relative(text: &str) -> Result<PriceChange, String> {
    let change = match text.strip_suffix('%') {
        Some(percent) => number(percent).map(|percent| PriceChange::Scale(1.0 + percent / 100.0)),
        None => number(text).map(|amount| PriceChange::Add(UsdPerHour(amount))),
    };
    change.filter(|_| text.starts_with(['+', '-'])).ok_or_else(|| {
        format!("{} is not an adjustment; write \"-10%\" or \"+0.05\"", quoted(text))
    })
}
