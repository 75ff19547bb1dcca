//! What `market show` and `market import` tell about a market. This is also their JSON.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use serde::Serialize;
use spotwright_optimizer::{CapacityType, InstanceType, Market, Offering, Score};
use spotwright_server::markets;

/// Enough to see which families are moving.
const MOST_VOLATILE: usize = 5;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary<'a> {
    pub cloud: &'a str,
    pub region: &'a str,
    pub as_of: Option<&'a str>,
    pub estimated: bool,
    pub zones: Vec<&'a str>,
    pub instance_types: usize,
    pub spot_pools: usize,
    pub pools_with_cap: usize,
    pub pools_with_risk: usize,
    pub on_demand_offerings: usize,
    pub cpu_benchmark: &'a str,
    pub gpu_benchmark: &'a str,
    pub custom_scores: BTreeSet<&'a str>,
    pub sources: Vec<Source<'a>>,
    pub median_volatility: Option<f64>,
    pub most_volatile: Vec<Listing<'a>>,
    pub types_without_cpu_score: Vec<&'a str>,
    pub types_with_inferred_cpu_score: Vec<&'a str>,
    pub types_without_gpu_score: Vec<&'a str>,
    /// Those of the types that were asked for.
    pub offerings: Vec<Listing<'a>>,
    pub notes: &'a [String],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Source<'a> {
    pub name: &'a str,
    pub origin: &'a str,
    pub as_of: Option<&'a str>,
    pub age_seconds: Option<i64>,
    pub estimated: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Listing<'a> {
    pub instance_type: &'a str,
    pub zone: &'a str,
    pub capacity_type: CapacityType,
    pub hourly_price_usd: f64,
    pub price_estimated: bool,
    pub volatility: Option<f64>,
    pub risk: Option<f64>,
    pub risk_estimated: bool,
    pub cap: Option<u32>,
    pub cpu_score: Option<Score>,
}

/// Whether `name` is that of the type or of its family.
pub fn is_called(instance_type: &InstanceType, name: &str) -> bool {
    instance_type.name.eq_ignore_ascii_case(name) || instance_type.family.eq_ignore_ascii_case(name)
}

impl<'a> Summary<'a> {
    pub fn new(market: &'a Market, wanted: &[String], now: DateTime<Utc>) -> Self {
        let types = &market.instance_types;
        let names = |holds: fn(&InstanceType) -> bool| {
            types.iter().filter(|t| holds(t)).map(|t| t.name.as_str()).collect()
        };
        let (pools, on_demand): (Vec<_>, Vec<_>) = types
            .iter()
            .flat_map(listings)
            .partition(|listing| listing.capacity_type == CapacityType::Spot);
        let (spot_pools, pools_with_cap) =
            (pools.len(), pools.iter().filter(|pool| pool.cap.is_some()).count());
        let pools_with_risk = pools.iter().filter(|pool| pool.risk.is_some()).count();
        let mut moving: Vec<_> =
            pools.into_iter().filter_map(|pool| Some((pool.volatility?, pool))).collect();
        moving.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        Self {
            cloud: &market.cloud,
            region: &market.region,
            as_of: market.as_of.as_deref(),
            estimated: market.estimated(),
            zones: market.zones.iter().map(|zone| zone.id.0.as_str()).collect(),
            instance_types: types.len(),
            spot_pools,
            pools_with_cap,
            pools_with_risk,
            on_demand_offerings: on_demand.len(),
            cpu_benchmark: &market.cpu_benchmark,
            gpu_benchmark: &market.gpu_benchmark,
            custom_scores: types
                .iter()
                .flat_map(|t| t.scores.custom.keys())
                .map(String::as_str)
                .collect(),
            sources: market.sources.iter().map(|source| Source::new(source, now)).collect(),
            median_volatility: moving.get(moving.len() / 2).map(|(volatility, _)| *volatility),
            most_volatile: moving
                .into_iter()
                .take_while(|(volatility, _)| *volatility > 0.0)
                .take(MOST_VOLATILE)
                .map(|(_, pool)| pool)
                .collect(),
            types_without_cpu_score: names(|t| t.scores.cpu.is_none()),
            types_with_inferred_cpu_score: names(|t| {
                t.scores.cpu.is_some_and(|score| score.inferred)
            }),
            types_without_gpu_score: names(|t| t.gpu.is_some() && t.scores.gpu.is_none()),
            offerings: types
                .iter()
                .filter(|t| wanted.iter().any(|name| is_called(t, name)))
                .flat_map(listings)
                .collect(),
            notes: &market.notes,
        }
    }
}

impl<'a> Source<'a> {
    fn new(source: &'a spotwright_optimizer::Source, now: DateTime<Utc>) -> Self {
        let as_of = source.as_of.as_deref();
        let age_seconds =
            as_of.and_then(|time| markets::age(time, now)).map(|age| age.num_seconds());
        Self {
            name: &source.name,
            origin: &source.origin,
            as_of,
            age_seconds,
            estimated: source.estimated,
        }
    }
}

fn listings(instance_type: &InstanceType) -> impl Iterator<Item = Listing<'_>> {
    instance_type.offerings.iter().map(|offering: &Offering| Listing {
        instance_type: &instance_type.name,
        zone: &offering.zone.0,
        capacity_type: offering.capacity_type,
        hourly_price_usd: offering.price.0,
        price_estimated: offering.price_estimated,
        volatility: offering.volatility,
        risk: offering.risk,
        risk_estimated: offering.risk_estimated,
        cap: offering.cap,
        cpu_score: instance_type.scores.cpu,
    })
}
