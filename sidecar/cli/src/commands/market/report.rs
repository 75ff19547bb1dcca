//! A [`Summary`] for a terminal.

use chrono::{DateTime, Utc};
use itertools::Itertools;
use spotwright_files::wording::first_of;
use spotwright_optimizer::Score;
use spotwright_server::markets::day;
use spotwright_server::query::figures::{marked, percent};

use super::summary::{Listing, Summary};
use crate::report::age;
use crate::report::document::{Document, TableOf};

/// Lists of types are cut here; JSON has them whole.
const NAMES_SHOWN: usize = 8;

/// `now` is what the sources' ages count up to.
pub fn add(document: &mut Document, market: &Summary, now: DateTime<Utc>) {
    let Summary { cloud, region, spot_pools, pools_with_cap, pools_with_risk, .. } = market;
    let prices = if market.estimated { "estimated prices" } else { "prices" };
    let as_of = market.as_of.map_or("an unknown date", day);
    document.title(format!("{cloud} {region}, {prices} as of {as_of}"));

    let pools = format!(
        "{spot_pools}, of which {pools_with_cap} have a cap and {pools_with_risk} an interruption rate"
    );
    let volatility = market.median_volatility.map(|median| format!("median {}", percent(median)));
    let facts = [
        ("Zones", market.zones.join(", ")),
        ("Instance types", market.instance_types.to_string()),
        ("Spot pools", pools),
        ("On-demand offerings", market.on_demand_offerings.to_string()),
        ("Spot volatility", volatility.unwrap_or("unknown: no price history".into())),
        ("CPU benchmark", market.cpu_benchmark.into()),
        ("GPU benchmark", market.gpu_benchmark.into()),
        ("Your own scores", market.custom_scores.iter().join(", ")),
        ("Inferred CPU score", first_of(&market.types_with_inferred_cpu_score, NAMES_SHOWN)),
        ("No CPU score", first_of(&market.types_without_cpu_score, NAMES_SHOWN)),
        ("No GPU score", first_of(&market.types_without_gpu_score, NAMES_SHOWN)),
    ];
    document.facts(facts.into_iter().filter(|(_, value)| !value.is_empty()));

    TableOf::all(&market.sources.iter().map(|aged| aged.source).collect_vec())
        .text("Source", |source| source.name.clone())
        .text("As of", |source| age(source.as_of.as_deref(), now))
        .text("Origin", |s| format!("{}{}", if s.estimated { "estimate: " } else { "" }, s.origin))
        .add_to(document);
    listings(document, "Most volatile pools", &market.most_volatile);
    listings(document, "Offerings (~ marks an estimate or an inferred score)", &market.offerings);
}

fn listings(document: &mut Document, heading: &str, listings: &[Listing]) {
    if !listings.is_empty() {
        document.heading(heading);
    }
    let or_dash = |text: Option<String>| text.unwrap_or("-".into());
    let score = |score: Score| marked(four_digits(score.value), score.inferred);
    TableOf::all(listings)
        .text("Type", |row| row.instance_type.into())
        .text("Zone", |row| row.zone.into())
        .text("Capacity", |row| row.capacity_type.as_str().into())
        .number("USD/hour", |r| marked(format!("{:.4}", r.hourly_price_usd), r.price_estimated))
        .number("Volatility", |row| or_dash(row.volatility.map(percent)))
        .number("Risk", |row| or_dash(row.risk.map(|r| marked(percent(r), row.risk_estimated))))
        .number("Cap", |row| or_dash(row.cap.map(|cap| cap.to_string())))
        .number("CPU score", |row| or_dash(row.cpu_score.map(score)))
        .add_to(document);
}

/// Scores come on any scale, so small ones keep their fraction.
fn four_digits(value: f64) -> String {
    format!("{value:.*}", (3.0 - value.log10().floor()).max(0.0) as usize)
}
