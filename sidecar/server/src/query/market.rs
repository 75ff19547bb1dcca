//! A market as a message.

use itertools::Itertools;
use spotwright_optimizer::{InstanceType, Market};
use spotwright_proto::v1;

use super::reply::count;
use crate::failure::Failure;
use crate::markets;
use crate::shared::Markets;

/// The types called `names`, or all of them when there are no names.
pub fn describe_market(
    markets: &Markets,
    region: Option<&str>,
    names: Vec<String>,
) -> Result<v1::GetMarketResponse, Failure> {
    let market = markets::choose(markets, region)?;
    let named = |name: &String| {
        market.instance_type(name).map(instance_type).ok_or_else(|| {
            Failure::input(format!("instance_types: {} has no {name:?}", market.region))
        })
    };
    let instance_types = if names.is_empty() {
        market.instance_types.iter().map(instance_type).collect()
    } else {
        names.iter().sorted().dedup().map(named).collect::<Result<_, _>>()?
    };
    Ok(v1::GetMarketResponse {
        market: Some(summary(market)),
        regions: markets.keys().cloned().collect(),
        instance_types,
        warnings: market.notes.clone(),
    })
}

pub fn summary(market: &Market) -> v1::MarketSummary {
    let sources = market.sources.iter().map(|source| v1::Source {
        name: source.name.clone(),
        origin: source.origin.clone(),
        as_of: source.as_of.clone(),
        estimated: source.estimated,
    });
    v1::MarketSummary {
        region: market.region.clone(),
        as_of: market.as_of.clone().unwrap_or_default(),
        estimated: market.estimated(),
        cloud: market.cloud.clone(),
        cpu_benchmark: market.cpu_benchmark.clone(),
        gpu_benchmark: market.gpu_benchmark.clone(),
        sources: sources.collect(),
    }
}

fn instance_type(machine: &InstanceType) -> v1::InstanceType {
    let offerings = machine.offerings.iter().map(|offering| v1::Offering {
        zone: offering.zone.0.clone(),
        capacity_type: offering.capacity_type.as_str().into(),
        hourly_price_usd: offering.price.0,
        price_estimated: offering.price_estimated,
        volatility: offering.volatility,
        risk: offering.risk,
        cap: offering.cap,
    });
    v1::InstanceType {
        name: machine.name.clone(),
        architecture: machine.arch.clone(),
        cpu_millis: machine.cpu.0,
        memory_bytes: machine.memory.0,
        gpus: count(machine.kubelet.capacity.gpus()),
        burstable: machine.burstable,
        cpu_score: machine.scores.cpu.map(|score| score.value),
        cpu_score_inferred: machine.scores.cpu.is_some_and(|score| score.inferred),
        offerings: offerings.collect(),
    }
}
