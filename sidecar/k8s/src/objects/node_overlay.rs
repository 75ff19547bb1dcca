//! Karpenter's NodeOverlays.

use std::cmp::Reverse;

use spotwright_core::{NodeOverlay, PriceChange, UsdPerHour};

use super::identity::Key;
use super::resource_list::ResourceList;
use super::selector::karpenter_requirements;
use super::value::{parse, text};
use crate::crds::karpenter;
use crate::error::{Error, quoted};

/// A NodeOverlay, with what decides whether and when it applies.
#[derive(Debug, Clone, PartialEq)]
pub struct Overlay {
    overlay: NodeOverlay,
    weight: i32,
    /// Karpenter has found it invalid, or in conflict with another.
    pub(crate) rejected: bool,
}

impl Overlay {
    pub fn of(object: &karpenter::NodeOverlay) -> Result<Self, Error> {
        let spec = &object.spec;
        if let Some(unknown) = spec.rest.keys().next() {
            let (name, choices) = (quoted(unknown), karpenter::OVERLAY_FIELDS.join(", "));
            let problem = format!("{name} is not a field of spec; choose from {choices}");
            return Err(Error::new(problem).at_field(unknown));
        }
        let (price, adjustment) = (text(&spec.price), text(&spec.price_adjustment));
        if !price.is_empty() && !adjustment.is_empty() {
            let problem = "cannot stand beside price; keep one";
            return Err(Error::of("priceAdjustment", adjustment, problem));
        }
        let mut overlay = NodeOverlay::default();
        overlay.name = Key::of_cluster("NodeOverlay", &object.metadata)?.name;
        overlay.requirements = karpenter_requirements(&spec.requirements)?;
        overlay.price =
            parse("price", price, absolute)?.or(parse("priceAdjustment", adjustment, relative)?);
        overlay.capacity = ResourceList::read(&spec.capacity)?.into_amounts();
        let standard = ["cpu", "memory", "ephemeral-storage", "pods"];
        if let Some(name) = standard.into_iter().find(|name| overlay.capacity.contains_key(*name)) {
            let problem = format!("capacity may add extended resources only, not {name}");
            return Err(Error::new(problem).at_field("capacity"));
        }
        let rejected = object.status.conditions.failing("ValidationSucceeded").is_some();
        Ok(Self { overlay, weight: spec.weight.unwrap_or(0), rejected })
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
