//! Moves a market to another benchmark's scale, so that no two scales are ever compared.

use itertools::Itertools;
use spotwright_benchmarks_data::REFERENCE_TYPE;
use spotwright_optimizer::{Market, Score, Scores, Source};

/// One of the figures in [`Scores`].
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Benchmark {
    Cpu,
    MemoryBandwidth,
    Network,
    Disk,
    Gpu,
    Custom(String),
}

impl Benchmark {
    pub(super) fn name(&self) -> &str {
        match self {
            Self::Cpu => "cpu",
            Self::MemoryBandwidth => "memory-bandwidth",
            Self::Network => "network",
            Self::Disk => "disk",
            Self::Gpu => "gpu",
            Self::Custom(name) => name,
        }
    }

    pub(super) fn of(&self, scores: &Scores) -> Option<Score> {
        match self {
            Self::Cpu => scores.cpu,
            Self::MemoryBandwidth => scores.memory_bandwidth,
            Self::Network => scores.network,
            Self::Disk => scores.disk,
            Self::Gpu => scores.gpu,
            Self::Custom(name) => scores.custom.get(name).copied(),
        }
    }

    pub(super) fn set(&self, scores: &mut Scores, score: Option<Score>) {
        match (self, score) {
            (Self::Cpu, _) => scores.cpu = score,
            (Self::MemoryBandwidth, _) => scores.memory_bandwidth = score,
            (Self::Network, _) => scores.network = score,
            (Self::Disk, _) => scores.disk = score,
            (Self::Gpu, _) => scores.gpu = score,
            (Self::Custom(name), Some(score)) => drop(scores.custom.insert(name.clone(), score)),
            (Self::Custom(name), None) => drop(scores.custom.remove(name)),
        }
    }
}

/// How many units of the new scale make one of the old: the median over the types that have both.
pub(super) fn ratio(market: &Market, benchmark: &Benchmark, new: &[Option<Score>]) -> Option<f64> {
    let pairs = market.instance_types.iter().map(|t| benchmark.of(&t.scores)).zip(new);
    median(pairs.filter_map(|(old, new)| Some(new.as_ref()?.value / old?.value)))
}

/// Gives each type its score in `new`, or none, and moves the market's reference to that scale.
pub(super) fn replace(market: &mut Market, benchmark: &Benchmark, new: Vec<Option<Score>>) {
    let mut pairs = market.instance_types.iter().zip(&new);
    let own = pairs.find_map(|(t, score)| score.filter(|_| t.name == REFERENCE_TYPE));
    let old = benchmark.of(&market.reference);
    let converted = old.zip(ratio(market, benchmark, &new)).map(|(old, ratio)| old.value * ratio);
    let typical = || median(new.iter().flatten().map(|score| score.value));
    let reference = own.or_else(|| converted.or_else(typical).map(Score::inferred));
    benchmark.set(&mut market.reference, reference);
    for (instance_type, score) in market.instance_types.iter_mut().zip(new) {
        benchmark.set(&mut instance_type.scores, score);
    }
}

/// Lists `source` in place of the one with its name.
pub(super) fn credit(market: &mut Market, source: Source) {
    match market.sources.iter_mut().find(|old| old.name == source.name) {
        Some(old) => *old = source,
        None => market.sources.push(source),
    }
}

pub(super) fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let values = values.into_iter().sorted_by(f64::total_cmp).collect_vec();
    Some(values.get(values.len().checked_sub(1)? / 2)?.midpoint(*values.get(values.len() / 2)?))
}
