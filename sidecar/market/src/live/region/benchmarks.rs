//! Carrying benchmark scores, a user's own above all, from one market to the next.

use std::collections::{BTreeMap, BTreeSet};

use spotwright_benchmarks_data::{aws_market, instance_type};
use spotwright_optimizer::{InstanceType, Market, Score, Scores};

use super::Region;
use crate::live::Source;

/// The scores of a market, and whether they are on the bundled scales.
pub(super) struct Benchmarks<'a> {
    market: &'a Market,
    by_type: BTreeMap<&'a str, &'a InstanceType>,
    bundled_cpu_scale: bool,
    bundled_gpu_scale: bool,
}

impl<'a> Benchmarks<'a> {
    pub fn of(market: &'a Market) -> Self {
        let bundled = aws_market(&market.region);
        Self {
            market,
            by_type: market.instance_types.iter().map(|t| (t.name.as_str(), t)).collect(),
            bundled_cpu_scale: market.cpu_benchmark == bundled.cpu_benchmark,
            bundled_gpu_scale: market.gpu_benchmark == bundled.gpu_benchmark,
        }
    }

    /// Gives `market` these scales, and every source that is not a live one.
    pub fn describe(&self, market: &mut Market) {
        market.cpu_benchmark.clone_from(&self.market.cpu_benchmark);
        market.gpu_benchmark.clone_from(&self.market.gpu_benchmark);
        market.reference.clone_from(&self.market.reference);
        market.sources.retain(|source| is_live_source(&source.name));
        market
            .sources
            .extend(self.market.sources.iter().filter(|s| !is_live_source(&s.name)).cloned());
    }

    /// Puts these scores in place of the bundled ones of `target`, never mixing two scales.
    /// True when they hold something that the bundled tables do not.
    pub fn apply(&self, target: &mut InstanceType) -> bool {
        let own = self.by_type.get(target.name.as_str()).map(|t| &t.scores);
        // A name starts with its family, so the family's sizes lie together.
        let family = self.by_type.range(target.family.as_str()..).map(|(_, t)| *t);
        let family = family.take_while(|t| t.name.starts_with(&target.family));
        let sibling = family.filter(|t| t.family == target.family);
        let pick = |of: fn(&Scores) -> Option<Score>, same_scale: bool| {
            let bundled = of(&target.scores).filter(|_| same_scale);
            let deduced =
                || sibling.clone().find_map(|t| of(&t.scores)).map(|s| Score::inferred(s.value));
            let own = own.and_then(of);
            own.filter(|score| !score.inferred)
                .or(bundled)
                .or(own)
                .or_else(|| deduced().filter(|_| !same_scale))
        };
        let mut scores = Scores::default();
        scores.cpu = pick(|s| s.cpu, self.bundled_cpu_scale);
        scores.gpu = pick(|s| s.gpu, self.bundled_gpu_scale);
        scores.memory_bandwidth = pick(|s| s.memory_bandwidth, true);
        scores.network = pick(|s| s.network, true);
        scores.disk = pick(|s| s.disk, true);
        scores.custom = own.map(|own| own.custom.clone()).unwrap_or_default();
        let imported = own.is_some() && scores != target.scores;
        target.scores = scores;
        imported
    }
}

impl Region {
    /// Takes benchmark scores from `source`, a market of any region, in place of those it has.
    pub fn use_scores_of(&mut self, source: &Market) {
        let benchmarks = Benchmarks::of(source);
        let market = &mut self.last_good;
        benchmarks.describe(market);
        let held: BTreeSet<_> = market.instance_types.iter().map(|t| t.name.clone()).collect();
        for extra in source.instance_types.iter().filter(|t| !held.contains(&t.name)) {
            let mut extra = extra.clone();
            extra.offerings.clear();
            market.instance_types.push(extra);
        }
        for target in &mut market.instance_types {
            target.scores = instance_type(&target.name).map(|t| t.scores).unwrap_or_default();
            benchmarks.apply(target);
        }
    }
}

fn is_live_source(name: &str) -> bool {
    Source::ALL.iter().any(|source| source.name() == name)
}

/// Whether `market` has only bundled scores, and those of an earlier release than `bundled`.
pub(super) fn outdated(market: &Market, bundled: &Market) -> bool {
    let mut pairs = market.sources.iter().filter(|s| !is_live_source(&s.name)).map(|held| {
        let current =
            bundled.sources.iter().find(|s| s.name == held.name && s.origin == held.origin);
        current.map(|current| held.as_of < current.as_of)
    });
    pairs.clone().all(|older| older.is_some())
        && pairs.any(|older| older == Some(true))
        && market.instance_types.iter().all(|t| t.scores.custom.is_empty())
}

/// The families on sale in `market` of which some type has no CPU score.
pub fn unscored_families(market: &Market) -> BTreeSet<&str> {
    let types = market.instance_types.iter();
    let unscored = types.filter(|t| t.scores.cpu.is_none() && !t.offerings.is_empty());
    unscored.map(|t| t.family.as_str()).collect()
}
