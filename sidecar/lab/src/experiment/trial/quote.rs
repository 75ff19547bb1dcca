//! What the market says of a node, the same for both sides.

use spotwright_core::Catalog;
use spotwright_optimizer::{CapacityType, Labels, Market, Policy, label};

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Quote {
    pub hourly_price_usd: Option<f64>,
    /// Its CPU score over the reference machine's.
    pub speed: Option<f64>,
}

pub(super) fn quote(market: &Market, labels: &Labels) -> Quote {
    let Some(machine) = market.instance_type(value(labels, label::INSTANCE_TYPE)) else {
        return Quote::default();
    };
    let scores = market.instance_types.iter().filter_map(|other| Some(other.scores.cpu?.value));
    // As in a plan, a type with no score takes the lowest.
    let score = machine.scores.cpu.map(|score| score.value).or_else(|| scores.reduce(f64::min));
    Quote {
        hourly_price_usd: Catalog::new(market)
            .price(labels, &Policy::default())
            .map(|price| price.hourly.0),
        speed: score.zip(market.reference.cpu).map(|(score, reference)| score / reference.value),
    }
}

/// Unlike its name, a zone's id is the same in every account.
pub(super) fn zone_id(market: &Market, labels: &Labels) -> String {
    Catalog::new(market).zone_of(labels).unwrap_or_default().0
}

pub(super) fn is_spot(labels: &Labels) -> bool {
    CapacityType::of_node(labels) == CapacityType::Spot
}

pub(super) fn value<'a>(labels: &'a Labels, key: &str) -> &'a str {
    labels.get(key).map_or("", String::as_str)
}
