//! The one way from a price source's offerings to a [`Market`].

use chrono::{DateTime, Utc};
use spotwright_benchmarks_data::aws_market;
use spotwright_files::dates::rfc3339;
use spotwright_optimizer::{InstanceType, Market, Offering, Source};

pub(crate) struct MarketBuilder {
    pub market: Market,
    /// Types that have a price, but are left out since their hardware is unknown.
    unknown_types: Vec<String>,
}

impl MarketBuilder {
    /// A market with nothing on sale yet, dated as the first of its `sources`.
    pub fn new(cloud: &str, region: &str, sources: Vec<Source>) -> Self {
        let mut market = if cloud == "aws" { aws_market(region) } else { Market::default() };
        (market.cloud, market.region) = (cloud.into(), region.into());
        market.as_of = sources.first().and_then(|source| source.as_of.clone());
        market.sources.splice(..0, sources);
        Self { market, unknown_types: Vec::new() }
    }

    pub fn add(&mut self, name: &str, hardware: Option<InstanceType>, offerings: Vec<Offering>) {
        let Some(mut built) = hardware else { return self.unknown_types.push(name.into()) };
        built.offerings = offerings;
        self.market.instance_types.push(built);
    }

    /// `explain` words the unknown types: for a note, or for the error if no other type is left.
    pub fn build(mut self, explain: impl FnOnce(&[String]) -> String) -> Result<Market, String> {
        let problem = explain(&self.unknown_types);
        if self.market.instance_types.is_empty() {
            return Err(problem);
        }
        if !self.unknown_types.is_empty() {
            self.market.notes.push(format!("Some instance types are left out: {problem}."));
        }
        Ok(self.market)
    }
}

/// An entry in a market's list of sources.
pub(crate) fn source(name: &str, origin: &str, as_of: Option<DateTime<Utc>>) -> Source {
    let mut source = Source::default();
    (source.name, source.origin, source.as_of) = (name.into(), origin.into(), as_of.map(rfc3339));
    source
}
