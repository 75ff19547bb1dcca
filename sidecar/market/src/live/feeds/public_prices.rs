//! The feeds behind AWS's pricing pages. They need no account, and are no documented API.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::not_the_feed;
use crate::live::Failure;
use crate::live::price_history::parse_price;
use crate::live::records::{Fetched, Prices, Records, identifier};

pub(crate) const SPOT_URL: &str = "https://website.spot.ec2.aws.a2z.com/spot.json";
pub(crate) const LOCATIONS_URL: &str =
    "https://b0.p.awsstatic.com/locations/1.0/aws/current/locations.json";
/// A share of unreadable records beyond which the feed's form is taken to have changed.
const MOST_MALFORMED: f64 = 0.2;

pub(crate) fn on_demand_url(location: &str) -> String {
    format!(
        "https://b0.p.awsstatic.com/pricing/2.0/meteredUnitMaps/ec2/USD/current/ec2-ondemand-without-sec-sel/{location}/Linux/index.json"
    )
}

#[derive(Deserialize)]
struct SpotFeed<'a> {
    #[serde(borrow)]
    config: SpotConfig<'a>,
}

#[derive(Deserialize)]
struct SpotConfig<'a> {
    #[serde(borrow)]
    regions: Vec<SpotRegion<'a>>,
}

/// Other regions stay as text: the feed is large, and damage there is no concern.
#[derive(Deserialize)]
struct SpotRegion<'a> {
    region: String,
    #[serde(borrow, rename = "instanceTypes")]
    groups: &'a RawValue,
}

#[derive(Deserialize)]
struct Group {
    sizes: Vec<Size>,
}

#[derive(Deserialize)]
struct Size {
    size: String,
    #[serde(rename = "valueColumns")]
    columns: Vec<Column>,
}

#[derive(Deserialize)]
struct Column {
    name: String,
    prices: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Location {
    code: String,
    name: String,
}

#[derive(Deserialize)]
struct OnDemandFeed {
    regions: BTreeMap<String, BTreeMap<String, Rate>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Rate {
    #[serde(rename = "Instance Type")]
    instance_type: String,
    price: String,
}

fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, Failure> {
    serde_json::from_str(text).map_err(|error| not_the_feed(&error))
}

fn lacks(name: &str) -> Failure {
    Failure::Unusable(format!("it does not list {name}"))
}

/// Each type's one price, which is that of the region's cheapest zone.
pub(crate) fn spot(feed: &str, region: &str) -> Result<Fetched, Failure> {
    let regions = parse::<SpotFeed>(feed)?.config.regions;
    let own = regions.iter().find(|own| own.region == region).ok_or_else(|| lacks(region))?;
    let sizes = parse::<Vec<Group>>(own.groups.get())?.into_iter().flat_map(|group| group.sizes);
    let prices = sizes.map(|Size { size, columns }| {
        let linux = columns.into_iter().find(|column| column.name == "linux");
        (size, linux.and_then(|mut column| column.prices.remove("USD")).unwrap_or_default())
    });
    // "N/A*" marks a type that the region does not sell.
    checked(prices.filter(|(_, usd)| !usd.starts_with("N/A")).collect(), Records::PublicSpotPrices)
}

/// The name that the price list has for a region, such as `EU (Ireland)`.
pub(crate) fn location(feed: &str, region: &str) -> Result<String, Failure> {
    let mut locations = parse::<BTreeMap<String, &RawValue>>(feed)?
        .into_values()
        .flat_map(|own| parse::<Location>(own.get()));
    locations.find(|own| own.code == region).map(|own| own.name).ok_or_else(|| lacks(region))
}

pub(crate) fn on_demand(feed: &str, location: &str) -> Result<Fetched, Failure> {
    let rates =
        parse::<OnDemandFeed>(feed)?.regions.remove(location).ok_or_else(|| lacks(location))?;
    // A type that is sold only by reservation is listed at 0.
    let sold = rates.into_values().filter(|rate| rate.price.parse() != Ok(0.0));
    checked(
        sold.map(|rate| (rate.instance_type, rate.price)).collect(),
        Records::PublicOnDemandPrices,
    )
}

fn checked(prices: Vec<(String, String)>, kind: fn(Prices) -> Records) -> Result<Fetched, Failure> {
    let read = prices.iter().map(|(name, usd)| identifier(name).zip(parse_price(usd)));
    let fetched = Fetched::of(read, kind)?;
    if fetched.malformed as f64 > MOST_MALFORMED * prices.len() as f64 {
        return Err(Failure::Unusable(format!(
            "{} of its {} prices are unreadable",
            fetched.malformed,
            prices.len()
        )));
    }
    Ok(fetched)
}
