//! One benchmark's results, and how they become a market's scores.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use itertools::Itertools;
use spotwright_files::wording::some_of;
use spotwright_optimizer::{InstanceType, Market, Score, Source};

use super::cloud::type_key;
use super::scale::{self, Benchmark, median};

/// What a column of results means. Only results on equal scales are merged.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Scale {
    pub benchmark: Benchmark,
    /// The tool of a published survey. Such tables hold many types that no one market sells.
    pub published: Option<&'static str>,
    /// True when results are per vCPU, or per GPU, and not for the whole node.
    pub per_unit: bool,
}

impl Scale {
    pub const STRESS_NG: Self = Self::survey(Benchmark::Cpu, "stress-ng, bogo ops/s");
    pub const COREMARK: Self =
        Self::survey(Benchmark::Cpu, "CoreMark on all threads, iterations/s");
    pub const BW_MEM: Self = Self::survey(Benchmark::MemoryBandwidth, "bw_mem");

    const fn survey(benchmark: Benchmark, tool: &'static str) -> Self {
        Self { benchmark, published: Some(tool), per_unit: false }
    }
}

pub(super) struct Measurements {
    pub scale: Scale,
    source: Source,
    /// Every run, by the [`type_key`] of a type or a family.
    runs: BTreeMap<String, Vec<f64>>,
}

impl Measurements {
    pub(super) fn new(scale: Scale, mut source: Source) -> Self {
        source.name = format!("{}-scores", scale.benchmark.name());
        Self { scale, source, runs: BTreeMap::new() }
    }

    pub(super) fn add(&mut self, name: &str, value: f64) {
        self.runs.entry(type_key(name)).or_default().push(value);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.source.as_of = self.source.as_of.take().max(other.source.as_of);
        if !self.source.origin.ends_with(" and others") {
            self.source.origin += " and others";
        }
        for (key, runs) in other.runs {
            self.runs.entry(key).or_default().extend(runs);
        }
    }

    /// Replaces the market's scores for this benchmark. Returns false, and changes nothing, when no result is for one of its types.
    pub(super) fn apply(&self, market: &mut Market) -> bool {
        let benchmark = &self.scale.benchmark;
        let own: Vec<Option<Score>> =
            market.instance_types.iter().map(|t| self.result_for(t).map(Score::measured)).collect();
        let measured = market.instance_types.iter().zip(&own);
        let families =
            measured.filter_map(|(t, s)| Some((&t.family, s.as_ref()?.value))).into_group_map();
        if families.is_empty() {
            return false;
        }
        let ratio = scale::ratio(market, benchmark, &own);
        let scores = market.instance_types.iter().zip(own).map(|(instance_type, own)| {
            let family = families.get(&instance_type.family).cloned().and_then(median);
            let inferred = family.map(Score::inferred);
            let old = benchmark.of(&instance_type.scores);
            let converted = old.zip(ratio).map(|(old, ratio)| Score::inferred(old.value * ratio));
            match benchmark {
                // In a survey, sizes of a family differ by noise, which an optimizer would chase.
                Benchmark::Cpu if self.scale.published.is_some() => {
                    family.map(Score::measured).or(converted)
                }
                Benchmark::Cpu | Benchmark::Gpu => own.or(inferred).or(converted),
                Benchmark::MemoryBandwidth => own.or(converted).or(inferred),
                // These have fixed units, or a name that stands for one scale, so old scores stay comparable.
                Benchmark::Network | Benchmark::Disk => own.or(old),
                Benchmark::Custom(_) => {
                    own.or(old.filter(|old| !old.inferred)).or(inferred).or(old)
                }
            }
        });
        let scores = scores.collect();
        scale::replace(market, benchmark, scores);
        let own_results = format!("results in {},", self.source.origin);
        let tool = self.scale.published.unwrap_or(&own_results);
        match benchmark {
            Benchmark::Cpu => market.cpu_benchmark = format!("{tool} per vCPU"),
            Benchmark::Gpu => market.gpu_benchmark = format!("{tool} per GPU"),
            _ => {}
        }
        scale::credit(market, self.source.clone());
        true
    }

    fn result_for(&self, instance_type: &InstanceType) -> Option<f64> {
        let runs = |name| median(self.runs.get(&type_key(name))?.iter().copied());
        let units = match self.scale.benchmark {
            Benchmark::Gpu => {
                Some(instance_type.kubelet.capacity.gpus() as f64).filter(|gpus| *gpus > 0.0)?
            }
            _ => instance_type.cpu.vcpus(),
        };
        if self.scale.per_unit {
            runs(&instance_type.name).or_else(|| runs(&instance_type.family))
        } else {
            runs(&instance_type.name).map(|total| total / units)
        }
    }

    /// A warning about the results that none of `markets` can use.
    pub(super) fn unused(&self, markets: &[Market]) -> Option<String> {
        let types = || markets.iter().flat_map(|market| &market.instance_types);
        let scored = types().filter(|t| self.result_for(t).is_some());
        let names =
            scored.flat_map(|t| [Some(&t.name), Some(&t.family).filter(|_| self.scale.per_unit)]);
        let used: BTreeSet<String> = names.flatten().map(|name| type_key(name)).collect();
        let unused: Vec<_> = self.runs.keys().filter(|key| !used.contains(*key)).collect();
        if unused.is_empty() || (self.scale.published.is_some() && !used.is_empty()) {
            return None;
        }
        let names_a_family = || types().any(|t| self.runs.contains_key(&type_key(&t.family)));
        let reason = if !self.scale.per_unit && names_a_family() {
            "no such type; a row can name a family only in a column that ends in _per_vcpu or _per_gpu"
        } else if self.scale.benchmark == Benchmark::Gpu {
            "no such type with a GPU"
        } else {
            "no such type"
        };
        let (file, names) = (&self.source.origin, some_of(unused));
        Some(format!("{file}: results for {names} are not used, since the market has {reason}"))
    }
}

impl fmt::Display for Measurements {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let per = match (self.scale.per_unit, &self.scale.benchmark) {
            (false, _) => "node",
            (true, Benchmark::Gpu) => "GPU",
            (true, _) => "vCPU",
        };
        let names = some_of(self.runs.keys());
        write!(f, "{} scores per {per} for {names}", self.scale.benchmark.name())
    }
}
