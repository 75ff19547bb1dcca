//! What `market show` and `market import` tell about a market. This is also their JSON.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use itertools::Itertools;
use serde::Serialize;
use spotwright_optimizer::{CapacityType, InstanceType, Market, Score, Source};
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
    pub sources: Vec<AgedSource<'a>>,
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
pub struct AgedSource<'a> {
    #[serde(flatten)]
    pub source: &'a Source,
    age_seconds: Option<i64>,
}

#[derive(Clone, Copy, Serialize)]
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
        let is_spot = |listing: &Listing| listing.capacity_type == CapacityType::Spot;
        let (pools, on_demand): (Vec<_>, Vec<_>) =
            types.iter().flat_map(listings).partition(is_spot);
        let by_volatility = pools.iter().filter_map(|pool| Some((pool.volatility?, *pool)));
        let by_volatility = by_volatility.sorted_by(|(a, _), (b, _)| b.total_cmp(a)).collect_vec();
        let volatile = by_volatility.iter().filter(|(volatility, _)| *volatility > 0.0);
        let custom_scores = types.iter().flat_map(|t| t.scores.custom.keys());
        let asked_for = types.iter().filter(|t| wanted.iter().any(|name| is_called(t, name)));
        let aged = |source: &'a Source| {
            let age = source.as_of.as_ref().and_then(|time| markets::age(time, now));
            AgedSource { source, age_seconds: age.map(|age| age.num_seconds()) }
        };
        Self {
            cloud: &market.cloud,
            region: &market.region,
            as_of: market.as_of.as_deref(),
            estimated: market.estimated(),
            zones: market.zones.iter().map(|zone| zone.id.0.as_str()).collect(),
            instance_types: types.len(),
            spot_pools: pools.len(),
            pools_with_cap: pools.iter().filter_map(|pool| pool.cap).count(),
            pools_with_risk: pools.iter().filter_map(|pool| pool.risk).count(),
            on_demand_offerings: on_demand.len(),
            cpu_benchmark: &market.cpu_benchmark,
            gpu_benchmark: &market.gpu_benchmark,
            custom_scores: custom_scores.map(String::as_str).collect(),
            sources: market.sources.iter().map(aged).collect(),
            median_volatility: by_volatility.get(by_volatility.len() / 2).map(|(share, _)| *share),
            most_volatile: volatile.take(MOST_VOLATILE).map(|(_, pool)| *pool).collect(),
            types_without_cpu_score: names(|t| t.scores.cpu.is_none()),
            types_with_inferred_cpu_score: names(|t| t.scores.cpu.is_some_and(|s| s.inferred)),
            types_without_gpu_score: names(|t| t.gpu.is_some() && t.scores.gpu.is_none()),
            offerings: asked_for.flat_map(listings).collect(),
            notes: &market.notes,
        }
    }
}

fn listings(instance_type: &InstanceType) -> impl Iterator<Item = Listing<'_>> {
    instance_type.offerings.iter().map(|offering| Listing {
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
