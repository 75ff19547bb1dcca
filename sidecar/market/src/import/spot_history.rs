//! What `aws ec2 describe-spot-price-history` prints.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use spotwright_benchmarks_data::{assumed_zones, instance_type, region_of_zone};
use spotwright_files::dates;
use spotwright_files::wording::{quoted, some_of};
use spotwright_optimizer::{CapacityType, Market, Offering, ZoneId};

use super::UNKNOWN_REGION;
use crate::Error;
use crate::builder::{MarketBuilder, source};
use crate::live::{identifier, parse_price};

pub(super) const ORIGIN: &str = "aws ec2 describe-spot-price-history";

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Page {
    spot_price_history: Vec<Record>,
    next_token: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Record {
    availability_zone: String,
    availability_zone_id: Option<String>,
    instance_type: String,
    product_description: String,
    spot_price: String,
    timestamp: String,
}

/// Whether `text` is that command's, in any of its formats.
pub(super) fn is_in(text: &str) -> bool {
    let start = &text[..text.floor_char_boundary(4096)];
    start.to_ascii_lowercase().contains("spotpricehistory")
}

/// The newest Linux price of each pool, in a market for each region.
pub(super) fn markets(path: &Path, text: &str) -> Result<Vec<Market>, Error> {
    let refuse = |problem: String| Error::in_file(path, problem);
    if !text.trim_start().starts_with('{') {
        return Err(refuse(format!("only JSON is read; run `{ORIGIN}` with --output json")));
    }
    // Pages may follow each other in one file.
    let pages =
        serde_json::Deserializer::from_str(text).into_iter::<Page>().collect::<Result<Vec<_>, _>>();
    let pages = pages
        .map_err(|error| refuse(format!("this is not the whole output of `{ORIGIN}`: {error}")))?;
    let is_partial = pages
        .last()
        .and_then(|page| page.next_token.as_ref())
        .is_some_and(|token| !token.is_empty());
    let mut records: Vec<_> =
        pages.into_iter().flat_map(|page| page.spot_price_history).enumerate().collect();
    records.retain(|(_, record)| record.product_description.starts_with("Linux/UNIX"));
    if records.is_empty() {
        return Err(refuse(
            "it has no Linux/UNIX price; add --product-descriptions Linux/UNIX".into(),
        ));
    }
    let has_ids = records.iter().all(|(_, record)| record.availability_zone_id.is_some());

    let mut regions = BTreeMap::<String, BTreeMap<String, BTreeMap<String, _>>>::new();
    let mut names = BTreeMap::new();
    for (index, record) in records {
        let wrong = |field: &str, value: &str| {
            refuse(format!("SpotPriceHistory[{index}].{field}: {} cannot be read", quoted(value)))
        };
        let price = parse_price(&record.spot_price)
            .ok_or_else(|| wrong("SpotPrice", &record.spot_price))?;
        let at = dates::parse(&record.timestamp, || None)
            .map_err(|_| wrong("Timestamp", &record.timestamp))?;
        let name = identifier(&record.instance_type)
            .ok_or_else(|| wrong("InstanceType", &record.instance_type))?;
        let zone_name = identifier(&record.availability_zone)
            .ok_or_else(|| wrong("AvailabilityZone", &record.availability_zone))?;
        let zone =
            record.availability_zone_id.filter(|_| has_ids).unwrap_or_else(|| zone_name.clone());
        let region =
            regions.entry(region_of_zone(&zone_name).unwrap_or(UNKNOWN_REGION).into()).or_default();
        let newest = region.entry(name).or_default().entry(zone.clone()).or_insert((at, price));
        if at > newest.0 {
            *newest = (at, price);
        }
        names.insert(zone, zone_name);
    }
    // Local Zones have names of another form, and no region's list prices.
    if regions.len() > 1 {
        regions.remove(UNKNOWN_REGION);
    }
    let market = |(region, types): (String, BTreeMap<String, BTreeMap<String, _>>)| {
        let dated = types.values().flat_map(BTreeMap::values).map(|(at, _)| *at).max();
        let mut builder =
            MarketBuilder::new("aws", &region, vec![source("spot-prices", ORIGIN, dated)]);
        builder.market.zones =
            assumed_zones(types.values().flat_map(BTreeMap::keys).map(String::as_str));
        for zone in &mut builder.market.zones {
            (zone.name, zone.name_assumed) = (names[&zone.id.0].clone(), false);
        }
        builder.market.zone_id_label.take_if(|_| !has_ids);
        builder.market.notes.extend(
            is_partial.then(|| {
                "The price history has further pages, so some pools may be missing.".into()
            }),
        );
        for (name, zones) in types {
            let spot = |(zone, (_, price))| Offering::new(ZoneId(zone), CapacityType::Spot, price);
            builder.add(&name, instance_type(&name), zones.into_iter().map(spot).collect());
        }
        builder.build(|names| format!("the bundled tables lack {}", some_of(names))).map_err(refuse)
    };
    regions.into_iter().map(market).collect()
}

/// Gives a market of spot prices the list prices and interruption bands of `base`, which is of the same region.
pub(super) fn complete(market: &mut Market, base: &Market) {
    for known in &base.instance_types {
        let Some(list_price) = known.offerings_of(CapacityType::OnDemand).next() else { continue };
        let at =
            market.instance_types.iter().position(|own| own.name == known.name).unwrap_or_else(
                || {
                    market.instance_types.push(known.clone());
                    market.instance_types.len() - 1
                },
            );
        let (own, band) =
            (&mut market.instance_types[at], known.offerings_of(CapacityType::Spot).next());
        // A type with no history is taken over for its list price alone.
        if own.offerings == known.offerings {
            own.offerings.clear();
        }
        for spot in &mut own.offerings {
            (spot.risk, spot.risk_estimated) =
                band.map_or((None, false), |band| (band.risk, band.risk_estimated));
        }
        let with_spot: Vec<_> = own.offerings.iter().map(|spot| spot.zone.clone()).collect();
        let zones = market
            .zones
            .iter()
            .map(|zone| &zone.id)
            .filter(|id| with_spot.is_empty() || with_spot.contains(id));
        own.offerings.extend(zones.map(|zone| {
            let mut on_demand = list_price.clone();
            on_demand.zone = zone.clone();
            on_demand
        }));
    }
    let taken = base
        .sources
        .iter()
        .filter(|own| ["on-demand-prices", "interruptions"].contains(&&*own.name));
    market.sources.extend(taken.cloned());
}
