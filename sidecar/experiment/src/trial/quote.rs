//! What the market says of a node, the same for both sides.

use spotwright_optimizer::{Labels, Market, label};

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
    let zone = zone_id(market, labels);
    let spot = is_spot(labels);
    let offering = (machine.offerings.iter())
        .find(|o| o.zone.0 == zone && (o.capacity_type.as_str() == "spot") == spot);
    let scores = market.instance_types.iter().filter_map(|other| Some(other.scores.cpu?.value));
    // As in a plan, a type with no score takes the lowest.
    let score = machine.scores.cpu.map(|score| score.value).or_else(|| scores.reduce(f64::min));
    Quote {
        hourly_price_usd: offering.map(|offering| offering.price.0),
        speed: score.zip(market.reference.cpu).map(|(score, reference)| score / reference.value),
    }
}

/// Unlike its name, a zone's id is the same in every account.
pub(super) fn zone_id<'a>(market: &'a Market, labels: &'a Labels) -> &'a str {
    let name = value(labels, label::ZONE);
    let by_label = market.zone_id_label.as_ref().and_then(|key| labels.get(key));
    let by_name = || market.zones.iter().find(|zone| zone.name == name).map(|zone| &zone.id.0);
    by_label.or_else(by_name).map_or(name, String::as_str)
}

pub(super) fn is_spot(labels: &Labels) -> bool {
    value(labels, label::CAPACITY_TYPE) == "spot"
}

pub(super) fn value<'a>(labels: &'a Labels, key: &str) -> &'a str {
    labels.get(key).map_or("", String::as_str)
}
